"""The list that `score` writes: each customer once, and the most worthwhile first."""

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Mask
from churnflow.policy.base import Policy

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""

MODEL, SCORED_ON = "model", "scored_on"


def in_order(
    table: pd.DataFrame, keys: Array | None, periods: Floats | None, policy: Policy
) -> pd.DataFrame:
    """In order of worth. The index keeps each row's place in the file.

    Of a panel only the latest period counts, since the others' customers have left or are in it
    too. Of a customer's rows, the one that is worth most does.
    """
    if periods is not None:
        table = table[~(periods < pd.Series(periods).max())]
    table = table.sort_values(list(policy.order), ascending=False, kind="stable")
    if keys is not None:
        latest = None if periods is None else periods[table.index]
        table = table[_once(keys[table.index], latest)]
    return table


def _once(keys: Array, periods: Floats | None) -> Mask:
    """Each key's first row of its latest period. Rows with a blank key are all kept."""
    order = np.arange(len(keys)) if periods is None else np.argsort(-periods, kind="stable")
    repeated = np.empty(len(keys), bool)
    repeated[order] = pd.Index(keys[order]).duplicated()
    return np.asarray(~repeated | (keys == ""))
