"""How well a score puts churners first.

Rows with equal scores form one step of the ranking. A cut inside a step takes the same fraction of
each of its rows, so the order of the rows never matters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.metrics.checks import as_churners, as_finite, as_share

CURVE_POINTS = 200


class Ranking:
    """The rows from the highest score to the lowest. A cut is a place between two steps."""

    def __init__(self, score: ArrayLike, rows: int) -> None:
        scores = as_finite(score, "score", rows)
        self.order: Ints = np.argsort(-scores)
        ranked = scores[self.order]
        self.cuts: Ints = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1], True])
        """The number of rows above each cut, from none to all."""

    def totals(self, values: Array) -> Array:
        """The sum of `values` over the rows above each cut."""
        running: Array = np.cumulative_sum(values[self.order], include_initial=True)
        return running[self.cuts]

    def rates(self, churned: Mask) -> tuple[Floats, Floats]:
        """The ROC curve: the shares of all stayers, and of all churners, above each cut."""
        churners = self.totals(churned)
        stayers = self.cuts - churners
        return stayers / stayers[-1], churners / churners[-1]

    def steps(self) -> Ints:
        """The number of each row's step, in the rows' own order."""
        steps = np.empty_like(self.order)
        steps[self.order] = np.arange(len(self.cuts) - 1).repeat(np.diff(self.cuts))
        return steps


@dataclass(frozen=True)
class Curves:
    """The gains, ROC, lift and precision-recall curves, as functions of the share flagged."""

    depth: Floats
    gain: Floats
    """The share of all churners that is flagged: the true positive rate, or recall."""
    false_positive_rate: Floats
    lift: Floats
    precision: Floats


def auc(y: ArrayLike, score: ArrayLike) -> float:
    """The area under the ROC curve: the probability that a churner scores above a stayer.

    A tie counts half.

    >>> auc([1, 0, 1, 0], [0.9, 0.5, 0.5, 0.1])
    0.875

    Parameters
    ----------
    y : who churned, as 0/1, -1/1 or booleans.
    score : one number a row, which is higher where churn is likelier.
    """
    churned = as_churners(y)
    ranking = Ranking(score, len(churned))
    churners = ranking.totals(churned)
    stayers = ranking.cuts - churners
    # The trapezoid rule, in whole numbers so that perfect and useless scores come out exact.
    twice_the_wins = np.diff(stayers) @ (churners[1:] + churners[:-1])
    return float(twice_the_wins / (2 * churners[-1] * stayers[-1]))


def placements(y: ArrayLike, score: ArrayLike) -> Floats:
    """For each row, the share of the other class that it is rightly ranked against (DeLong).

    The mean within either class is the AUC.
    """
    churned = as_churners(y)
    ranking = Ranking(score, len(churned))
    # Halfway between the cuts above and below a step, a tie counts half.
    stayers_above, churners_above = ((rate[1:] + rate[:-1]) / 2 for rate in ranking.rates(churned))
    steps = ranking.steps()
    return np.where(churned, 1 - stayers_above[steps], churners_above[steps])


def gain(y: ArrayLike, score: ArrayLike, depth: float, *, base_rate: float | None = None) -> float:
    """The share of all churners who are in the top `depth` share of customers.

    `base_rate` is the real churn rate of an over-sampled data set. `depth` is then a share of the
    real population.
    """
    depths = np.array([as_share(depth, "depth", zero=True, one=True)])
    return float(_gains(as_churners(y), score, depths, base_rate)[0])


def lift(y: ArrayLike, score: ArrayLike, depth: float, *, base_rate: float | None = None) -> float:
    """The churn rate in the top `depth` share of customers, over the churn rate of all.

    >>> lift([1, 0, 0, 0], [0.9, 0.8, 0.2, 0.1], depth=0.5)
    2.0
    >>> lift([1, 0, 0, 0], [0.3, 0.3, 0.3, 0.3], depth=0.5)
    1.0

    Parameters
    ----------
    y, score : as in `auc`.
    depth : the share of customers to call. 0.1 gives the top-decile lift.
    base_rate : the real churn rate, if the rows over-sample churners. `depth` is then a share of
        the real population.
    """
    depth = as_share(depth, "depth", one=True)
    return gain(y, score, depth, base_rate=base_rate) / depth


def error_rate(y: ArrayLike, score: ArrayLike, depth: float) -> float:
    """The share of rows that are misclassified if the top `depth` share are called churners.

    Where `depth` is the churn rate r, that is 2 r (1 - r lift).

    >>> error_rate([1, 0, 0, 0], [0.9, 0.8, 0.2, 0.1], depth=0.5)
    0.25

    Parameters
    ----------
    y, score : as in `auc`.
    depth : the share of rows to call churners. Rows that tie at that cut count fractionally.
    """
    churned = as_churners(y)
    flags = flagged(as_finite(score, "score", len(churned)), depth)
    return float(np.abs(flags - churned).mean())


def flagged(score: ArrayLike, depth: float) -> Floats:
    """How much of each row is in the top `depth` share: 1, 0, or at the cut a fraction.

    >>> flagged([0.9, 0.5, 0.5, 0.1], depth=0.5).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    scores = as_finite(score, "score", None)
    # Rounding keeps 0.07 * 100 = 7.000000000000001 from reaching into an eighth row.
    places = round(as_share(depth, "depth", zero=True, one=True) * len(scores), 9)
    last = min(int(places), len(scores) - 1)
    threshold = -np.partition(-scores, last)[last]
    above, tied = scores > threshold, scores == threshold
    return np.where(tied, float((places - above.sum()) / tied.sum()), above)


def curves(y: ArrayLike, score: ArrayLike, *, base_rate: float | None = None) -> Curves:
    """The curves at evenly spaced depths up to 1."""
    churned = as_churners(y)
    depths = np.arange(1, CURVE_POINTS + 1) / CURVE_POINTS
    gains = _gains(churned, score, depths, base_rate)
    rate = _churn_rate(churned, base_rate)
    return Curves(
        depth=depths,
        gain=gains,
        false_positive_rate=np.clip((depths - rate * gains) / (1 - rate), 0, 1),
        lift=gains / depths,
        precision=np.minimum(rate * gains / depths, 1),
    )


def _gains(churned: Mask, score: ArrayLike, depths: Floats, base_rate: float | None) -> Floats:
    """The share of all churners who are within each of these `depths`."""
    rate = _churn_rate(churned, base_rate)
    stayers, churners = Ranking(score, len(churned)).rates(churned)
    # A cut's depth is what it would be in a population that churns at `rate`.
    return np.interp(depths, rate * churners + (1 - rate) * stayers, churners)


def _churn_rate(churned: Mask, base_rate: float | None) -> float:
    return float(churned.mean()) if base_rate is None else as_share(base_rate, "base_rate")


def implied_auc(scores: Floats, weights: Floats | None = None) -> float:
    """The mean AUC of the columns of `scores`, if each row were of a class by its probability."""
    weights = np.ones(len(scores)) if weights is None else weights
    aucs = []
    for risk in np.atleast_2d(scores.T):
        ranking = Ranking(risk, len(risk))
        churners, stayers = (ranking.totals(weights * part) for part in (risk, 1 - risk))
        if churners[-1] and stayers[-1]:
            aucs.append(np.trapezoid(churners / churners[-1], stayers / stayers[-1]))
    return float(np.mean(aucs)) if aucs else 0.5
