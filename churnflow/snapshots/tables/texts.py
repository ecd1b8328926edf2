"""A column of categories is stored as numbers, which are far quicker to sort than texts."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Ints
from churnflow.io.raw_column import RawColumn, matches
from churnflow.schema.levels import level_key

PLAIN = r"^[A-Za-z0-9]+( [A-Za-z0-9]+)*$"
"""A text whose key is its lower case."""
WORDS = r"\S\s+\S"


def hashes_of(cells: RawColumn) -> pa.Array:
    """A hash of each cell, which is all that is kept of an id. It is null for a blank."""
    return pa.array(_distinct_hashes(cells), mask=cells.blank).take(cells.codes)


def _distinct_hashes(cells: RawColumn) -> Ints:
    texts = cells.texts.to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(texts, categorize=False).view(np.int64))


class Texts:
    """The texts of one column. A text's code is its hash, and so depends on no other row."""

    def __init__(self) -> None:
        self._seen = [pd.Series([], np.array([], np.int64), "str")]

    def encode(self, cells: RawColumn) -> pa.Array:
        """Each cell's code. The texts are remembered."""
        codes = _distinct_hashes(cells)
        self._seen.append(cells.texts.to_pandas().set_axis(codes)[~cells.blank])
        return pa.array(codes, mask=cells.blank).take(cells.codes)

    @cached_property
    def by_code(self) -> pd.Series:
        seen = pd.concat(self._seen)
        return seen[~seen.index.duplicated()]

    @cached_property
    def keys(self) -> pd.Series:
        """Each code's key. Spellings with one key are one level."""
        texts = pa.array(self.by_code.tolist(), pa.string())
        # Folding is slow, so only the texts that need it get it.
        odd = ~matches(texts, PLAIN)
        keys = pa.array(map(level_key, texts.filter(odd).to_pylist()), pa.string())
        lower = pc.replace_with_mask(pc.utf8_lower(texts), pa.array(odd), keys)
        return lower.to_pandas().set_axis(self.by_code.index)

    @property
    def is_prose(self) -> bool:
        return bool(self.by_code.str.contains(WORDS).mean() > 0.5)

    def at(self, codes: pa.ChunkedArray, positions: Ints, *, keys: bool = False) -> pd.Series:
        """The texts, or their keys, at some positions of a column. They are blank at -1."""
        picked = codes.take(pa.array(positions, mask=positions < 0)).fill_null(0).to_numpy()
        return (self.keys if keys else self.by_code).reindex(picked).reset_index(drop=True)
