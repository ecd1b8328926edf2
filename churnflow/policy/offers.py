"""What to offer next: each customer's three likeliest products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.options.base import flag
from churnflow.options.money import MoneyOptions
from churnflow.policy.base import Policy


@dataclass(frozen=True)
class TopThree(Policy):
    classes: Sequence[str]

    order = ("probability",)

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        probabilities = predictions.drop(columns="prediction")
        likeliest = np.array(self.classes)[np.argsort(-probabilities.to_numpy(), 1, kind="stable")]
        offers = pd.DataFrame(likeliest[:, :3], columns=["prediction", "second", "third"])
        return offers.assign(probability=probabilities.max(axis=1), rank=0).join(probabilities)

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        if costs := [name for name in MoneyOptions.model_fields if given.get(name) is not None]:
            raise InputError(
                f"{flag(costs[0])} prices a call, and this model predicts a next product."
            )
        return self

    def to_state(self) -> None:
        return None
