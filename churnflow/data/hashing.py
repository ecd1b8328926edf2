"""64-bit hashes of ids and rows. Models store them, so this arithmetic must never change."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Hashes
from churnflow.io.headers import fold
from churnflow.schema.levels import level_key

BLANK = np.uint64(0x7FF8000000000000)
"""The bits of a missing value of any kind."""


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Return a hash of each text."""
    digests = (blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.fromiter(digests, "S8").view("<u8").astype(np.uint64)


def distinct(hashes: Hashes) -> Hashes:
    """Return the sorted set of some hashes. On millions, `np.unique` takes ten times as long."""
    ordered = np.sort(hashes)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def checksum(hashes: Hashes) -> int:
    """Return a checksum of a set, which is too short to tell anything of one member."""
    return int(distinct(hashes).sum() % 2**32)


def float_bits(values: Floats) -> Hashes:
    """Return the bits of each number, with one zero and one NaN."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    bits[np.isnan(values)] = BLANK
    return bits


def column_bits(column: pd.Series) -> Hashes:
    """Return 64 bits a cell, which depend on its value alone and not on how levels are coded."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = hash_texts(level_key(level) for level in column.cat.categories)
        return np.asarray(np.append(levels, BLANK)[column.cat.codes.to_numpy()])
    return float_bits(column.to_numpy())


def combine(one: Hashes, other: Hashes) -> Hashes:
    """Return a hash of two values a row."""
    return _mix(_mix(one) ^ other)


def hash_rows(features: pd.DataFrame) -> Hashes:
    """Return a hash of each row's named values, whatever the order of the columns."""
    hashes = np.zeros(len(features), dtype=np.uint64)
    for name, column in features.items():
        hashes += combine(hash_texts([fold(name)]), column_bits(column))
    return hashes


def _mix(bits: Hashes) -> Hashes:
    """The finaliser of SplitMix64: every input bit reaches every output bit."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits
