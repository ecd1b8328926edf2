"""One column reduced to its distinct values, so that each is looked at once."""

import re
from copy import copy
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_scalar

from churnflow.arrays import Floats, Ints, Mask
from churnflow.io.table import RawTable

NO_VALUE = (
    r"(?i)^(|n\.?/?a\.?|<na>|na[nt]|null|none|nil|\\n|[\p{Pd}.]+|[-+]?(inf|infinity|∞)"
    r"|#[a-z/0]+[!?]?|(0000-00-00|00[./]00[./]0000|00?/0?[01]/1900|0?1/00?/1900)( 00?:00:00)?)$"
)
"""What programs write for a missing number or date. Among categories these are levels."""

UNKNOWN = frozenset(
    {"unknown", "unk", "missing", "not known", "not available", "undefined", "unspecified"}
    | {"pending", "tbd", "(blank)", "(null)"}
)
"""What people write for a value that they do not have, folded."""

NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd]")

FEWEST_DAYS = 5
"""So many days at one time of day are no coincidence."""


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Return which texts hold a regular expression."""
    return np.asarray(pc.match_substring_regex(texts, pattern))


def rewrite(texts: pa.Array, *steps: tuple[str, str]) -> pa.Array:
    """Apply pairs of a regular expression and its replacement, in order."""
    for pattern, replacement in steps:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def text_of(value: Any) -> str:
    """Spell a typed cell as a person would write it.

    >>> text_of(17850.0), text_of(None), text_of(0.5)
    ('17850', '', '0.5')
    """
    if isinstance(value, str):
        return value
    if is_scalar(value) and pd.isna(value):
        return ""
    # An id becomes a float as soon as its column has a blank, and must still match.
    if isinstance(value, float | np.floating) and value.is_integer() and -1e18 < value < 1e18:
        return str(int(value))
    return _text_of_bytes(value) if isinstance(value, bytes) else str(value)


def _text_of_bytes(value: bytes) -> str:
    """Bytes that are not text are spelled as a UUID if there are 16, and else in hexadecimal."""
    text = value.decode(errors="replace")
    if not NOT_TEXT.search(text):
        return text
    return str(UUID(bytes=value)) if len(value) == 16 else f"0x{value.hex()}"


class Cell(NamedTuple):
    """A cell for a message: where it is, such as "line 12", and the start of its text."""

    place: str
    text: str


class RawColumn:
    """Row `i` holds distinct value `codes[i]`. The other arrays have one entry a distinct value.

    >>> cells = RawColumn(RawTable.from_frame(pd.DataFrame({"plan": ["a ", "?", "a "]})), "Plan")
    >>> cells.texts.to_pylist(), cells.codes.tolist(), cells.blank.tolist()
    (['a', ''], [0, 1, 0], [False, True])
    """

    def __init__(self, raw: RawTable, name: str) -> None:
        self.raw = raw
        [self.name] = raw.require([name])
        column = raw.cells[self.name]
        values = _homogeneous(column)
        cells = []
        if values is None:  # As in a sheet, where one column may hold numbers, dates and words.
            cells = column.tolist()
            values = pa.array([text_of(cell) for cell in cells], pa.string())
        encoded = pc.dictionary_encode(values, null_encoding="encode")
        self.codes: Ints = encoded.indices.to_numpy()
        self._values = encoded.dictionary
        self.numeric: bool = _is_numeric(values.type)
        """Whether the source itself says that the whole column is numbers."""
        self.typed: Floats = np.full(len(self._values), np.nan)
        """The values that came as numbers, and need no parsing. NaN for the others."""
        if self.numeric:
            self.typed = _as_floats(self._values)
        elif cells:
            numbers = np.array([_number_of(cell) for cell in cells])
            self.typed[self.codes[~np.isnan(numbers)]] = numbers[~np.isnan(numbers)]

    @cached_property
    def written(self) -> pa.Array:
        """The values as text, exactly as they came."""
        if pa.types.is_floating(self._values.type):
            return pa.array([text_of(value) for value in self.typed], pa.string())
        if pa.types.is_boolean(self._values.type):
            return pc.if_else(self._values, "True", "False").fill_null("")
        return self._values.cast(pa.string()).fill_null("")

    @cached_property
    def texts(self) -> pa.Array:
        """The values without padding. A question mark is as good as nothing."""
        texts = pc.utf8_trim_whitespace(pc.utf8_trim(self.written, "\0\ufeff\u200b"))
        return pc.if_else(pc.equal(texts, "?"), "", texts)

    @cached_property
    def blank(self) -> Mask:
        """Which values are missing in a column of any kind."""
        return np.isnan(self.typed) if self.numeric else np.asarray(pc.equal(self.texts, ""))

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each value."""
        return np.bincount(self.codes, minlength=len(self._values))

    def respelled(self, texts: pa.Array) -> Self:
        """Return the same column with another text for each value."""
        cells = copy(self)
        cells.texts = texts
        return cells

    def rows_with(self, values: Mask) -> int:
        """Count the rows that hold one of some values."""
        return int(self.counts[values].sum())

    def first(self, values: Mask) -> Cell:
        """Return the first cell that holds one of some values."""
        row = int(values[self.codes].argmax())
        return Cell(self.raw.place(row), self.texts[int(self.codes[row])].as_py()[:60])

    def cite(self, values: Mask) -> str:
        """Return the opening of an error message about the first such cell."""
        place, text = self.first(values)
        return f"{self.raw.name}, {place}, column {self.name!r}: {text!r}"


def _homogeneous(column: pd.Series) -> pa.Array | None:
    """Return the column as an Arrow array of a simple type, or None if it has none."""
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype | pd.PeriodDtype):
        column = column.astype(object)
    if column.dtype.kind == "c" or (
        column.dtype == object and infer_dtype(column) not in {"string", "floating", "empty"}
    ):
        return None
    values = pa.array(column, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_timestamp(values.type):
        return without_zone(values)
    if pa.types.is_float16(values.type):  # Few of Arrow's functions take these.
        return values.cast(pa.float32())
    simple = {pa.string(), pa.large_string(), pa.bool_(), pa.date32(), pa.date64()}
    return values if values.type in simple or _is_numeric(values.type) else None


def without_zone(times: pa.Array) -> pa.Array:
    """Put zoned times in UTC, unless all are a local day's first or last second, and mean days.

    >>> str(without_zone(pa.array([pd.Timestamp("2025-01-01", tz="Europe/Paris")]))[0])
    '2025-01-01 00:00:00'
    """
    if times.type.tz:
        local = pc.local_timestamp(times)
        day, second = (pc.floor_temporal(local, unit=unit) for unit in ("day", "second"))
        seconds = pc.seconds_between(day, second).drop_null()
        if pc.all(pc.is_in(seconds, pa.array([0, 86_399]))).as_py():
            times = local
        elif _are_eastern_midnights(seconds.unique().to_pylist(), len(day.unique())):
            times = pc.ceil_temporal(local, unit="day")
    return times.cast(pa.timestamp("us"), safe=False)


def _are_eastern_midnights(seconds: list[int], days: int) -> bool:
    """Delta and Spark keep only UTC, in which Berlin's days all begin at 22:00 or 23:00 before."""
    first = min(seconds, default=0)
    is_offset = first > 12 * 3600 and first % 900 == 0
    return days >= FEWEST_DAYS and is_offset and set(seconds) <= {first, first + 3600}


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _as_floats(values: pa.Array) -> Floats:
    if pa.types.is_float32(values.type):
        # By way of its shortest spelling, 29.85 stays 29.85 and does not become 29.850000381.
        values = values.cast(pa.string())
    return np.asarray(values.cast(pa.float64(), safe=False))


def _number_of(cell: Any) -> float:
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    is_number = isinstance(cell, int | float | Decimal | np.integer | np.floating)
    return float(cell) if is_number and not isinstance(cell, bool) else np.nan
