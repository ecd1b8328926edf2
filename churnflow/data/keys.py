"""Who each row is about, so that a customer's rows stay on one side of every split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from churnflow.arrays import Hashes, Ints
from churnflow.data.hashing import hash_rows, hash_texts
from churnflow.io.table import RawTable
from churnflow.schema.columns import id_keys
from churnflow.schema.rounding import id_column


@dataclass(frozen=True)
class RowKeys:
    """One entry a row in each array. See `Dataset` for their meanings."""

    ids: Hashes | None
    groups: Ints | None
    hashes: Hashes | None


def identify(raw: RawTable, id: str | None, group: str | None, X: pd.DataFrame) -> RowKeys:
    """Hash the ids and groups, and join the rows that must stay on one side of a split."""
    ids = None if id is None else _hashed(raw, id, X, None)
    repeated = None if ids is None or pd.Index(ids).is_unique else pd.factorize(ids)[0]
    if group is None:
        return RowKeys(ids, repeated, ids)
    hashes = _hashed(raw, group, X, ids)
    groups = pd.factorize(hashes)[0]
    if repeated is not None:
        groups = _linked(groups, repeated)
        hashes = pd.Series(hashes).groupby(groups).transform("min").to_numpy()
    return RowKeys(ids, groups, hashes)


def _hashed(raw: RawTable, name: str, X: pd.DataFrame, fallback: Hashes | None) -> Hashes:
    """Rows with a blank key are not one customer: each goes by `fallback`, or by its features."""
    cells = id_column(raw, name)
    keys = id_keys(cells.written.to_pylist())
    hashes, blank = hash_texts(keys)[cells.codes], (keys == "")[cells.codes]
    if blank.any():
        hashes[blank] = hash_rows(X[blank]) if fallback is None else fallback[blank]
    return hashes


def _linked(groups: Ints, ids: Ints) -> Ints:
    """Groups that share a customer become one."""
    first_id = int(groups.max()) + 1
    nodes = first_id + int(ids.max()) + 1
    links = coo_array((np.ones(len(ids), dtype=bool), (groups, first_id + ids)), (nodes, nodes))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][groups])[0])
