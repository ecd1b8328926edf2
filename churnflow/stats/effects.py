"""The effect of a randomised offer: on a rate, on each row, and how large a test it needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri  # the normal CDF and its inverse

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite, as_outcomes, as_share, check_shape


@dataclass(frozen=True)
class RateDifference:
    """A difference of two rates, the limits of its interval, and the p-value of its being zero."""

    difference: float
    low: float
    high: float
    pvalue: float


def rate_difference(
    events_treated: float,
    n_treated: float,
    events_control: float,
    n_control: float,
    level: float = 0.95,
) -> RateDifference:
    """The treated rate less the controls', with Newcombe's interval and a two-sided score test.

    >>> found = rate_difference(213, 2000, 257, 2000)
    >>> [round(each, 3) for each in (found.difference, found.low, found.high, found.pvalue)]
    [-0.022, -0.042, -0.002, 0.031]

    Parameters
    ----------
    events_treated, n_treated : how many of the treated had the outcome, and how many they are.
    events_control, n_control : the same for the control group.
    level : the interval's confidence level.
    """
    counts = as_finite([events_treated, n_treated, events_control, n_control], "A count", 4)
    events, sizes = counts[::2], counts[1::2]
    if (sizes <= 0).any() or (events < 0).any() or (events > sizes).any():
        raise InputError(
            f"There are {events_treated} events among {n_treated} treated, and {events_control}"
            f" among {n_control} controls. Each arm needs rows, and from none to all as events."
        )
    treated, control = (wilson(*arm, level) for arm in zip(events / sizes, sizes, strict=True))
    difference, low, high = sum_of(treated, -control)
    pooled = events.sum() / sizes.sum()
    error = math.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    pvalue = float(2 * ndtr(-abs(difference) / error)) if error else 1.0
    return RateDifference(difference, low, high, pvalue)


def wilson(rate: float, rows: float, level: float = 0.95) -> Floats:
    """The rate, and the two limits of Wilson's score interval, as an array of three."""
    shrinkage = ndtri((1 + as_share(level, "level")) / 2) ** 2 / rows
    margin = math.sqrt(shrinkage * (rate * (1 - rate) + shrinkage / 4))
    limits = (rate + shrinkage / 2 + np.array([-margin, margin])) / (1 + shrinkage)
    return np.array([rate, *limits.clip(0, 1)])


def sum_of(*figures: Floats) -> tuple[float, float, float]:
    """The sum of independent figures with its low and high limit, by Newcombe's method.

    Each figure is a value and then its two limits, in either order. The distances to the limits add
    up in squares, as standard errors do, but on each side apart, which keeps their skew.
    """
    values = np.array(figures)
    down, up = values[:, 0] - values.min(axis=1), values.max(axis=1) - values[:, 0]
    total = float(values[:, 0].sum())
    return total, total - math.hypot(*down), total + math.hypot(*up)


def aipw_scores(
    y: ArrayLike, treated: ArrayLike, mu0: ArrayLike, mu1: ArrayLike, propensity: ArrayLike
) -> Floats:
    """An unbiased estimate of each row's effect on `y`, by augmented inverse probability weighting.

    With the true `propensity` it is unbiased however poor `mu0` and `mu1` are: good ones only make
    it less noisy (Robins, Rotnitzky and Zhao, 1994).

    >>> aipw_scores([1, 0], [1, 0], mu0=0.25, mu1=0.5, propensity=0.5).tolist()
    [1.25, 0.75]

    Parameters
    ----------
    y : each row's outcome.
    treated : whether each row got the offer.
    mu0, mu1 : predictions of `y` without and with the offer, learned from other rows: one figure,
        or one a row.
    propensity : the chance of getting the offer: one figure, or one a row.
    """
    outcome = as_finite(y, "y", None)
    offered = as_outcomes(treated, "treated")
    check_shape(offered, "treated", len(outcome))
    without, with_offer, chance = (
        as_finite(values, name, len(outcome)) if np.ndim(values) else as_finite(values, name)
        for name, values in (("mu0", mu0), ("mu1", mu1), ("propensity", propensity))
    )
    if not ((chance > 0) & (chance < 1)).all():
        raise InputError("propensity must be above 0 and below 1: each row needs both chances.")
    # The predicted effect is corrected by the row's residual, over the chance of its own arm.
    misses = np.where(offered, (outcome - with_offer) / chance, (without - outcome) / (1 - chance))
    return np.asarray(with_offer - without + misses)


def power(
    rate: float, change: float, treated: float, controls: float, alpha: float = 0.05
) -> float:
    """The chance that `rate_difference` shows this change of the controls' rate, with its sign."""
    moved = rate + change
    pooled = (moved * treated + rate * controls) / (treated + controls)
    # The test's threshold comes from the pooled rate, but the estimate varies by the true rates.
    under_null = math.sqrt(pooled * (1 - pooled) * (1 / treated + 1 / controls))
    error = math.sqrt(moved * (1 - moved) / treated + rate * (1 - rate) / controls)
    return float(ndtr((abs(change) - ndtri(1 - alpha / 2) * under_null) / max(error, 1e-12)))
