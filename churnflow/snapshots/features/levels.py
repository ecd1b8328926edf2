"""The categories that get columns of their own.

The leaders are noted after a table's first day and each week from then. A later day only adds to
the list, so a later snapshot has every column of an earlier one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.schema.personal import FEWEST_CUSTOMERS
from churnflow.snapshots.tables.purchases import NO_CATEGORY, Purchases
from churnflow.snapshots.tables.store import Field, Store, Table

LEADING_LEVELS, MOST_LEVELS = 8, 24
"""So many levels of a column lead in one week, and so many of a table get columns."""
LEADING_CATEGORIES, MOST_CATEGORIES = 20, 40
"""The same, for the categories in a log of purchases."""
FEWEST_ROWS = 15
FEWEST_WEEKS = 3
SMALLEST_SHARE = 0.02


class Level(NamedTuple):
    """One value of a column of categories, by the `key` that all its spellings have."""

    field: Field
    key: str


def leading_categories(purchases: Purchases, day: int) -> list[int]:
    """The categories of a log that have been among the leaders by `day`."""
    lines = f"(FROM {purchases.relation} WHERE heading = 'purchases')"
    weekly = _weekly_counts(purchases.store, lines, f"nullif(category, {NO_CATEGORY})", day)
    found: dict[int, None] = {}
    for _, _, counts in _running_counts(weekly, weekly["code"].to_numpy(np.int64)):
        found |= dict.fromkeys(_leaders(counts, LEADING_CATEGORIES).tolist())
    return sorted(list(found)[:MOST_CATEGORIES])


def frequent_levels(store: Store, table: Table, events: str, day: int) -> list[Level]:
    """The levels of a table, in the order in which they became frequent before `day`."""
    arrivals: dict[Level, tuple[int, float, int, str]] = {}
    for position, field in enumerate(table.of_kind("category")):
        weekly = _weekly_counts(store, events, field.column, day)
        for week, key, share in _weekly_leaders(field, weekly):
            arrivals.setdefault(Level(field, key), (week, -share, position, key))
    return sorted(arrivals, key=arrivals.__getitem__)


def _weekly_leaders(field: Field, weekly: pd.DataFrame) -> Iterator[tuple[int, str, float]]:
    """Each week with each of its leading keys, and that key's share of the rows to date."""
    codes, keys = pd.factorize(field.texts.keys.reindex(weekly["code"]), sort=True)
    bits = weekly["customers"].to_numpy(np.uint64)
    weeks, customers = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.uint64)
    for week, positions, counts in _running_counts(weekly, codes):
        weeks[codes[positions]] += 1
        np.bitwise_or.at(customers, codes[positions], bits[positions])
        # One order's id, or one person's name, must never become the name of a column.
        fits = (counts >= max(FEWEST_ROWS, SMALLEST_SHARE * counts.sum())) & (weeks >= FEWEST_WEEKS)
        fits &= np.bitwise_count(customers) >= FEWEST_CUSTOMERS
        for code in _leaders(counts * fits, LEADING_LEVELS):
            yield week, keys[code], counts[code] / counts.sum()


def _weekly_counts(store: Store, events: str, column: str, day: int) -> pd.DataFrame:
    """The `rows` of each `week` and `code`, for the weeks that are over by `day`.

    Each customer sets one of the 64 bits of `customers`, which bounds their number from below.
    """
    first = store.row(f"SELECT floor(min(time)) FROM {events}")[0] or 0
    end = first + (day - first - 1) // 7 * 7 + 1
    return store.frame(
        f"SELECT ceil((floor(time) - {first}) / 7)::BIGINT AS week, {column} AS code, "
        "count(*) AS rows, bit_or(1::UBIGINT << (hash(id) % 64)) AS customers "
        f"FROM {events} WHERE {column} IS NOT NULL AND time < {end} GROUP BY ALL"
    )


def _running_counts(weekly: pd.DataFrame, codes: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """Each week, its positions in `weekly`, and the rows to date of each code."""
    counts, rows = np.zeros(codes.max(initial=-1) + 1, dtype=np.int64), weekly["rows"].to_numpy()
    for week, positions in sorted(weekly.groupby("week").indices.items()):
        np.add.at(counts, codes[positions], rows[positions])
        yield week, positions, counts


def _leaders(counts: Ints, most: int) -> Ints:
    some = np.flatnonzero(counts)
    return some[np.argsort(-counts[some], kind="stable")[:most]]
