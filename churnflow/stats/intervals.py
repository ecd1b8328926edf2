"""An interval for a figure that is a mean over rows, or behaves as one, however skewed it is.

A figure that rests on a few churners is skewed, and a sample without extreme rows does not prove
that there are none. So each limit is found as if one more row had been seen, of the kind that would
move the figure furthest that way. For a share this is close to Clopper and Pearson's interval, and
for a sum of rare amounts to Fay and Feuer's.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit  # the inverse of Student's CDF

from churnflow.arrays import Array, Floats, Ints
from churnflow.metrics.weights import class_weights
from churnflow.stats.fold_design import read_units


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, with what its interval needs."""

    value: float
    deviations: Floats
    """Each row's part in the error of `value`."""
    steps: tuple[float, float]
    """How far one more row could move `value`, down and up."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The least and the most that the figure can be."""

    def interval(self, groups: Ints | None = None, level: float = 0.95) -> tuple[float, float]:
        """The low and the high limit. Rows of one of the `groups` may depend on each other."""
        rows = len(self.deviations)
        by_unit = np.bincount(read_units(groups, rows), self.deviations)
        # One more group counts for as many rows as act together, which is the design effect.
        of_rows, of_units = np.square(self.deviations).sum(), np.square(by_unit).sum()
        design_effect = max(1, of_units / of_rows if of_rows else rows / len(by_unit))
        critical = stdtrit(max(len(by_unit) - 1, 1), (1 + level) / 2)
        low, high = (
            self.value + step + _quantile(np.append(by_unit, step), side * critical)
            for side, step in zip((-1, 1), design_effect * np.array(self.steps), strict=True)
        )
        return max(float(low), self.bounds[0]), min(float(high), self.bounds[1])


def mean_of(
    values: Array, extremes: ArrayLike, y: Ints, base_rate: float | None = None
) -> Estimate:
    """The mean of `values`. `extremes` has two ends of their range for stayers, then for churners.

    `base_rate` weights the classes to a churn rate that is given, so that the number of churners
    among the rows adds nothing to the error.
    """
    weights = class_weights(y, base_rate) / len(y)
    mean = float(weights @ values)
    if base_rate is None:
        centres, class_weight = np.full(2, mean), weights[[0, 0]]
    else:
        sizes = np.bincount(y)
        centres, class_weight = np.bincount(y, values) / sizes, np.bincount(y, weights) / sizes
    steps = (np.asarray(extremes) - centres[:, None]) * class_weight[:, None]
    deviations = weights * (values - centres[y])
    return Estimate(mean, deviations, (min(steps.min(), 0), max(steps.max(), 0)))


def share_of(hits: Array, weights: Floats | None = None) -> Estimate:
    """The mean of values between 0 and 1.

    >>> [round(limit, 3) for limit in share_of(np.zeros(100)).interval()]
    [0.0, 0.037]
    """
    parts = np.full(len(hits), 1 / len(hits)) if weights is None else weights / weights.sum()
    share, most = float(np.average(hits, weights=weights)), parts.max()
    return Estimate(share, (hits - share) * parts, (-share * most, (1 - share) * most), (0.0, 1.0))


def _quantile(deviations: Floats, normal: float) -> float:
    """The error's quantile that matches a normal one, by Wilson and Hilferty's cube for a gamma.

    Variance and skew are those that a Bayesian bootstrap of the deviations would find.
    """
    error = math.sqrt(np.square(deviations).sum())
    if error == 0:
        return 0.0
    scaled = deviations / error
    skew = 2 * float(np.square(scaled) @ scaled)
    # This is (2 / skew) * ((1 + skew * root) ** 3 - 1), multiplied out so that skew may be 0.
    root = normal / 6 - skew / 36
    return error * 2 * root * (3 + 3 * skew * root + (skew * root) ** 2)
