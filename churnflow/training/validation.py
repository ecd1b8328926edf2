"""One table's folds, and the figure that is to be maximised on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.evaluation.candidates import Predictions
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import Fold, Folds
from churnflow.evaluation.runner import Runner
from churnflow.evaluation.scoring import ScoredRows
from churnflow.tasks.base import Objective


class CrossValidation:
    def __init__(
        self, runner: Runner, folds: Folds, objective: Objective, base_rate: float | None = None
    ) -> None:
        self.runner, self.objective, self.base_rate = runner, objective, base_rate
        self.design, self.folds = folds, list(folds)

    def values(self, predictions: Predictions) -> Floats:
        """The objective on each fold that was fitted."""
        tested = zip(predictions.folds, predictions.results, strict=False)
        return np.array([self.objective.value(fold.tested, each.scores) for fold, each in tested])

    def values_of(self, scores: Floats, folds: Sequence[Fold]) -> Floats:
        """The objective on each of these folds, given a score for every row of the table."""
        return np.array([self.objective.value(fold.tested, scores[fold.tested]) for fold in folds])

    def metrics(self, predictions: Predictions) -> pd.DataFrame:
        """The task's metrics, with a row for each fold that was fitted."""
        scoring, target = self.runner.scoring, self.runner.dataset.target
        return pd.DataFrame(
            scoring.measure(ScoredRows.in_fold(target, fold.tested, result.scores, self.base_rate))
            for fold, result in zip(predictions.folds, predictions.results, strict=False)
        )

    def compare(self, predictions: Sequence[Predictions]) -> Comparison:
        scoring, dataset = self.runner.scoring, self.runner.dataset
        return Comparison(scoring, dataset, self.design, predictions, self.base_rate)
