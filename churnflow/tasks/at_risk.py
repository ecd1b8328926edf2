"""Any task's rows as a churn table, which is all that the profit of a list depends on."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.data.dataset import Dataset
from churnflow.lists.columns import PROBABILITY


class AtRisk(NamedTuple):
    rows: Dataset
    """Their target is 1 for those who left. A predicted value is among their extra columns."""
    risk: Floats
    """Each row's predicted chance of leaving."""

    @classmethod
    def of(cls, rows: Dataset, left: Mask, predictions: pd.DataFrame) -> Self:
        """Return the rows of which `left` marks the leavers, given the model's table for them."""
        target = replace(rows.target, values=left.astype(np.int64), observed=None)
        predicted = {name: column.to_numpy() for name, column in predictions.items()}
        as_churn = replace(rows, target=target, extra_columns=rows.extra_columns | predicted)
        return cls(as_churn, predicted[PROBABILITY])
