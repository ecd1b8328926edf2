"""A transaction log, typed and sorted."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints
from churnflow.errors import InputError
from churnflow.features.span import span_of
from churnflow.io.headers import listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_columns
from churnflow.io.table import RawTable
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Source
from churnflow.schema.columns import Column, id_codes, numbers_of, times_of
from churnflow.schema.dates import spell_date
from churnflow.schema.levels import learn_levels, level_key, level_spelling
from churnflow.schema.numbers import currencies_among
from churnflow.schema.placeholders import placeholder_days
from churnflow.schema.rounding import id_column
from churnflow.schema.units import common_unit

NO_CATEGORY = -1
CURRENCY_COLUMNS = ("currency", "currency_code", "currency code", "currencycode", "ccy")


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
    first_day: int
    last_day: int
    """Of regular trade. Stray lines may lie outside the two."""
    counts: dict[str, int]
    notes: tuple[str, ...]


def read_log(source: str | Source, options: SnapshotOptions) -> Log:
    """Read a log. Each line is counted once, under the first heading that fits it."""
    names = (options.id, options.date, options.amount, options.quantity, options.category)
    raw = read_columns(source, options, [name for name in names if name], CURRENCY_COLUMNS)
    times, notes = _times(raw, options)
    amounts = _amounts(raw, options)
    customers, ids = id_codes(id_column(raw, options.id))
    headings = {
        "no_customer": customers < 0,
        "no_date": np.isnan(times),
        "no_amount": np.isnan(amounts) | (amounts == 0),
        "returns": amounts < 0,
        "purchases": amounts > 0,
    }
    counts, unclaimed = {"lines": len(raw)}, np.ones(len(raw), dtype=bool)
    for heading, fits in headings.items():
        fits &= unclaimed
        unclaimed &= ~fits
        counts[heading] = int(fits.sum())
    if not counts["purchases"]:
        raise InputError(
            f"{raw.name} has no line with a customer, a date and a positive amount. "
            "Check --id, --date and --amount."
        )
    codes, categories = _categories(raw, options, times)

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

    span = span_of(times)
    notes += _stray_notes(raw, times, *span) + _currency_notes(raw)
    purchases, returns = lines("purchases"), lines("returns")
    return Log(raw.name, purchases, returns, ids, categories, *span, counts, (*raw.notes, *notes))


def _times(raw: RawTable, options: SnapshotOptions) -> tuple[Floats, list[str]]:
    """Each line's time, which is blank for a placeholder, and a warning of those."""
    (name,) = raw.require([options.date])
    if raw.cells[name].dtype.kind == "M":  # a cutoff is a day on the local calendar, not in UTC
        raw = replace(raw, cells=raw.cells.assign(**{name: raw.cells[name].dt.tz_localize(None)}))
    column, times = times_of(raw, options.date, options)
    if column.kind != "date" and not np.isnan(times).all():
        cells = RawColumn(raw, options.date)
        raise InputError(f"{cells.cite(~cells.blank)} is not a date. Set --date to a date column.")
    days = pd.Series(np.floor(times)).value_counts()
    blanked = np.isin(np.floor(times), placeholder_days(days.index.to_numpy(), days.to_numpy()))
    if not blanked.any():
        return times, []
    return np.where(blanked, np.nan, times), [
        f"Lines dated with a placeholder, such as {spell_date(times[blanked][0])} on "
        f"{raw.place(int(blanked.argmax()))}, count as having no date: {blanked.sum():,}."
    ]


def _stray_notes(raw: RawTable, times: Floats, first_day: int, last_day: int) -> list[str]:
    return [
        f"The log is taken to {end} on {spell_date(day)}. Lines with stray dates {side} that: "
        f"{stray.sum():,}, the first on {raw.place(int(stray.argmax()))}. Check their dates."
        for end, day, side, stray in (
            ("start", first_day, "before", times < first_day),
            ("end", last_day, "after", times >= last_day + 1),
        )
        if stray.any()
    ]


def _currency_notes(raw: RawTable) -> list[str]:
    """Amounts beside a column of several currencies may or may not have been converted."""
    return [
        f"Column {name!r} holds {listing(found)}, and amounts were added up as they stand. "
        "Convert them to one currency, if they are not yet."
        for name in filter(None, map(raw.find, CURRENCY_COLUMNS))
        if len(found := learn_levels(RawColumn(raw, name))) > 1
    ]


def _amounts(raw: RawTable, options: SnapshotOptions) -> Floats:
    """A negative quantity or a negative price marks a return, and so do both together."""
    cells = RawColumn(raw, options.amount)
    if not cells.numeric and len(currencies := currencies_among(cells.texts)) > 1:
        raise InputError(
            f"{raw.name}: column {cells.name!r} mixes {listing(currencies)}, which cannot be "
            "added up. Convert the amounts to one currency, or split the log."
        )
    amounts = np.asarray(Column(cells.name, "number", unit=common_unit(cells)).read(cells, options))
    if options.quantity is None:
        return amounts
    quantities = numbers_of(raw, options.quantity, options)
    return np.where((amounts < 0) | (quantities < 0), -1, 1) * np.abs(amounts * quantities)


def _categories(
    raw: RawTable, options: SnapshotOptions, times: Floats
) -> tuple[Ints, list[str] | None]:
    """A category goes by its earliest spelling, which no later line can change."""
    if options.category is None:
        return np.full(len(raw), NO_CATEGORY, dtype=np.int32), None
    cells = RawColumn(raw, options.category)
    values = pd.DataFrame({"first_seen": pd.Series(times).groupby(cells.codes).min()})
    values["spelling"] = [
        level_spelling(text)[: options.category_digits].strip() for text in cells.texts.to_pylist()
    ]
    keys = values["spelling"].map(level_key)
    values["code"], _ = pd.factorize(keys.mask(keys == ""), sort=True)
    earliest = values[values["code"] >= 0].sort_values(["first_seen", "spelling"])
    names = earliest.groupby("code")["spelling"].first().tolist()
    return values["code"].to_numpy(np.int32)[cells.codes], names
