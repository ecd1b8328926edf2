"""A recipe: a company's tables, how they reach the customer, and the label."""

from typing import ClassVar, Literal

from pydantic import Field

from churnflow.options.base import Names, Options
from churnflow.options.duration import Duration, Horizon
from churnflow.options.files import Day, FileOptions
from churnflow.options.snapshot import LabelOptions
from churnflow.options.source import Source


class TableRecipe(FileOptions):
    """One entry of `tables`: where the table is, and the roles of its columns."""

    source: Source
    id: str
    key: str | None = None
    """Rows with one key are versions of one thing."""
    version: str | None = None
    """The date or number that is greatest in a key's latest version."""
    date: str | None = None
    term_end: str | None = None
    """A contract's last day, as agreed in advance."""
    cancelled: str | None = None
    """A contract's last day, as written when it ends."""
    notice: str | None = None
    """The day on which a contract's end became known."""
    trial_end: str | None = None
    """The last day of a contract's free trial."""
    where: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    """Further columns, as SQL."""
    parent: str | None = None
    """The table through which this one reaches the customer."""
    describes: Names = ()
    """The tables that get this one's columns, which makes it a lookup."""
    foreign_key: str | None = None
    drop: Names = ()
    categorical: Names = ()
    keep: Names = ()
    """Columns that do not change once their row is written."""

    @property
    def is_contract(self) -> bool:
        return bool(self.term_end or self.cancelled)


class Label(LabelOptions):
    """The table that says what became of each customer, and how it is read."""

    table: str
    kind: Literal["churn", "partial", "spend", "next", "contract", "event"]
    grace: Duration = Duration()
    where: str | None = None
    """Picks the endings, or the events, that count."""
    revenue: str | None = None
    """The column with each contract's recurring revenue."""
    durations: bool = False
    """Whether the label is the time until the end, and not the end within the horizon."""

    @property
    def is_of_purchases(self) -> bool:
        return self.kind not in ("contract", "event")


class Schedule(Options):
    """Cutoffs at regular steps."""

    start: Day = Field(alias="from")
    to: Day | None = None
    every: Literal["day", "week", "month", "quarter", "year"] = "month"


class Recipe(Options):
    """A whole recipe, in which each table has been given what all have in common."""

    is_single_log: ClassVar[bool] = False
    id: str
    tables: dict[str, TableRecipe]
    label: Label
    horizon: Horizon = Duration(days=90)
    cutoffs: Names = ()
    schedule: Schedule | None = None
    """In YAML it is written under `cutoffs`, in place of a list."""
    until: Day | None = None
    """The last day that the tables cover, where their dates do not show it."""

    def lookups_of(self, name: str) -> list[str]:
        return [other for other, table in self.tables.items() if name in table.describes]

    def lists_customers(self, name: str) -> bool:
        """Whether a row of a table is a customer, and not something that a customer has."""
        table = self.tables[name]
        if table.parent or table.describes or table.is_contract or name == self.label.table:
            return False
        if table.key and table.key.casefold() == table.id.casefold():
            return True
        return not table.date and all(other.parent != name for other in self.tables.values())

    def root_of(self, name: str) -> TableRecipe:
        """The table that has the customer's id: this one, or its furthest parent."""
        table = self.tables[name]
        return self.root_of(table.parent) if table.parent else table


class SingleLog(Recipe):
    """The recipe that flags give one log. Only the columns that they name make features."""

    is_single_log: ClassVar[bool] = True
