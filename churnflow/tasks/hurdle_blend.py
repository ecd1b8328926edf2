"""Fitting the blend of hurdle models on their out-of-fold scores."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from churnflow.arrays import Floats
from churnflow.learners.hurdle.gamma import gamma_loss
from churnflow.model.spend import HurdleBlend, margins
from churnflow.target import Target
from churnflow.tasks.base import FittedBlend

SHRINKAGE = 20.0
"""A penalty that keeps the weights near a plain average, since amounts are noisy."""

Loss = Callable[[Floats], tuple[Floats, Floats]]
"""From the blended margins to each row's loss, and its slope."""


def fit_hurdle_blend(scores: Sequence[Floats], target: Target) -> FittedBlend:
    """Return the blend that is likeliest for who spent nothing, and for what the others spent."""
    log_odds, log_spend = np.stack(list(map(margins, scores)), axis=-1)
    left, bought = target.values <= 0, target.values > 0
    weights, logs = target.weights, np.log(target.values[bought])

    def of_risk(blended: Floats) -> tuple[Floats, Floats]:
        return np.logaddexp(0, blended) - left * blended, expit(blended) - left

    def of_spend(blended: Floats) -> tuple[Floats, Floats]:
        return gamma_loss(logs - blended)

    risk = _stacked(log_odds, weights, of_risk)
    spend = _stacked(log_spend[bought], weights[bought], of_spend)
    blend = HurdleBlend(spend[1:], np.r_[spend[0], risk])
    return FittedBlend(np.arange(len(scores)), blend)


def _stacked(members: Floats, weights: Floats, loss: Loss) -> Floats:
    """Return an intercept, and a weight for each column of `members`. None is negative."""
    count, total = members.shape[1], weights.sum()
    centre = np.average(members, axis=0, weights=weights)
    # Centred members leave the intercept free of the weights, whatever the currency.
    design = np.column_stack([np.ones(len(members)), members - centre])
    average = np.r_[centre.mean(), np.full(count, 1 / count)]
    penalties = np.r_[0, np.full(count, SHRINKAGE)]

    def objective(point: Floats) -> tuple[float, Floats]:
        values, slopes = loss(design @ point)
        gap = point - average
        value = weights @ values + penalties @ gap**2 / 2
        return value / total, ((weights * slopes) @ design + penalties * gap) / total

    bounds = [(None, None)] + [(0, None)] * count
    found = minimize(objective, average, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-9).x
    return np.append(found[0] - centre @ found[1:], found[1:])
