"""Fitting a multinomial logit to a design, by ridge-penalised maximum likelihood."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from churnflow.arrays import Floats, Ints
from churnflow.kernels import kernel
from churnflow.learners.linear.design import TILE, Design, tiled
from churnflow.learners.linear.lbfgs import Minimum, Preconditioner, minimise
from churnflow.learners.linear.products import with_absent_classes
from churnflow.learners.linear.tiles import ROWS, exponentiate, padded, project_tile, score_tile
from churnflow.learners.simd.elementary import log
from churnflow.learners.simd.vectors import load, store, total

EXACT = 1e-20
"""A tolerance, per unit of weight, that leaves coefficients right to about nine digits."""

MIN_RIDGE = 1e-8
"""Too small to move an estimate that exists; it picks one where columns are collinear."""


class Ridge:
    """The penalty on every term but the intercept, as scikit-learn's with C = 1 / strength.

    With more than two classes it falls on each coefficient's distance from its mean over the
    classes, so it does not matter which class comes first.
    """

    def __init__(self, strength: float, n_classes: int) -> None:
        # Over K classes, the squared distances from the mean add up to b'(I - 1 / K) b.
        contrasts = np.eye(1) if n_classes == 2 else np.eye(n_classes - 1) - 1 / n_classes
        self.matrix = max(strength, MIN_RIDGE) * contrasts

    def gradient(self, coefficients: Floats) -> Floats:
        """The penalty's gradient. The penalty is half its product with the coefficients."""
        gradient = coefficients @ self.matrix
        gradient[0] = 0
        return gradient


def fit_logit(
    design: Design,
    labels: Ints,
    weights: Floats,
    n_classes: int,
    *,
    ridge: float,
    tolerance: float,
    gram: Floats | None = None,
    start: Floats | None = None,
    precision: type = np.float64,
) -> Minimum:
    """Fit until a step would gain less than `tolerance` in log-likelihood.

    The point found is (terms, classes but the first). A given `gram` need only resemble the
    design's: it sets the speed, not the answer. A `start` needs every class to have weight.
    """
    totals = np.bincount(labels, weights, n_classes)
    # A bootstrap sample may lack a class, whose intercept would run off to minus infinity.
    present = totals > 0
    shares = totals[present] / totals.sum()
    if start is None:
        # The best model without features predicts the classes' shares.
        start = np.zeros((design.n_terms, len(shares) - 1))
        start[0] = np.log(shares[1:] / shares[0])
    if len(shares) == 1:
        return Minimum(with_absent_classes(start, present), 0.0, converged=True)

    gram = design.gram(weights) if gram is None else gram
    penalty = Ridge(ridge, len(shares))
    label_tiles = tiled(np.maximum(present.cumsum() - 1, 0)[labels], np.uint32)
    weight_tiles = tiled(weights, precision)

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        wide = padded(coefficients.astype(precision))
        gradient = np.zeros_like(wide)
        loss = _loss_and_gradient(design, label_tiles, weight_tiles, len(shares), wide, gradient)
        shrinkage = penalty.gradient(coefficients)
        loss += float(np.vdot(shrinkage, coefficients)) / 2
        return loss, gradient[:, : len(shares) - 1] + shrinkage

    found = minimise(objective, start, preconditioner(gram, shares, penalty), tolerance)
    return found._replace(point=with_absent_classes(found.point, present))


def preconditioner(gram: Floats, shares: Floats, penalty: Ridge) -> Preconditioner:
    """The inverse Hessian, were every row's probabilities the classes' `shares`.

    That Hessian is the Kronecker product of the Gram matrix and the class covariance, so its
    inverse is one small solve on each side. The ridge is folded in at its mean relative size.
    """
    covariance = np.diag(shares[1:]) - np.outer(shares[1:], shares[1:])
    class_side = np.linalg.inv(covariance)
    ridge = np.trace(penalty.matrix) / np.trace(covariance)
    # A slightly larger diagonal lets Cholesky succeed on collinear terms.
    diagonal = gram.diagonal() * (1 + 1e-9) + ridge
    diagonal[0] = gram[0, 0]
    ridged = gram.copy()
    np.fill_diagonal(ridged, diagonal)
    # With R the inverse of the Cholesky factor, the matrix's inverse is R R'.
    root = dtrtri(cholesky(ridged.T, overwrite_a=True, check_finite=False), overwrite_c=True)[0]
    return lambda gradient: root @ (root.T @ gradient) @ class_side


@kernel
def _loss_and_gradient(
    design: Design,
    labels: Ints,
    weights: Floats,
    n_classes: int,
    coefficients: Floats,
    gradient: Floats,
) -> float:
    """Return the negative log-likelihood, and add its gradient to `gradient`.

    A row's loss is log(sum of exp(scores)) less its own class's score. The gradient is each term
    times the residuals, which are the probabilities less 1 for the own class. It takes one pass
    over memory, since a tile's scores become its residuals while it is still in the cache.
    """
    scores = np.empty((n_classes, TILE), coefficients.dtype)
    maxima, totals = np.empty_like(scores[0]), np.empty_like(scores[0])
    own_scores = np.empty_like(scores[0])
    loss = 0.0
    for tile in range(len(labels)):
        score_tile(design, tile, coefficients, scores)
        for row in range(TILE):
            own_scores[row] = scores[labels[tile, row], row]
        exponentiate(scores, maxima, totals)
        for row in range(0, TILE, ROWS):
            weight, summed = load(weights, (tile, row), ROWS), load(totals, (row,), ROWS)
            # `totals` are relative to the row's top score, so the own score must be too.
            behind = load(maxima, (row,), ROWS) - load(own_scores, (row,), ROWS)
            loss += total(weight * (behind + log(summed)))
            for label in range(1, n_classes):
                store(scores, (label, row), load(scores, (label, row), ROWS) * (weight / summed))
        for row in range(TILE):
            scores[labels[tile, row], row] -= weights[tile, row]
        project_tile(design, tile, scores, gradient)
    return loss
