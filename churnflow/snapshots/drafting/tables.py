"""A table while it is being drafted: its keys so far, and the rows that they leave."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from churnflow.schema.dates import spell_date
from churnflow.snapshots.drafting import sql
from churnflow.snapshots.drafting.profiles import TRUE, Profile
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.vocabulary import BOOKING, CHURN_EVENTS, LEAVING_DAY, Words, thing

ROLES = ("id", "key", "version", "date", "trial_end", "term_end", "cancelled", "notice")
KEYS = ("table", *ROLES, "parent", "describes", "foreign_key", "columns", "where", "drop")
"""In the order in which they are written."""
PLACEHOLDER = r"-1|\d+|(?!0000)\d{4}-\d\d-\d\d[ T\d:.]*"


@dataclass(eq=False)
class Draft:
    profile: Profile
    customer: pd.Series | None = None
    """Whose each row is. None in a lookup."""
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
    def customers(self) -> pd.Series:
        assert self.customer is not None
        return self.customer.loc[self.profile.texts.index]

    @property
    def days(self) -> pd.Series:
        return self.profile.days(self.keys["date"])

    @property
    def is_contract(self) -> bool:
        return "term_end" in self.keys or "cancelled" in self.keys

    @property
    def is_log(self) -> bool:
        return "date" in self.keys and self.customer is not None and not self.is_contract

    @property
    def lists_leavers(self) -> bool:
        """Whether its rows are churn events, by its name or by that of its only date."""
        profile = self.profile
        if any(thing(column) in BOOKING for column in profile.columns):
            return False
        is_dated_so = len(profile.dates) == 1 and profile.dates[0] in LEAVING_DAY
        return thing(self.name) in CHURN_EVENTS or (
            is_dated_so and bool(profile.values[profile.dates[0]].notna().all())
        )

    @property
    def features(self) -> list[str]:
        """The columns that have no other use."""
        taken = [*map(self.keys.get, ROLES), *self.links, *self.keys.get("drop", ())]
        return [column for column in self.profile.columns if column not in taken]

    def keep_only(self, condition: Condition) -> None:
        earlier = [self.keys["where"]] if "where" in self.keys else []
        self.keys["where"] = " AND ".join([*earlier, condition.sql])
        self.profile = self.profile.take(condition.rows.loc[self.profile.texts.index])

    def leave_out(self, condition: Condition) -> None:
        self.keep_only(~condition)

    def drop(self, *columns: str) -> None:
        dropped = {*self.keys.get("drop", ()), *set(columns).intersection(self.features)}
        if dropped:
            self.keys["drop"] = [column for column in self.profile.columns if column in dropped]

    def part(self, name: str, rows: Condition) -> "Draft":
        """Some of the rows as a table of their own."""
        profile = replace(self.profile, entry=replace(self.profile.entry, name=name))
        part = Draft(profile, self.customer, {"table": self.name} | self.keys, self.links)
        part.keep_only(rows)
        return part

    def add_column(self, name: str, expression: str) -> str:
        """The name that the column was given."""
        while name in map(str.lower, self.profile.columns):
            name += "_"
        self.keys.setdefault("columns", {})[name] = expression
        return name

    def blank(self, column: str, day: float) -> None:
        """Take one day of a column for no date."""
        profile, is_blank = self.profile, self.profile.days(column) == day
        text = f"CAST({sql.name(column)} AS DATE) <> {sql.text(spell_date(int(day)))}"
        self.keys.setdefault("columns", {})[column] = (
            f"CASE WHEN {text} THEN {sql.name(column)} END"
        )
        texts, values = profile.texts.copy(), profile.values.copy()
        texts.loc[is_blank, column] = values.loc[is_blank, column] = None
        self.profile = replace(profile, texts=texts, values=values)

    def marked(self, column: str) -> Condition | None:
        """The rows in which a flag is set, or a date is filled in."""
        profile = self.profile
        if column in profile.dates:
            return sql.is_filled(self.date_sql(column), profile.days(column).notna())
        if not profile.is_flag(column):
            return None
        spellings = {level.lower() for level in profile.levels(column)}
        is_typed = spellings <= {"true", "false"} or spellings <= {"0", "1"}
        said = [level for level in profile.levels(column) if level.lower() in TRUE]
        rows = profile.texts[column].isin(said)
        return (
            sql.is_true(column, rows) if is_typed or not said else sql.is_among(column, said, rows)
        )

    def saying(self, column: str, values: Words) -> Condition | None:
        """The rows in which a column has one of some words. None if it never has."""
        return self.holding(column, values.among(self.profile.all_levels(column)))

    def holding(self, column: str, levels: list[str]) -> Condition | None:
        rows = self.profile.texts[column].isin(levels)
        return sql.is_among(column, levels, rows) if levels else None

    def date_sql(self, column: str) -> str:
        """A date in SQL, where 0 or 9999-12-31 would not be blank by itself."""
        text = sql.name(column)
        unreal = self.profile.texts[column][self.profile.values[column].isna()].dropna()
        for placeholder in sorted(set(unreal[unreal.str.fullmatch(PLACEHOLDER)])):
            text = f"nullif({text}, {sql.text(placeholder)})"
        return text

    def written(self) -> dict[str, Any]:
        return {key: self.keys[key] for key in KEYS if key in self.keys}
