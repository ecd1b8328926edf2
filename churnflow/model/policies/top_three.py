"""What to offer next: each customer's three likeliest products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.model.policies.base import Policy
from churnflow.options.base import flag
from churnflow.options.money import MoneyOptions


@dataclass(frozen=True)
class TopThree(Policy):
    classes: Sequence[str]

    order = ("probability",)

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        probabilities = predictions.drop(columns="prediction")
        order = np.argsort(-probabilities.to_numpy(), 1, kind="stable")[:, :3]
        is_owned = np.take_along_axis(probabilities.to_numpy(), order, 1) == 0
        likeliest = np.where(is_owned, "", np.array(self.classes)[order])
        offers = pd.DataFrame(likeliest, columns=["prediction", "second", "third"])
        return offers.assign(probability=probabilities.max(axis=1), rank=0).join(probabilities)

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        if costs := [name for name in MoneyOptions.model_fields if given.get(name) is not None]:
            raise InputError(
                f"{flag(costs[0])} prices a call, and this model predicts a next product."
            )
        return self

    def to_state(self) -> None:
        return None
