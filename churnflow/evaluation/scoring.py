"""How a task's predictions are measured. Nothing in this package needs to know more of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.metrics.weights import class_weights
from churnflow.stats.intervals import Estimate


@dataclass(frozen=True, eq=False)
class ScoredRows:
    y: Ints
    scores: Floats
    depth: float
    """The share to flag for lift and error: the churn rate of the unsampled training rows."""
    groups: Ints | None = None
    base_rate: float | None = None

    @classmethod
    def in_fold(cls, y: Ints, tested: Mask, scores: Floats, base_rate: float | None) -> Self:
        return cls(y[tested], scores, float(y[~tested].mean()), base_rate=base_rate)

    def take(self, rows: Mask) -> Self:
        """Their base rate is what the weights of all the rows make of them."""
        y, base_rate = self.y[rows], None
        if self.base_rate:
            base_rate = float(np.average(y, weights=class_weights(self.y, self.base_rate)[rows]))
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(y, self.scores[rows], self.depth, groups, base_rate)


@dataclass(frozen=True)
class Metric:
    key: str
    """Its name in JSON and in MLflow."""
    title: str
    value: Callable[[ScoredRows], float]
    estimate: Callable[[ScoredRows], Estimate] | None = None
    """Gives its interval on one test set. Without it, the paired test's influences do."""
    tested_as: str | None = None
    """Its name in `stats.paired`, if it has a paired test."""
    greater_is_better: bool = True
    digits: int = 3


class Scoring(ABC):
    key: str
    """Stored in models and in the cache, so it never changes."""
    metrics: ClassVar[tuple[Metric, ...]]
    """The first ranks candidates and gates models."""
    ranking_metric: ClassVar[str]
    """The key of the metric whose interval a leaderboard shows."""
    error_metric: ClassVar[str | None]
    """The key of the metric that counts correct rows, for McNemar's and the combined F test."""

    @abstractmethod
    def to_scores(self, probabilities: Floats) -> Floats:
        """The task's scores, from a classifier's probabilities by class."""

    @abstractmethod
    def to_probabilities(self, scores: Floats) -> Floats:
        """The inverse of `to_scores`."""

    def predicted(self, rows: ScoredRows) -> Array:
        """The class that each row is taken to be, in a task that has an `error_metric`."""
        raise NotImplementedError

    @abstractmethod
    def chance(self, rows: ScoredRows) -> float:
        """What guessing would reach in the first metric."""

    @abstractmethod
    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        """Figures that compare the probabilities with the outcomes."""

    @property
    def titles(self) -> dict[str, str]:
        return {metric.key: metric.title for metric in self.metrics}

    @property
    def tested_metrics(self) -> dict[str, str]:
        """The keys of the metrics that have a paired test, and their names in `stats.paired`."""
        return {metric.key: metric.tested_as for metric in self.metrics if metric.tested_as}

    def measure(self, rows: ScoredRows) -> dict[str, float]:
        return {metric.key: metric.value(rows) for metric in self.metrics}
