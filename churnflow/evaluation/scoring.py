"""How a task's learners are fitted and measured. This package needs to know no more of a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.learners.folds import fit_in_groups
from churnflow.metrics.weights import class_weights
from churnflow.model.outputs import Output
from churnflow.report.content import Chart
from churnflow.stats.influence import Statistic
from churnflow.stats.intervals import Estimate
from churnflow.target import Target

TestSets = Mapping[str, Sequence[tuple[Ints, Floats]]]
"""By a model's name, its outcomes and scores in one or more test sets."""


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Outcomes beside a model's scores: what every metric is a function of."""

    target: Target
    scores: Floats
    depth: float
    """The share to flag for lift and error: the churn rate of the unsampled training rows."""
    groups: Ints | None = None
    base_rate: float | None = None

    @classmethod
    def in_fold(cls, target: Target, tested: Mask, scores: Floats, base_rate: float | None) -> Self:
        depth = float(target.values[~tested].mean())
        return cls(target.take(tested), scores, depth, base_rate=base_rate)

    @property
    def y(self) -> Array:
        """The target's values."""
        return self.target.values

    def take(self, rows: Mask) -> Self:
        """Some of the rows. Their base rate is what the weights of all the rows make of them."""
        target, base_rate = self.target.take(rows), None
        if self.base_rate:
            weights = class_weights(self.y, self.base_rate)[rows]
            base_rate = float(np.average(target.values, weights=weights))
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(target, self.scores[rows], self.depth, groups, base_rate)


@dataclass(frozen=True)
class Metric:
    key: str
    """Its name in JSON and in MLflow."""
    title: str
    value: Callable[[ScoredRows], float]
    estimate: Callable[[ScoredRows], Estimate] | None = None
    """Gives its interval on one test set. Without it, the `statistic` does."""
    statistic: Statistic | None = None
    """What its paired test needs, if it has one."""
    greater_is_better: bool = True
    digits: int = 3


class Scoring:
    output: Output
    metrics: ClassVar[tuple[Metric, ...]]
    """The first ranks candidates and gates models, so it needs a statistic."""
    headlines: ClassVar[Mapping[str, str]]
    """The keys of the metrics on a report's first screen, and their formats."""
    error_metric: ClassVar[str | None] = None
    """The key of the metric that counts correct rows, for McNemar's and the combined F test."""

    def fit(self, estimator: Any, X: Any, target: Target, groups: Ints | None) -> Any:
        """The estimator, fitted on one fold's training rows."""
        return fit_in_groups(estimator, X, target.values, groups)

    def predict(self, fitted: Any, X: Any) -> Floats:
        """The scores of one fold's test rows."""
        return self.output.to_scores(fitted.predictions(X))

    def predicted(self, rows: ScoredRows) -> Array:
        """The class that each row is taken to be, in a task that has an `error_metric`."""
        raise NotImplementedError

    def chance(self, rows: ScoredRows) -> float:
        """What guessing would reach in the first metric."""
        return self.statistics[self.metrics[0].key].chance

    def losses(self, rows: ScoredRows) -> Floats | None:
        """Each row's loss, if a model whose level is off can only be mended by a new one."""
        return None

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        """Figures that compare the level of the predictions with that of the outcomes."""
        return {}

    def segment_calibration(self, rows: ScoredRows, own: Mask) -> dict[str, float]:
        """The figures of `calibration`, for some of the rows."""
        return {}

    def curves(self, tests: TestSets, base_rate: float | None) -> list[Chart]:
        """Charts that set some models side by side."""
        return []

    @property
    def key(self) -> str:
        return self.output.key

    @property
    def ranking_metric(self) -> str:
        """The key of the metric whose interval a leaderboard shows."""
        return self.metrics[0].key

    @property
    def titles(self) -> dict[str, str]:
        return {metric.key: metric.title for metric in self.metrics}

    @property
    def statistics(self) -> dict[str, Statistic]:
        """Of the metrics that have a paired test, by their keys."""
        return {metric.key: metric.statistic for metric in self.metrics if metric.statistic}

    def measure(self, rows: ScoredRows) -> dict[str, float]:
        return {metric.key: metric.value(rows) for metric in self.metrics}
