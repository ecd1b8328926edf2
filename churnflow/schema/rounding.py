"""Ids that a program took for numbers and rounded, so that several customers now share one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable

SCIENTIFIC = r"^\d(\.\d+[eE]\+?|,\d+[eE]\+?|[eE]\+)\d{1,3}$"
ROUND_NUMBER = r"^\d(\.\d{1,3})?e\+0\d$"
"""How R writes 100000, exactly."""

EXCEL_DIGITS = 15
FEWEST_TRUNCATED = 5


def id_column(raw: RawTable, name: str) -> RawColumn:
    """Read a column of ids. Raises an error at the first id that has lost digits."""
    cells = RawColumn(raw, name)
    rounded = _shortened(cells.texts) | _beyond_precision(cells)
    if rounded.any():
        raise InputError(
            f"{cells.cite(rounded)} is an id that was stored as a number and rounded, which makes "
            "several customers one. Export the column again as text, and do not save the file "
            "from a spreadsheet that shows it as a number."
        )
    return cells


def _shortened(texts: pa.Array) -> Mask:
    """Flag the texts with fewer digits than their exponent calls for, as 4.00020E+12 has."""
    short = matches(texts, SCIENTIFIC) & ~matches(texts, ROUND_NUMBER)
    parts = (text.split("e") for text in pc.utf8_lower(texts.filter(short)).to_pylist())
    short[short.copy()] = [sum(map(str.isdigit, digits)) <= int(power) for digits, power in parts]
    return short


def _beyond_precision(cells: RawColumn) -> Mask:
    """Flag the floats that are too large to hold every whole number, or that Excel cut short."""
    column, sizes = cells.raw.cells[cells.name], np.abs(cells.typed)
    if column.dtype.kind == "f" and column.dtype.itemsize <= 4:
        return np.asarray(sizes >= 2**24)
    long = sizes >= 10**EXCEL_DIGITS
    if long.any():
        floats = [isinstance(cell, float) for cell in column.tolist()]
        long &= np.bincount(cells.codes, floats, len(long)) > 0
    # Excel writes zeros after the fifteenth digit. Several real ids would hardly all end in one.
    if long.sum() >= FEWEST_TRUNCATED and (np.nan_to_num(sizes[long]) % 10 == 0).all():
        return np.asarray(long)
    return np.asarray(long & (sizes >= 2**53))
