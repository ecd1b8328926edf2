"""What is left of a model's AUC when some columns are shuffled."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.inspection.contributions import SAMPLE_ROWS, Predict, mean_move, to_all
from churnflow.metrics.multiclass import mean_auc
from churnflow.model.profile import ColumnProfile

ROWS_A_CLASS = 2000


class Reliance:
    """Measures how much a model relies on columns, on rows that it was not trained on."""

    def __init__(self, predict: Predict, X: pd.DataFrame, y: Ints, seed: int) -> None:
        random = np.random.default_rng(seed)
        # An AUC does not depend on the classes' shares, so each class is sampled apart.
        order = random.permutation(len(y))
        rows = order[pd.Series(y[order]).groupby(y[order]).cumcount() < ROWS_A_CLASS]
        # A small class is repeated, so that the luck of one shuffle does not decide.
        repeats = np.maximum(1, ROWS_A_CLASS // np.bincount(y)[y[rows]])
        self.predict, self.seed = predict, seed
        self.X, self.y = X.take(rows.repeat(repeats)), y[rows.repeat(repeats)]
        self._donors = X.take(random.integers(len(X), size=len(self.y)))

    @cached_property
    def auc(self) -> float:
        return self.auc_without([])

    def auc_without(self, columns: Iterable[str]) -> float:
        """The AUC once each row has these columns from one other row, drawn at random."""
        shuffled = self.X.copy(deep=False)
        for name in columns:
            shuffled[name] = self._donors[name].array
        return mean_auc(self.y, self.predict(shuffled))

    def lead_without(self, columns: Iterable[str]) -> float:
        """The share of the model's lead over guessing that is left."""
        return (self.auc_without(columns) - 0.5) / max(self.auc - 0.5, 1e-9)

    @cached_property
    def moves(self) -> pd.Series:
        """How far each column moves the predictions, largest first."""
        profiles = [ColumnProfile.of(cells) for _, cells in self._donors.items()]
        rows = np.random.default_rng(self.seed).permutation(len(self.X))[:SAMPLE_ROWS]
        moves = mean_move(to_all(self.predict, self.X.take(rows), profiles))
        return pd.Series(moves, self.X.columns).sort_values(ascending=False, kind="stable")
