"""One chunk's column as typed values, in any of the spellings that files may have."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.columns import id_keys, times_of
from churnflow.schema.dates import MICROSECONDS_A_DAY
from churnflow.schema.infer import measurement_of
from churnflow.schema.personal import ID_NAME
from churnflow.schema.rounding import id_column

PLAIN_ID = r"^[A-Za-z_-]*\d[\w-]*$"
"""An id that is its own key."""
CODE_NAME = re.compile(
    r"(?i)(type|kind|code|class|category|status|reason|channel|region|district|zip|upc|sku)$"
)


def ids_in(chunk: RawTable, name: str) -> pa.Array:
    """Ids in the form in which they are joined. A missing one is null."""
    cells = id_column(chunk, name)
    keys = cells.written.cast(pa.string())
    if (unusual := ~matches(keys, PLAIN_ID)).any():
        tidied = id_keys(keys.filter(unusual).to_pylist())
        keys = pc.replace_with_mask(keys, unusual, pa.array(tidied, pa.string()))
    return _without_blanks(keys).take(cells.codes)


def times_in(chunk: RawTable, name: str, options: FileOptions, orders: set[str]) -> Floats:
    """A column that must hold dates. `orders` learns whether it has the day first."""
    if (times := plain_times(chunk, name)) is not None:
        return times
    column, times = times_of(chunk, name, options)
    if column.kind != "date" and not np.isnan(times).all():
        cells = RawColumn(chunk, name)
        raise InputError(f"{cells.cite(~cells.blank)} is not a date. Name a column of dates.")
    orders.update(column.formats.values())
    return times


def plain_times(chunk: RawTable, name: str) -> Floats | None:
    """Typed and ISO dates, which need no study. A cutoff is a day on their own calendar."""
    column = chunk.cells[chunk.require([name])[0]]
    if column.dtype.kind not in "MOU":
        return None
    with suppress(pa.ArrowException):
        values = pa.array(column, from_pandas=True)
        if getattr(values.type, "tz", None):
            values = pc.local_timestamp(values)
        if values.type in (pa.string(), pa.large_string()):
            values = _without_blanks(values)
        elif not pa.types.is_timestamp(values.type) and not pa.types.is_date(values.type):
            return None
        ticks = values.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return np.asarray(np.divide(ticks.cast(pa.float64(), safe=False), MICROSECONDS_A_DAY))
    return None


def kind_of(cells: RawColumn) -> tuple[str, str]:
    """Whether a column holds numbers, dates or categories, and the unit of its numbers."""
    if (found := measurement_of(cells)) is None:
        return "category", ""
    parsed, unit = found
    values = pd.Series(next(iter(parsed.readings.values()))).dropna()
    is_code = ID_NAME.search(cells.name) or CODE_NAME.search(cells.name)
    if is_code and parsed.notation.kind == "number" and not (values % 1).any():
        return "category", ""
    return parsed.notation.kind, unit


def _without_blanks(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)
