"""A log's customers have churned once they have bought nothing for a horizon.

Today's snapshot has no label, so it may have been taken with another horizon than the model's. It
then has customers who have lapsed, or lacks the riskiest of those who have not.
"""

from dataclasses import dataclass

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
"""Of the horizon. A table whose longest recency is below this has been cut short."""


@dataclass(eq=False)
class Lapsing:
    """Looks at a table chunk by chunk."""

    model: Model
    _longest: float = 0.0
    _is_defined_otherwise: bool = False

    @property
    def days(self) -> float | None:
        """None unless the model learned only from a log's customers who had not lapsed."""
        label = self.model.schema.label
        edges = next((each.edges for each in self.model.profiles if each.name == RECENCY), None)
        if edges is None or not (label.definition and label.as_option):
            return None
        days = label.as_option.days + label.as_option.months * LONGEST_MONTH
        return days if edges[-1] <= days + LONGEST_MONTH - SHORTEST_MONTH else None

    def among(self, raw: RawTable, X: pd.DataFrame) -> Mask | None:
        """Who has lapsed, if the model can say."""
        if self.days is None:
            return None
        self._longest = max(self._longest, X[RECENCY].max())
        if raw.find(LABEL_DEFINITION):
            stated = RawColumn(raw, LABEL_DEFINITION).texts.to_pylist()
            self._is_defined_otherwise |= self.model.schema.label.definition not in stated
        return np.asarray(X[RECENCY] > self.days)

    def check(self, name: str) -> None:
        if self.days and self._is_defined_otherwise and self._longest < LEAST_REACH * self.days:
            raise InputError(
                f"{name} has nobody who last bought over {self._longest:.0f} days ago, so it lacks"
                " the riskiest customers. Take the snapshot with the model's --horizon"
                f" '{self.model.schema.label.as_option}'."
            )
