"""A recipe's tables, read into the store and joined to the customers."""

from typing import Any

from churnflow.errors import InputError
from churnflow.io.headers import fold
from churnflow.progress import Progress
from churnflow.schema.dates import spell_date
from churnflow.snapshots.features.blocks import Block
from churnflow.snapshots.labels.base import Plan, Subject
from churnflow.snapshots.labels.contracts import Subscribers
from churnflow.snapshots.labels.events import Occurrences, sightings
from churnflow.snapshots.labels.log import Log
from churnflow.snapshots.periods.coverage import as_told, feed_warnings
from churnflow.snapshots.periods.cutoffs import LATE_DAYS, Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.joins import Joiner
from churnflow.snapshots.tables.load import Reading, load_tables
from churnflow.snapshots.tables.store import Store, Table


class Company:
    def __init__(self, store: Store, recipe: Recipe, reading: Reading, progress: Progress) -> None:
        self.store, self.recipe, self.reading = store, recipe, reading
        loaded = load_tables(store, recipe, reading, progress)
        progress.begin("Joining the tables")
        self._joiner = Joiner(store, recipe, loaded)
        names = [name for name, table in recipe.tables.items() if not table.describes]
        self.subject = self._subject(names, sum(each.rows for each in loaded.values()))
        self.customers = self.subject.customers
        self._tables = [self._joiner.of_customers(name, self.customers.relation) for name in names]
        # A filter may leave only rare rows of a table that is up to date.
        others = [name for name in names if name != recipe.label.table]
        days = {name: store.days(loaded[name].relation) for name in others}
        self._spans = {name: Span.of(each) for name, each in days.items() if len(each)}

    def period(self) -> Period:
        period = self.subject.period(list(self._spans.values()))
        return as_told(period, self.recipe, self.reading.until)

    def check_survivors(self, period: Period) -> None:
        """Stops where a filter, or the export itself, has picked customers by their outcome."""
        lives, label = self.subject.lives(period), self.recipe.label
        doubted = [table for table in self._tables if self._has_doubtful_filter(table.name)]
        for table in sorted(doubted, key=lambda each: each.name == label.table):
            is_label = table.name == label.table
            if is_label and label.kind == "event":
                continue  # its rows are the outcome
            of_customers = is_label or self.recipe.lists_customers(table.name)
            wheres = f"The `where` of table {table.name!r}"
            lives.check_filter(self._joiner.whole(table.name).relation, wheres, of_customers)
        for table in self._tables:
            if not table.dated and table.fields:
                lives.check_absent(table.unfiltered, table.name)

    def check_up_to_date(self, period: Period) -> None:
        """A list as of the day on which the label's table stopped would call who has left since."""
        feeds = [name for name in self._spans if self._is_feed(name) and not self._is_billed(name)]
        if self.recipe.until or not feeds:
            return
        busiest = max(feeds, key=lambda name: self._spans[name].lines)
        if (last := self._spans[busiest].last) > period.last + max(LATE_DAYS, period.longest_gap):
            raise InputError(
                f"Table {self.recipe.label.table!r} ends on {spell_date(period.last)}, but "
                f"{busiest!r} goes on until {spell_date(last)}. Bring it up to date, or give the "
                "last day of the data as `until` in the recipe."
            )

    def blocks(self, plan: Plan) -> list[Block]:
        """The columns of each table, chosen from its rows before the plan's anchor."""
        if self.reading.bare:
            return []
        feeds = {name: span for name, span in self._spans.items() if self._is_feed(name)}
        self.store.warnings += feed_warnings(feeds, plan.cutoffs, self.recipe.until is not None)
        return [Block(self.customers, table, plan.anchor) for table in self._tables]

    def account(self) -> list[dict[str, Any]]:
        orphans, repeats = self._joiner.orphans, self._joiner.repeats
        return [
            {
                "table": name,
                "rows": table.rows,
                "orphans": orphans.get(name, 0),
                "repeats": table.repeats + repeats.get(name, 0),
                "filtered": self._joiner.filtered(name),
            }
            for name, table in self._joiner.loaded.items()
        ]

    def _subject(self, names: list[str], rows: int) -> Subject:
        labelled, kind = self._joiner.joined(self.recipe.label.table), self.recipe.label.kind
        if not labelled.dated:
            raise InputError(f"The label's table {labelled.name!r} needs a `date`.")
        if kind != "event":
            customers = Customers(self.store, labelled.relation, rows)
            return (Subscribers if kind == "contract" else Log)(customers, labelled, self.recipe)
        others = [self._joiner.joined(name) for name in names if name != labelled.name]
        contracts = _only_contracts(others)
        seen = sightings(self.store, labelled, [contracts] if contracts else others)
        customers = Customers(self.store, seen, rows)
        return Occurrences(customers, labelled, self.recipe, seen, contracts)

    def _is_feed(self, name: str) -> bool:
        """Contracts may start, and customers join, in seasons."""
        return not (self.recipe.tables[name].is_contract or self.recipe.lists_customers(name))

    def _is_billed(self, name: str) -> bool:
        """A contract's own rows, such as its invoices, may be dated in advance."""
        return self.recipe.root_of(name).is_contract

    def _has_doubtful_filter(self, name: str) -> bool:
        table, where = self.recipe.tables[name], Computed(self.recipe, name).where
        fixed = {fold(column) for column in (table.date, *table.keep) if column}
        return where is not None and not set(map(fold, where.inputs)) <= fixed


def _only_contracts(tables: list[Table]) -> Table | None:
    """Several tables of contracts would leave it open whose cover makes a customer."""
    contracts = [table for table in tables if table.recipe.is_contract]
    return contracts[0] if len(contracts) == 1 else None
