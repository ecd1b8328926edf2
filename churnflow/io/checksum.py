"""A checksum that a table carries in a column, and that shows whether anybody has changed it.

It is the same in every format, and in any order of the rows and columns.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats, Ints
from churnflow.io.headers import fold
from churnflow.io.raw_column import RawColumn, matches, rewrite
from churnflow.io.table import RawTable

CHECKSUM = "snapshot_checksum"

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
RESPELLINGS = (
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
    (r" 00:00:00(\.0+)?$", ""),
    (r"^-?inf$", "1e99"),
    (r"\s+", " "),
)
"""What a database may make of a flag or a day, and a file of infinity or a line break."""


def with_checksum(chunks: Callable[[], Iterable[pd.DataFrame]]) -> Iterator[pd.DataFrame]:
    """Yield a table's chunks with that column. They are made twice, as memory may not hold all."""
    cell = _checksum(map(RawTable.from_frame, chunks()))
    for chunk in chunks():
        yield pd.concat([chunk, pd.Series(cell, chunk.index, "str", CHECKSUM)], axis="columns")


def is_unchanged(chunks: Iterable[RawTable]) -> bool:
    """Whether a table is as `with_checksum` gave it. A blank column more or less is no change."""
    stated: set[str] = set()

    def noted(chunk: RawTable) -> RawTable:
        stated.update(RawColumn(chunk, CHECKSUM).texts.to_pylist())
        # The reader leaves a row of totals out, which states no checksum.
        stated.update("" for note in chunk.notes if note.code == "totals_row")
        return chunk

    return {_checksum(map(noted, chunks))} == stated


def _checksum(chunks: Iterable[RawTable]) -> str:
    total = 0
    for chunk in chunks:
        rows = np.zeros(len(chunk), np.uint64)
        for name in chunk.cells:
            if fold(name) != CHECKSUM:
                rows += _codes(chunk, name) * np.uint64(2 * crc32(fold(name).encode()) + 1)
        # Each row is hashed before the sum, or cells could swap rows unnoticed.
        total += int(pd.util.hash_array(rows).sum())
    return f"c{total % 16**12:012x}"  # the letter keeps a spreadsheet from reading a number


def _codes(chunk: RawTable, name: str) -> Ints:
    """A number for each cell, which is 0 for a blank."""
    column = chunk.cells[name]
    if column.dtype.kind in "iuf":
        return _number_codes(column.to_numpy(float, na_value=np.nan))
    if (numbers := _plain_numbers(column)) is not None:
        return _number_codes(numbers)
    cells = RawColumn(chunk, name)
    texts = rewrite(cells.texts, *RESPELLINGS)
    is_number = matches(texts, NUMBER)
    codes = _number_codes(np.asarray(pc.if_else(is_number, texts, None).cast(pa.float64())))
    is_word = ~is_number & ~cells.blank
    codes[is_word] = pd.util.hash_array(np.asarray(texts.filter(is_word)), categorize=False)
    return codes[cells.codes]


def _plain_numbers(column: pd.Series) -> Floats | None:
    """A short cut for most columns of a text file. None unless every filled cell is a number."""
    with suppress(pa.ArrowException):
        texts = pa.array(column, from_pandas=True)
        filled = pc.if_else(pc.equal(texts, ""), None, texts)
        filled[:1].cast(pa.float64())  # Arrow would try every word before it fails.
        numbers = filled.cast(pa.float64())
        if pc.all(pc.is_finite(numbers)).as_py():  # "nan" is a word
            return np.asarray(numbers)
    return None


def _number_codes(numbers: Floats) -> Ints:
    """Single precision is what every format keeps of a number. Adding 0 makes 0 of -0."""
    with np.errstate(over="ignore"):
        singles = numbers.astype(np.float32) + np.float32(0)
    # Excel rounds the largest floats up to infinity, and has no cell for that: all count as blank.
    return np.where(np.isfinite(singles), singles.view(np.uint32) + np.uint64(1), np.uint64(0))
