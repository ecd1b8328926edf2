"""A transaction log, typed and sorted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints
from churnflow.data.cells import Cells
from churnflow.data.columns import id_keys, numbers_of, times_of
from churnflow.data.export import Export
from churnflow.data.levels import level_key, level_spelling
from churnflow.data.reading import read_columns
from churnflow.errors import InputError
from churnflow.options.snapshot import SnapshotOptions

NO_CATEGORY = -1


@dataclass(frozen=True, eq=False)
class Log:
    """`purchases` and `returns` have the columns customer, time, day, amount and category.

    They are sorted by customer, then time, then falling amount. Customers and categories are
    positions in `ids` and `categories`, which are sorted, so nothing depends on the file's order.
    """

    name: str
    purchases: pd.DataFrame
    returns: pd.DataFrame
    ids: Array
    categories: list[str] | None
    last_day: int
    counts: dict[str, int]
    notes: tuple[str, ...]


def read_log(path: str | Path, options: SnapshotOptions) -> Log:
    """Read a log. Each line is counted once, under the first heading that fits it."""
    names = (options.id, options.date, options.amount, options.quantity, options.category)
    export = read_columns(path, options, [name for name in names if name])
    times, amounts = _times(export, options), _amounts(export, options)
    customers, ids = _customers(export, options.id)
    headings = {
        "no_customer": customers < 0,
        "no_date": np.isnan(times),
        "no_amount": np.isnan(amounts) | (amounts == 0),
        "returns": amounts < 0,
        "purchases": amounts > 0,
    }
    counts, unclaimed = {"lines": len(export)}, np.ones(len(export), dtype=bool)
    for heading, fits in headings.items():
        fits &= unclaimed
        unclaimed &= ~fits
        counts[heading] = int(fits.sum())
    if not counts["purchases"]:
        raise InputError(
            f"{export.name} has no line with a customer, a date and a positive amount. "
            "Check --id, --date and --amount."
        )
    codes, categories = _categories(export, options, times)

    def lines(heading: str) -> pd.DataFrame:
        rows = np.flatnonzero(headings[heading])
        rows = rows[np.lexsort((codes[rows], -amounts[rows], times[rows], customers[rows]))]
        columns = {
            "customer": customers[rows],
            "time": times[rows],
            "day": np.floor(times[rows]).astype(np.int32),
            "amount": np.abs(amounts[rows]),
            "category": codes[rows],
        }
        return pd.DataFrame(columns, copy=False)

    last_day = int(np.floor(np.nanmax(times)))
    purchases, returns = lines("purchases"), lines("returns")
    return Log(export.name, purchases, returns, ids, categories, last_day, counts, export.notes)


def _times(export: Export, options: SnapshotOptions) -> Floats:
    column, times = times_of(export, options.date, options)
    if column.kind != "date" and not np.isnan(times).all():
        cells = Cells(export, options.date)
        raise InputError(f"{cells.cite(~cells.blank)} is not a date. Set --date to a date column.")
    return times


def _amounts(export: Export, options: SnapshotOptions) -> Floats:
    """A negative quantity or a negative price marks a return, and so do both together."""
    amounts = numbers_of(export, options.amount, options)
    if options.quantity is None:
        return amounts
    quantities = numbers_of(export, options.quantity, options)
    return np.where((amounts < 0) | (quantities < 0), -1, 1) * np.abs(amounts * quantities)


def _customers(export: Export, name: str) -> tuple[Ints, Array]:
    cells = Cells(export, name)
    keys = pd.Series(id_keys(cells.written.to_pylist()), dtype="str")
    codes, ids = pd.factorize(keys.mask(keys.isin(["", "NULL", "NA", "NaN", "nan"])), sort=True)
    return codes.astype(np.int32)[cells.codes], ids.to_numpy()


def _categories(
    export: Export, options: SnapshotOptions, times: Floats
) -> tuple[Ints, list[str] | None]:
    """A category goes by its earliest spelling, which no later line can change."""
    if options.category is None:
        return np.full(len(export), NO_CATEGORY, dtype=np.int32), None
    cells = Cells(export, options.category)
    values = pd.DataFrame({"first_seen": pd.Series(times).groupby(cells.codes).min()})
    values["spelling"] = [
        level_spelling(text)[: options.category_digits].strip() for text in cells.texts.to_pylist()
    ]
    keys = values["spelling"].map(level_key)
    values["code"], _ = pd.factorize(keys.mask(keys == ""), sort=True)
    earliest = values[values["code"] >= 0].sort_values(["first_seen", "spelling"])
    names = earliest.groupby("code")["spelling"].first().tolist()
    return values["code"].to_numpy(np.int32)[cells.codes], names
