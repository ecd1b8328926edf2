"""What to propose next: each customer's three likeliest products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.model.policies.base import Policy

PLACES = ["prediction", "second", "third"]


@dataclass(frozen=True)
class TopThree(Policy):
    classes: Sequence[str]

    order = ("probability",)

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        probabilities = predictions.drop(columns="prediction")
        order = np.argsort(-probabilities.to_numpy(), 1, kind="stable")[:, :3]
        is_owned = np.take_along_axis(probabilities.to_numpy(), order, 1) == 0
        likeliest = np.where(is_owned, "", np.array(self.classes)[order])
        products = pd.DataFrame(
            likeliest, columns=PLACES[: order.shape[1]]
        )  # there may be only two
        return products.assign(probability=probabilities.max(axis=1), rank=0).join(probabilities)
