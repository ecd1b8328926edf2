"""The names of a snapshot's features. They are made and parsed here, and nowhere else.

Stored models find their columns by these names, so none may change.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

GENERAL, ORDER, DURATION = LOG_BLOCKS = ("general", "order", "duration")
"""What the features of a log of purchases have in place of a table's name."""

BEFORE_COLUMN = (
    "days_since",
    "count_without",
    "running_with",
    "spend_on",
    "rank_of",
    "since_buying",
)
"""The aggregates that read better before their column: `tickets_days_since_closed`."""

AFTER_COLUMN = (
    "days_since_last|days_since_first|days_to_term_end|days_to_first_term_end|tenure_days"
    "|count_trend|sum_trend|sum_of_running|count|sum|mean|max|latest|distinct|current|changed?"
)


@dataclass(frozen=True)
class Feature:
    """A snapshot's column: an `aggregate` of a `table`'s `column` over the last `window` days.

    A part that does not apply is empty. With a `level`, only the rows that have it are counted.

    >>> Feature("calls", "minutes", "sum", 30).name
    'calls_minutes_sum_last_30_days'
    >>> Feature("tickets", "closed", "days_since").name
    'tickets_days_since_closed'
    """

    table: str = ""
    column: str = ""
    aggregate: str = ""
    window: int | None = None
    level: str = ""

    @property
    def name(self) -> str:
        parts = [self.table, self.column, self.level, self.aggregate]
        if self.aggregate in BEFORE_COLUMN:
            parts = [self.table, self.aggregate, self.column]
        if self.window:
            is_trend = self.aggregate.endswith("trend")
            parts.append(f"{self.window}_days" if is_trend else f"last_{self.window}_days")
        return "_".join(filter(None, parts))

    @property
    def is_of_purchases(self) -> bool:
        return self.table in LOG_BLOCKS

    @classmethod
    def parse(cls, name: str, tables: Collection[str] = ()) -> Self:
        """The feature that has this name. Any other name is just a `column`.

        Names have underscores of their own. So a table is only found if it is among `tables` (see
        `tables_among`), and a level stays part of its column.

        >>> Feature.parse("web_visits_pages_mean_last_90_days", ["web_visits"])
        Feature(table='web_visits', column='pages', aggregate='mean', window=90, level='')
        >>> Feature.parse("duration_since_last").aggregate, Feature.parse("age").column
        ('since_last', 'age')
        """
        owners = [each for each in (*tables, *LOG_BLOCKS) if name.startswith(f"{each}_")]
        table = max(owners, key=len, default="")
        rest, window = name.removeprefix(f"{table}_") if table else name, None
        if found := re.fullmatch(r"(.+)(?:(?<=trend)|(?<!trend)_last)_([1-9]\d*)_days", rest):
            rest, window = found[1], int(found[2])
        after = re.fullmatch(rf"(?:(.+?)_)??({AFTER_COLUMN})", rest)
        if after and table not in LOG_BLOCKS:
            return cls(table, after[1] or "", after[2], window)
        if before := re.fullmatch(rf"({'|'.join(BEFORE_COLUMN)})_(.+)", rest):
            return cls(table, before[2], before[1], window)
        if table in LOG_BLOCKS or (window and rest.endswith("trend")):
            return cls(table, "", rest, window)
        return cls(table, rest, "", window)


def tables_among(names: Iterable[str]) -> list[str]:
    """The dated tables that a snapshot's columns were made of.

    >>> tables_among(["age", "calls_days_since_first", "plans_tenure_days"])
    ['calls', 'plans']
    """
    found = (re.fullmatch(r"(.+)_(?:days_since_first|tenure_days)", name) for name in names)
    return [each[1] for each in found if each]


def fits(pattern: str, name: str) -> bool:
    """Whether a name has this pattern, in which only * is special.

    >>> fits("calls_*_days", "calls_count_last_7_days"), fits("fee [net]", "fee n")
    (True, False)
    """
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name) is not None
