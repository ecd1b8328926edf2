"""A Gamma regression with a log link, on which no single customer can pull far."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import cholesky, solve_triangular

from churnflow.arrays import Floats
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.products import class_scores, project

MOST_RATIO = 30.0
"""An amount counts as at most so many times its prediction. That costs the mean of a log-normal
spend with a deviation of 1.5 under 3%, and a single slip or wholesaler cannot move everyone."""


class GammaLoss(NamedTuple):
    """Each row's loss, and its slope in the logarithm of the prediction."""

    values: Floats
    slopes: Floats


def gamma_loss(log_ratios: Floats) -> GammaLoss:
    """Return half the deviance, given log(amount / prediction). It is linear beyond MOST_RATIO."""
    within = np.minimum(log_ratios, np.log(MOST_RATIO))
    ratios = np.exp(within)
    return GammaLoss(ratios * (1 + log_ratios - within) - log_ratios - 1, 1 - ratios)


def fit_gamma(design: Design, amounts: Floats, ridge: float) -> Floats:
    """Return the coefficients of the logarithm of the mean, as (terms, 1)."""
    rows, logs = len(amounts), np.log(amounts)
    penalties = np.r_[0.0, np.full(design.n_terms - 1, ridge)]
    # With a log link, the expected curvature is the same at every point. In the coordinates of its
    # root the problem is nearly round, and takes few steps.
    root = cholesky(design.gram(np.ones(rows)) + np.diag(penalties), lower=True) / np.sqrt(rows)

    def coefficients(point: Floats) -> Floats:
        return np.asarray(solve_triangular(root, point, lower=True, trans="T"))

    def projected(residuals: Floats) -> Floats:
        return np.asarray(project(design, np.array([residuals, residuals]))[:, 0])

    def loss(point: Floats) -> tuple[float, Floats]:
        terms = coefficients(point)
        misses = gamma_loss(logs - class_scores(design, terms[:, None])[1])
        value = misses.values.sum() + penalties @ terms**2 / 2
        slopes = projected(misses.slopes) + penalties * terms
        return value / rows, solve_triangular(root, slopes, lower=True) / rows

    start = solve_triangular(root, projected(logs), lower=True) / rows  # least squares on the logs
    best = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-8)
    return coefficients(best.x)[:, None]
