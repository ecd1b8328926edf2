"""One chunk's column as typed values, in any of the spellings that files may have."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.raw_column import NO_VALUE, RawColumn, matches, without_zone
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.columns import times_of
from churnflow.schema.dates import MICROSECONDS_A_DAY
from churnflow.schema.epochs import names_a_date, serial_days
from churnflow.schema.ids import id_column, keys_of
from churnflow.schema.infer import measurement_of
from churnflow.schema.parsing import DATE, NUMBER, Parsed
from churnflow.schema.personal import ID_NAME

CODE_NAME = re.compile(
    r"(?i)(type|kind|code|class|category|status|reason|channel|region|district|zip|upc|sku)$"
)
SQL_NULL = r"^(|NULL|null|\\N)$"


class Kind(NamedTuple):
    """What a column holds, and the unit in which its numbers are written."""

    name: str
    unit: str = ""


class Versions(NamedTuple):
    """A column that orders the versions of a row."""

    values: Floats
    are_dates: bool


def ids_in(chunk: RawTable, name: str) -> pa.Array:
    """Ids in the form in which they are joined. A missing one is null."""
    cells = id_column(chunk, name)
    return _without_blanks(keys_of(cells.written.cast(pa.string()))).take(cells.codes)


def times_in(chunk: RawTable, name: str, options: FileOptions, orders: set[str]) -> Floats:
    """The times in a column that must hold dates. Its order of day and month joins `orders`."""
    if (times := plain_times(chunk, name)) is not None:
        return times
    cells = RawColumn(chunk, name)
    if (times := serial_times(cells)) is not None:
        return times
    column, times = times_of(chunk, name, options)
    if column.kind != "date" and not np.isnan(times).all():
        raise InputError(f"{cells.cite(~cells.blank)} is not a date. Name a column of dates.")
    orders.update(column.formats.values())
    return times


def versions_in(chunk: RawTable, name: str, options: FileOptions) -> Versions:
    """Read a column of dates, or of numbers that grow."""
    times = plain_times(chunk, name)
    if times is None and names_a_date(name):
        times = serial_times(RawColumn(chunk, name))
    if times is not None:
        return Versions(times, are_dates=True)
    column, values = times_of(chunk, name, options)
    return Versions(values, column.kind == DATE.kind)


def serial_times(cells: RawColumn) -> Floats | None:
    """The times in a column of Unix times or of a spreadsheet's serials. None for any other."""
    numbers = cells.typed
    if not cells.numeric:
        filled = ~matches(cells.texts, NO_VALUE)
        if not matches(cells.texts.filter(filled), r"^-?\d+(\.\d+)?$").all():
            return None
        numbers = np.asarray(pc.if_else(filled, cells.texts, None).cast(pa.float64()))
    days = serial_days(numbers)
    return None if days is None else days[cells.codes]


def plain_times(chunk: RawTable, name: str) -> Floats | None:
    """The times in a column of typed or ISO dates, which need no study. None for any other."""
    column = chunk.cells[chunk.require([name])[0]]
    try:
        return _days_of(pa.array(column, from_pandas=True))
    except pa.ArrowException:
        return None


def _days_of(values: pa.Array) -> Floats | None:
    if values.type in (pa.string(), pa.large_string()):
        values = _without_blanks(values)
    elif pa.types.is_timestamp(values.type):
        values = without_zone(values)
    elif not pa.types.is_date(values.type):
        return None
    ticks = values.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return np.asarray(np.divide(ticks.cast(pa.float64(), safe=False), MICROSECONDS_A_DAY))


def kind_of(cells: RawColumn) -> Kind:
    """Whether a column holds numbers, dates or categories. Its name decides close cases."""
    if (found := measurement_of(cells)) is None:
        return Kind("category")
    parsed = found.parsed
    values = pd.Series(next(iter(parsed.readings.values()))).dropna()
    # By its name, even a column with very few values may hold Unix times.
    if names_a_date(cells.name) and values.max() > 0 and serial_times(cells) is not None:
        return Kind("date")
    is_code = ID_NAME.search(cells.name) or CODE_NAME.search(cells.name)
    if is_code and parsed.notation is NUMBER and not (values % 1).any():
        return Kind("category")
    return Kind(parsed.notation.kind, found.unit)


def typed_for_sql(chunk: RawTable, name: str, options: FileOptions, as_text: bool) -> pa.Array:
    """A column as a database would hold it, so that one expression fits it and a file alike."""
    column = chunk.cells[name]
    if not as_text:
        if column.dtype.kind in "biuf":
            return pa.array(column, from_pandas=True)
        if (times := plain_times(chunk, name)) is not None and not np.isnan(times).all():
            return _moments(times)
    cells = RawColumn(chunk, name)
    texts = pc.if_else(matches(cells.texts, SQL_NULL), None, cells.texts)
    if texts.null_count == len(texts):
        return pa.nulls(len(chunk))
    return (texts if as_text else _typed(cells, texts, options)).take(cells.codes)


def days_if_dates(values: pa.Array, name: str) -> Floats | None:
    """The times in a column that is typed for SQL, or None if it holds no dates."""
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers = np.asarray(values.cast(pa.float64(), safe=False))
        return serial_days(numbers) if names_a_date(name) else None
    return _days_of(values) if pa.types.is_temporal(values.type) else None


def _typed(cells: RawColumn, texts: pa.Array, options: FileOptions) -> pa.Array:
    """The distinct values as truths, numbers or dates, if all of them are."""
    filled = texts.drop_null()
    if matches(filled, "(?i)^(true|false)$").all():
        return pc.equal(pc.utf8_lower(texts), "true")
    if serial_times(cells) is not None and matches(filled, r"\d").any():
        parsed = Parsed(cells, NUMBER)  # as in a database, whatever the column's name
    elif (found := measurement_of(cells)) and not found.parsed.unparsed.any():
        parsed = found.parsed
    else:
        return texts
    values = parsed.values(parsed.choose(options, {}))
    if parsed.notation is DATE:
        return _moments(values)
    # A float would round a long id.
    is_whole = matches(filled, r"^-?\d{1,18}$").all()
    return texts.cast(pa.int64()) if is_whole else pa.array(values, from_pandas=True)


def _moments(days: Floats) -> pa.Array:
    ticks = pa.array(np.round(days * MICROSECONDS_A_DAY), from_pandas=True)
    moments = ticks.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
    # In SQL, dates differ by a number and timestamps by an interval, as in the user's database.
    return moments if np.nansum(days % 1) else moments.cast(pa.date32())


def _without_blanks(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)
