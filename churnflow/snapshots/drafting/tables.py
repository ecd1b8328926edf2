"""A table while it is being drafted: its keys so far, and the rows that they leave."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from churnflow.schema.dates import spell_date
from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.profiles import TRUE, Profile
from churnflow.snapshots.drafting.vocabulary import Words, noun

ROLES = ("id", "key", "version", "date", "trial_end", "term_end", "cancelled", "notice")
PLACEHOLDER = r"-1|\d+|(?!0000)\d{4}-\d\d-\d\d[ T\d:.]*"
"""The spellings of no date that SQL would take for a value."""
MOST_CONTRACTS = 3
"""A customer has at most so many on average, in a table that no name shows to hold contracts."""


@dataclass(frozen=True)
class Condition:
    """Some SQL, the rows of which it is true, and the SQL that is true of all the others."""

    sql: str
    rows: pd.Series
    opposite: str

    @classmethod
    def of(cls, test: str, rows: pd.Series) -> Self:
        # A plain NOT would lose the rows in which the test is NULL.
        return cls(test, rows, f"({test}) IS NOT TRUE")

    @classmethod
    def equals(cls, column: str, value: str, rows: pd.Series) -> Self:
        name = sql.name(column)
        return cls(f"{name} = {value}", rows, f"{name} IS DISTINCT FROM {value}")

    def __invert__(self) -> Self:
        return type(self)(self.opposite, ~self.rows, self.sql)


@dataclass(eq=False)
class Draft:
    """`profile` loses the rows that `keys` filter out, so a guess sees what a snapshot will."""

    profile: Profile
    owners: pd.Series | None = None
    """The customer of each row that was read. It is None in a lookup."""
    keys: dict[str, Any] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    """The columns by which it is joined."""
    has_versions: bool = False
    notes: list[str] = field(default_factory=list)
    """What whoever checks the draft should know."""

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def noun(self) -> str:
        return noun(self.name)

    @property
    def rows(self) -> pd.Index:
        return self.profile.texts.index

    @property
    def customers(self) -> pd.Series:
        return pd.Series(self.owners, self.rows)

    @property
    def days(self) -> pd.Series:
        return self.profile.days(self.keys["date"])

    @property
    def rows_by_date(self) -> pd.Index:
        return self.days.sort_values(kind="stable").index

    @property
    def amount(self) -> str | None:
        """The column that is likeliest to hold what was paid."""
        return next(iter(vocabulary.AMOUNT.among(self.profile.numbers)), None)

    @property
    def is_lookup(self) -> bool:
        return self.owners is None

    @property
    def has_few_rows_each(self) -> bool:
        return bool(len(self.profile) <= MOST_CONTRACTS * self.customers.nunique())

    @property
    def has_blank_dates(self) -> bool:
        return bool(self.profile.values[self.profile.dates].isna().any(axis=None))

    @property
    def is_contract(self) -> bool:
        return "term_end" in self.keys or "cancelled" in self.keys

    @property
    def is_log(self) -> bool:
        return "date" in self.keys and not self.is_lookup and not self.is_contract

    @property
    def lists_leavers(self) -> bool:
        """Whether its rows are churn events, by its name or by that of its only date."""
        profile = self.profile
        if any(noun(column) in vocabulary.BOOKING for column in profile.columns):
            return False  # what it cancels is an order or a class
        is_dated_so = len(profile.dates) == 1 and profile.dates[0] in vocabulary.LEAVING_DAY
        return self.noun in vocabulary.CHURN_EVENTS or (is_dated_so and not self.has_blank_dates)

    @property
    def features(self) -> list[str]:
        """The columns that have no other use."""
        taken = [*map(self.keys.get, ROLES), *self.links, *self.keys.get("drop", ())]
        return [column for column in self.profile.columns if column not in taken]

    def keep_only(self, condition: Condition, *used: str) -> None:
        """Add to the table's `where`, and drop the `used` columns, which then say nothing."""
        self.keys["where"] = " AND ".join(filter(None, [self.keys.get("where"), condition.sql]))
        self.profile = self.profile.take(condition.rows.loc[self.rows])
        self.drop(*used)

    def leave_out(self, condition: Condition, *used: str) -> None:
        self.keep_only(~condition, *used)

    def drop(self, *columns: str) -> None:
        dropped = {*self.keys.get("drop", ()), *set(columns).intersection(self.features)}
        if dropped:
            self.keys["drop"] = [column for column in self.profile.columns if column in dropped]

    def part(self, name: str, rows: Condition, **keys: str) -> "Draft":
        """Some of the rows as a table of events of their own, without any other columns."""
        profile = replace(self.profile, entry=replace(self.profile.entry, name=name))
        part = Draft(profile, self.owners, {"table": self.name} | self.keys | keys, self.links)
        part.keep_only(rows, *part.features)
        return part

    def add_column(self, name: str, expression: str) -> str:
        """Add a column that SQL computes, and return the free name that it got."""
        while name in map(str.lower, self.profile.columns):
            name += "_"
        self.keys.setdefault("columns", {})[name] = expression
        return name

    def blank(self, column: str, day: float) -> None:
        """Take one day of a column for no date."""
        profile, is_blank = self.profile, self.profile.days(column) == day
        name = sql.name(column)
        is_real = f"CAST({name} AS DATE) <> {sql.text(spell_date(int(day)))}"
        self.keys.setdefault("columns", {})[column] = f"CASE WHEN {is_real} THEN {name} END"
        texts, values = profile.texts.copy(), profile.values.copy()
        texts.loc[is_blank, column] = values.loc[is_blank, column] = None
        self.profile = replace(profile, texts=texts, values=values)

    def filled(self, column: str) -> Condition:
        """The rows in which a date is filled in."""
        date, rows = self.date_sql(column), self.profile.days(column).notna()
        return Condition(f"{date} IS NOT NULL", rows, f"{date} IS NULL")

    def marked(self, column: str) -> Condition | None:
        """The rows in which a flag is set, or a date is filled in. None for any other column."""
        profile = self.profile
        if not profile.is_flag(column):
            return self.filled(column) if column in profile.dates else None
        spellings = {level.lower() for level in profile.levels(column)}
        true = [level for level in profile.levels(column) if level.lower() in TRUE]
        # Words such as Yes are text in SQL, and must be compared.
        if true and not (spellings <= {"true", "false"} or spellings <= {"0", "1"}):
            return self.holding(column, true)
        name = sql.name(column)
        return Condition(name, profile.texts[column].isin(true), f"{name} IS NOT TRUE")

    def flags(self, names: Words, among: Sequence[str] = ()) -> Iterator[tuple[str, Condition]]:
        """Each flag or date with one of some names, and the rows that it marks."""
        for column in names.among([*among] or self.features):
            if marked := self.marked(column):
                yield column, marked

    def saying(self, column: str, values: Words) -> Condition | None:
        """The rows in which a column has one of some words. None if it never has."""
        return self.holding(column, values.among(self.profile.all_levels(column)))

    def holding(self, column: str, levels: list[str]) -> Condition | None:
        """The rows in which a column has one of some values. None if there are no values."""
        rows = self.profile.texts[column].isin(levels)
        texts = ", ".join(map(sql.text, sorted(levels)))
        if len(levels) == 1:
            return Condition.equals(column, texts, rows)
        return Condition.of(f"{sql.name(column)} IN ({texts})", rows) if levels else None

    def date_sql(self, column: str) -> str:
        """A date in SQL, where 0 or 9999-12-31 would not be blank by itself."""
        text = sql.name(column)
        unreal = self.profile.texts[column][self.profile.values[column].isna()].dropna()
        for placeholder in sorted(set(unreal[unreal.str.fullmatch(PLACEHOLDER)])):
            text = f"nullif({text}, {sql.text(placeholder)})"
        return text
