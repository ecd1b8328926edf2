"""A log's customers have churned once they have bought nothing for a horizon.

Today's snapshot has no label, so it may have been taken with another horizon than the model's. It
then has customers who have lapsed, or lacks the riskiest of those who have not.
"""

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.schema.label import LABEL_DEFINITION, LONGEST_MONTH, SHORTEST_MONTH

RECENCY = "duration_since_last"

LEAST_REACH = 0.8
"""A table whose longest recency is below this share of the horizon has been cut short."""


class Lapsing:
    """Give `among` each chunk of a table, and then call `check`."""

    def __init__(self, model: Model) -> None:
        self.label, self.days = model.schema.label, _days_to_lapse(model)
        # Threads only ever append to these, so that none undoes another's work.
        self._longest = [0.0]
        self._is_defined_alike: list[bool] = []

    def among(self, raw: RawTable, X: pd.DataFrame) -> Mask:
        """Mark those who have lapsed. Nobody has, if that is not the model's kind of churn."""
        if self.days is None:
            return np.zeros(len(X), bool)
        self._longest.append(X[RECENCY].max())
        if raw.find(LABEL_DEFINITION):
            stated = RawColumn(raw, LABEL_DEFINITION).texts.to_pylist()
            self._is_defined_alike.append(self.label.definition in stated)
        return np.asarray(X[RECENCY] > self.days)

    def check(self, name: str) -> None:
        """Stop if the table was taken with a shorter horizon than the model's."""
        longest = max(self._longest)
        if self.days and not all(self._is_defined_alike) and longest < LEAST_REACH * self.days:
            raise InputError(
                f"{name} has nobody who last bought over {longest:.0f} days ago, so it lacks the"
                " riskiest customers. Take the snapshot with the model's --horizon"
                f" '{self.label.as_option}'."
            )


def _days_to_lapse(model: Model) -> float | None:
    """Return the horizon, if the model learned only from a log's customers who had not lapsed."""
    horizon = model.schema.label.as_option
    edges = next((each.edges for each in model.profiles if each.name == RECENCY), None)
    if edges is None or not (model.schema.label.definition and horizon):
        return None
    days = horizon.days + horizon.months * LONGEST_MONTH
    return days if edges[-1] <= days + LONGEST_MONTH - SHORTEST_MONTH else None
