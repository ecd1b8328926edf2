"""Customers' ids: text that is kept as it came, and the keys by which it is joined."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Array, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.headers import tidy
from churnflow.io.raw_column import RawColumn, matches, rewrite, text_of
from churnflow.io.table import RawTable

NO_ID = (
    r"^(NA|na|NaN|nan|NAN|NaT|None|none|NONE|\\N|[-.?]|--+"
    r"|(?i:null|\(null\)|\(blank\)|<na>|#?n/a|n\.a\.|undefined|unknown))$"
)
"""What programs write for a missing id. Nan and Na may be names."""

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


def ids_of(raw: RawTable, name: str) -> Array:
    """Read ids as text, exactly as they came. A missing one is the empty text."""
    cells = id_column(raw, name)
    return np.asarray(cells.written.to_numpy(zero_copy_only=False)[cells.codes])


def id_codes(cells: RawColumn) -> Ints:
    """Return each row's position among the distinct ids, or -1 if it has none."""
    keys = pd.Series(keys_of(cells.written), dtype="str")
    codes, _ = pd.factorize(keys.mask(keys == ""), sort=True)
    return np.asarray(codes, np.int32)[cells.codes]


def with_type_of(own: pd.Series, ids: pd.Series) -> pd.api.extensions.ExtensionArray:
    """Give ids that were read from `own` their type back, so that the two can be joined."""
    own = own.drop_duplicates()
    by_key = own.set_axis(id_keys(own))
    return by_key[~by_key.index.duplicated()][id_keys(ids)].array


def id_keys(ids: Iterable[object]) -> Array:
    """Return the form in which ids are joined and hashed. Case and leading zeros count.

    >>> id_keys([" 17850.0", 17850, "007", "'=1", "?", "null"]).tolist()
    ['17850', '17850', '007', '=1', '', '']
    """
    texts = pa.array(list(map(text_of, ids)), pa.string())
    return np.asarray(keys_of(texts).to_numpy(zero_copy_only=False))


def loosely(keys: pd.Index) -> pd.Index:
    """Take off the case and the leading zeros, which spreadsheets and exports may change."""
    return keys.astype("str").str.lower().str.lstrip("0")


def keys_of(texts: pa.Array) -> pa.Array:
    """Return the `id_keys` of texts."""
    # Most ids are their own keys, and only the others take the slow way through Python.
    odd = matches(texts, rf"^'|[^!-~]|\.0$|{NO_ID}")
    tidied = pa.array(list(map(tidy, texts.filter(odd).to_pylist())), pa.string())
    keys = rewrite(tidied, (r"^'+\s*([-=+@])", r"\1"), (r"^(-?\d+)\.0$", r"\1"), (NO_ID, ""))
    return pc.replace_with_mask(texts, odd, keys)


def _shortened(texts: pa.Array) -> Mask:
    """Flag the texts with fewer digits than their exponent calls for, as 4.00020E+12 has."""
    short = matches(texts, SCIENTIFIC).copy()
    short[short.copy()] = ~matches(texts.filter(short), ROUND_NUMBER)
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
