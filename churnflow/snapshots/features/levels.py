"""The categories that get columns of their own.

The leaders are noted after a table's first day and each week from then. A later day only adds to
the list, so a later snapshot has every column of an earlier one.
"""

from collections.abc import ItemsView, Iterator

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.schema.personal import FEWEST_CUSTOMERS
from churnflow.snapshots.tables.store import Field, Store, Table

LEADERS = 8
MOST_LEVELS = 24
FEWEST_ROWS = 15
FEWEST_WEEKS = 3
SMALLEST_SHARE = 0.02


def weekly_counts(store: Store, events: str, column: str, day: int) -> pd.DataFrame:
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


def running_counts(weekly: pd.DataFrame, codes: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """Each week, its positions in `weekly`, and the rows to date of each code."""
    counts, rows = np.zeros(codes.max(initial=-1) + 1, dtype=np.int64), weekly["rows"].to_numpy()
    for week, positions in sorted(weekly.groupby("week").indices.items()):
        np.add.at(counts, codes[positions], rows[positions])
        yield week, positions, counts


def leaders(counts: Ints, most: int) -> Ints:
    some = np.flatnonzero(counts)
    return some[np.argsort(-counts[some], kind="stable")[:most]]


def frequent_levels(store: Store, table: Table, events: str, day: int) -> list[tuple[Field, str]]:
    """A table's fields and the keys of their levels, in the order in which they became frequent."""
    found = [
        (week, -share, position, key, field)
        for position, field in enumerate(table.of_kind("category"))
        for key, (week, share) in _entries(field, weekly_counts(store, events, field.column, day))
    ]
    return [(field, key) for *_, key, field in sorted(found, key=lambda each: each[:4])]


def _entries(field: Field, weekly: pd.DataFrame) -> ItemsView[str, tuple[int, float]]:
    """When each level became frequent. One order's id, or one person's name, never does."""
    codes, keys = pd.factorize(field.texts.keys.reindex(weekly["code"]), sort=True)
    bits = weekly["customers"].to_numpy(np.uint64)
    weeks, customers = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.uint64)
    entries: dict[str, tuple[int, float]] = {}
    for week, positions, counts in running_counts(weekly, codes):
        weeks[codes[positions]] += 1
        np.bitwise_or.at(customers, codes[positions], bits[positions])
        fits = (counts >= max(FEWEST_ROWS, SMALLEST_SHARE * counts.sum())) & (weeks >= FEWEST_WEEKS)
        fits &= np.bitwise_count(customers) >= FEWEST_CUSTOMERS
        for code in leaders(counts * fits, LEADERS):
            entries.setdefault(keys[code], (week, counts[code] / counts.sum()))
    return entries.items()
