"""What a model promised for some particular customers, and whether their outcomes bear it out.

The test AUC was measured on the whole population. The top of a list, or those left uncalled, are
more alike and harder to rank, and their own probabilities say by how much.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import binom, norm

from churnflow.arrays import Floats
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.weights import class_weights

ALPHA = 0.025
"""For the one-sided test of AUC, and for each side of the test of the churn rate."""

LEAST_FALL = 0.01

LEAST_RATE_GAP = 0.1
"""The predicted and the real churn rate must be this share of the real one apart."""

QUANTILES = (np.arange(200) + 0.5) / 200

LEAST_EDGE = 0.02
"""An AUC's distance from chance is divided by, so it is taken to be at least this."""


def promise_of(tested: HoldoutEvaluation) -> dict[str, float]:
    """What a model stores of its test."""
    weights = class_weights(tested.y, tested.base_rate) if tested.base_rate else None
    promise = tested.figures | {"implied_auc": implied_auc(tested.scores, weights)}
    return promise | ({"churners": float(tested.y.sum())} if tested.scores.ndim == 1 else {})


def implied_auc(scores: Floats, weights: Floats | None = None) -> float:
    """The AUC to expect if the probabilities are right: each row is part churner, part stayer."""
    weights = np.ones(len(scores)) if weights is None else weights
    aucs = []
    for risk in scores.T if scores.ndim > 1 else [scores]:
        ranking = Ranking(risk, len(risk))
        churners, stayers = (ranking.totals(weights * part) for part in (risk, 1 - risk))
        if churners[-1] and stayers[-1]:
            aucs.append(np.trapezoid(churners / churners[-1], stayers / stayers[-1]))
    return float(np.mean(aucs)) if aucs else 0.5


@dataclass(frozen=True, eq=False)
class PromiseCheck:
    """Both tests count the error of the promise, which a holdout of limited size measured."""

    promise: Mapping[str, float]
    tested: HoldoutEvaluation

    def spread_of(self, scores: Floats) -> float:
        """How far apart some customers' risks lie, as a share of the holdout's. At most 1."""
        tested = self.promise.get("implied_auc", self.promise["auc"])
        return min((implied_auc(scores) - 0.5) / max(tested - 0.5, LEAST_EDGE), 1)

    @cached_property
    def spread(self) -> float:
        return self.spread_of(self.tested.scores)

    @property
    def auc(self) -> float:
        """The test AUC, lowered if these customers are more alike than the holdout's."""
        return 0.5 + (self.promise["auc"] - 0.5) * self.spread

    def like_the_holdout(self, scores: Floats) -> bool:
        """Formats 1 and 2 stored no implied AUC, and their test AUC is a noisier stand-in."""
        errors = 1 if "implied_auc" in self.promise else 2
        fall = (self.promise["auc"] - 0.5) * (1 - self.spread_of(scores))
        return fall <= LEAST_FALL + errors * self.promise["auc_se"]

    @property
    def auc_error(self) -> float:
        """The promise's error is read off its interval, which allows for a lucky small holdout."""
        of_promise = (self.promise["auc"] - self.promise["auc_low"]) / norm.isf(0.025)
        of_promise *= self.spread
        return float(np.hypot(self.tested.influences["auc"].standard_error, of_promise))

    @cached_property
    def pvalue(self) -> float:
        """One-sided: small if the AUC has fallen."""
        fall = self.auc - self.tested.metrics["auc"]
        return float(norm.sf(fall / self.auc_error)) if self.auc_error else float(fall <= 0)

    @property
    def ranking_fell(self) -> bool:
        return self.pvalue < ALPHA and self.auc - self.tested.metrics["auc"] > LEAST_FALL

    @property
    def could_see_a_fall(self) -> bool:
        """Whether losing half of the lead over guessing would be significant."""
        return bool(norm.isf(ALPHA) * self.auc_error < (self.auc - 0.5) / 2)

    @cached_property
    def rate_shift(self) -> int:
        """1 if clearly more churned than predicted, -1 if clearly fewer, else 0."""
        y, scores = self.tested.y, self.tested.scores
        if scores.ndim > 1 or abs(y.mean() - scores.mean()) <= LEAST_RATE_GAP * y.mean():
            return 0
        rates = expit(logit(scores.mean()) + self._log_odds_error * norm.ppf(QUANTILES))
        rows = round(len(y) / self._design_effect)
        churners = round(y.mean() * rows)
        if binom.sf(churners - 1, rows, rates).mean() < ALPHA:
            return 1
        return -1 if binom.cdf(churners, rows, rates).mean() < ALPHA else 0

    @property
    def _log_odds_error(self) -> float:
        """Of the predicted rate: the calibration's level, and its slope away from the mean."""
        promise = self.promise
        churners = max(promise.get("churners", promise["rows"] * promise["churn_rate"]), 1)
        level = np.sqrt(1 / churners + 1 / max(promise["rows"] - churners, 1))
        slope = min(promise["auc_se"] / max(promise["auc"] - 0.5, LEAST_EDGE), 1)
        distance = logit(
            np.clip([self.tested.scores.mean(), promise["predicted_rate"]], 1e-6, 1 - 1e-6)
        )
        return float(np.hypot(level, slope * np.diff(distance)[0]))

    @property
    def _design_effect(self) -> float:
        """How many rows of a group tell as much as one independent row."""
        if self.tested.groups is None:
            return 1.0
        misses = self.tested.y - self.tested.scores
        misses = misses - misses.mean()
        by_group = np.bincount(pd.factorize(self.tested.groups)[0], misses)
        return max(1.0, float(np.square(by_group).sum() / np.square(misses).sum()))
