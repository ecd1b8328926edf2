"""What each of a customer's values adds to their prediction.

A column's contribution is the prediction less what it is with that one value averaged out, over
typical ones. It shows associations, not causes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.model.profile import ColumnProfile, typical_rows

TYPICAL_VALUES = 8
CELLS_A_BATCH = 500_000

SAMPLE_ROWS = 400
"""So many customers are enough to rank the columns."""


class Predict(Protocol):
    def __call__(self, X: pd.DataFrame, typical: pd.DataFrame | None = None, /) -> Floats:
        """Predictions, one column an outcome. `typical` is as in `predictions_of`."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """Some rows' predictions, and what each column adds to them."""

    predicted: Floats
    by_column: Floats
    """It has one entry for each column, in the shape of `predicted`."""


def to_likeliest(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile]
) -> Contributions:
    """The contributions to each row's highest prediction, which may be its only one."""
    predicted, by_column = [], []
    for batch in _batches(predict, X, profiles):
        rows, highest = np.arange(len(batch.predicted)), batch.predicted.argmax(axis=1)
        predicted.append(batch.predicted[rows, highest])
        by_column.append(batch.by_column[:, rows, highest])
    return Contributions(np.concatenate(predicted), np.concatenate(by_column, axis=1))


def to_all(predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile]) -> Floats:
    """The contributions to every prediction, as (columns, rows, outcomes)."""
    return np.concatenate([each.by_column for each in _batches(predict, X, profiles)], axis=1)


def mean_move(by_column: Floats) -> Floats:
    """How far each column moves a customer's predictions on average, from what `to_all` gives."""
    return np.asarray(np.abs(by_column).sum(axis=2).mean(axis=1))


def _batches(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile]
) -> Iterator[Contributions]:
    """Each row is predicted once for each column, so the rows come in batches to bound memory."""
    typical, predicted = typical_rows(profiles, TYPICAL_VALUES), predict(X)
    count = min(len(X), 1 + predicted.size * X.shape[1] // CELLS_A_BATCH)
    for rows in np.array_split(np.arange(len(X)), count):
        without = predict(X.take(rows), typical).reshape(X.shape[1], len(rows), -1)
        yield Contributions(predicted[rows], predicted[rows] - without)
