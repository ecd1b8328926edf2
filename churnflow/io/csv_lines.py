"""A table's rows as lines of CSV, in which text stays text.

They are joined in Arrow: pandas' writer is slower, and Arrow's own quotes every text.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.io.formulas import guarded

NEED_QUOTES = '",;\t\r\n'


def csv_lines(table: pd.DataFrame) -> memoryview:
    """Return the rows in UTF-8, each with its line end.

    >>> bytes(csv_lines(pd.DataFrame({"id": ["007", "=1"], "note": ["a,b", None]})))
    b'007,"a,b"\\n\\'=1,\\n'
    """
    if table.columns.empty:
        return memoryview(b"\n" * len(table))
    *columns, last = (_cells(column) for _, column in table.items())
    ended = pc.binary_join_element_wise(last, "\n", "")
    return _bytes_of(pc.binary_join_element_wise(*columns, ended, ","))


def _cells(column: pd.Series) -> pa.Array:
    """Text gets an apostrophe if it would run as a formula, and quotes if it needs them."""
    if column.dtype.kind in "iuf":
        return _numbers(column)
    cells = column.astype("str") if column.dtype == object else column
    if cells.dtype == "str":
        texts = _strings(cells)
        if _is_plain(texts):
            return texts
    # Each distinct text is looked at once.
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = guarded(_strings(pd.Series(distinct).astype("str")))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, f"[{NEED_QUOTES}]"), quoted, texts).take(
        codes
    )


def _is_plain(texts: pa.Array) -> bool:
    """Whether all texts start with a letter or a digit, as no formula does, and need no quotes.

    Most columns are so, and a look at all their bytes is ten times as fast as a pattern.
    """
    content, lengths = bytes(_bytes_of(texts)), np.asarray(pc.binary_length(texts))
    starts = (lengths.cumsum() - lengths)[lengths > 0]
    initials = np.frombuffer(content, np.uint8)[starts].tobytes()
    is_safe = initials.isalnum() or not initials
    return is_safe and not any(mark in content for mark in NEED_QUOTES.encode())


def _bytes_of(texts: pa.Array) -> memoryview:
    """Return the texts end to end, which is how Arrow holds them, after where each one starts."""
    _, offsets, content = texts.buffers()
    starts = np.frombuffer(offsets, np.int32)[texts.offset :]
    return memoryview(content)[starts[0] : starts[len(texts)]]


def _numbers(column: pd.Series) -> pa.Array:
    """Arrow would give a phone number an exponent, where a blank has made its column float."""
    texts, values = _strings(column), column.to_numpy(float, na_value=np.nan)
    long = (np.abs(values) >= 1e9) & (np.abs(values) < 2**53) & (values == np.floor(values))
    whole = pa.array(values[long].astype(np.int64)).cast(pa.string())
    return pc.replace_with_mask(texts, long, whole) if long.any() else texts


def _strings(column: pd.Series) -> pa.Array:
    whole = pa.table([pa.array(column, from_pandas=True)], [""])[0].combine_chunks()
    return whole.cast(pa.string()).fill_null("")
