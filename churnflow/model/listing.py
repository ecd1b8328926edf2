"""The list that `score` writes: each customer once, and the most worthwhile first."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Mask
from churnflow.model.deployable import Model
from churnflow.policy.targeting import CallPolicy

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""

MODEL, SCORED_ON, CALL = "model", "scored_on", "call"


def list_rows(model: Model, scores: Floats, values: Mapping[str, Floats]) -> pd.DataFrame:
    """What the list says of each row, before it is ranked."""
    table = model.tabulate(scores)
    if model.policy:
        return table.assign(expected_profit=model.policy.expected_profit(scores, values))
    order = np.argsort(-scores, axis=1, kind="stable")
    for place, name in enumerate(["second", "third"], start=1):
        table.insert(place, name, np.array(model.schema.classes)[order[:, place]])
    table.insert(3, "probability", scores.max(axis=1))
    table.insert(4, "rank", 0)
    return table


def ranked(
    table: pd.DataFrame, keys: Array | None, periods: Floats | None, policy: CallPolicy | None
) -> pd.DataFrame:
    """In order of worth, with ranks and calls. The index keeps each row's place in the file.

    Of a panel only the latest period counts, since the others' customers have left or are in it
    too. Of a customer's rows, the one that is worth most does.
    """
    worth = ["expected_profit", "probability"] if policy else ["probability"]
    if periods is not None:
        table = table[~(periods < pd.Series(periods).max())]
    table = table.sort_values(worth, ascending=False, kind="stable")
    if keys is not None:
        latest = None if periods is None else periods[table.index]
        table = table[_once(keys[table.index], latest)]
    table = table.assign(rank=np.arange(1, len(table) + 1))
    if policy:
        table[CALL] = policy.calls(table["expected_profit"].to_numpy())
    return table


def _once(keys: Array, periods: Floats | None) -> Mask:
    """Each key's first row of its latest period. Rows with a blank key are all kept."""
    order = np.arange(len(keys)) if periods is None else np.argsort(-periods, kind="stable")
    repeated = np.empty(len(keys), bool)
    repeated[order] = pd.Index(keys[order]).duplicated()
    return np.asarray(~repeated | (keys == ""))
