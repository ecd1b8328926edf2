"""Who each row is about, so that a customer's rows stay on one side of every split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from churnflow.arrays import Hashes, Ints
from churnflow.data.hashing import hash_rows, hash_texts
from churnflow.io.table import RawTable
from churnflow.schema.ids import id_column, keys_of


@dataclass(frozen=True)
class RowKeys:
    """Each array has one entry a row, and is None where the table does not say."""

    ids: Hashes | None
    groups: Ints | None
    """Rows with one code must stay on one side of a split."""
    hashes: Hashes | None
    """A hash of the group, else of the id. Unlike a code, it is the same in every file."""


def identify(raw: RawTable, id: str | None, group: str | None, X: pd.DataFrame) -> RowKeys:
    """Hash the ids and groups, and join the rows that must stay on one side of a split."""
    ids = None if id is None else _hashed(raw, id, X, None)
    repeated = None if ids is None or pd.Index(ids).is_unique else pd.factorize(ids)[0]
    if group is None:
        return RowKeys(ids, repeated, ids)
    hashes = _hashed(raw, group, X, ids)
    groups = pd.factorize(hashes)[0]
    if repeated is not None:
        # A customer who has moved makes one group of two households.
        first_id = groups.max() + 1
        groups = pd.factorize(components(groups, first_id + repeated)[groups])[0]
        hashes = pd.Series(hashes).groupby(groups).transform("min").to_numpy()
    return RowKeys(ids, groups, hashes)


def _hashed(raw: RawTable, name: str, X: pd.DataFrame, fallback: Hashes | None) -> Hashes:
    """Rows with a blank key are not one customer: each goes by `fallback`, or by its features."""
    cells = id_column(raw, name)
    keys = keys_of(cells.written).to_numpy(zero_copy_only=False)
    hashes, blank = hash_texts(keys)[cells.codes], (keys == "")[cells.codes]
    if blank.any():
        hashes[blank] = hash_rows(X[blank]) if fallback is None else fallback[blank]
    return hashes


def components(one: Ints, other: Ints, nodes: int = 0) -> Ints:
    """Give each node, of at least `nodes`, a code that all share which some links connect.

    >>> components(np.array([0, 1]), np.array([1, 3])).tolist()
    [0, 0, 1, 0]
    """
    nodes = max(nodes, one.max(initial=0) + 1, other.max(initial=0) + 1)
    links = coo_array((np.ones(len(one), dtype=bool), (one, other)), (nodes, nodes))
    return np.asarray(connected_components(links, directed=False)[1])
