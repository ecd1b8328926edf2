"""A design times coefficients, and back. Per-row results are (classes, rows)."""

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.kernels import kernel
from churnflow.learners.linear.design import TILE, Design, untiled, write
from churnflow.learners.linear.tiles import exponentiate, padded, project_tile, score_tile
from churnflow.learners.simd.vectors import L2, prefetch

ABSENT_SCORE = -50.0
"""The score of a class without rows: a finite stand-in for the logarithm of zero."""


def class_scores(design: Design, coefficients: Floats) -> Floats:
    """Each class's sum of terms; the first class's is zero."""
    n_classes = coefficients.shape[1] + 1
    scores = np.empty((len(design.numbers), n_classes, TILE), coefficients.dtype)
    _score(design, padded(coefficients), scores)
    return scores.transpose(1, 0, 2).reshape(n_classes, -1)[:, : design.n_rows]


def scores_without(design: Design, typical: Design, coefficients: Floats, features: Ints) -> Floats:
    """The scores when a feature's terms take their typical mean: (classes, features, rows).

    `features` are sorted, and include all of the design's.
    """
    own, usual = (_feature_scores(each, coefficients, features) for each in (design, typical))
    total = own.sum(axis=1, keepdims=True)
    total[1:] += coefficients[0, :, None, None]
    return np.asarray(total - own + usual.mean(axis=2, keepdims=True))


def _feature_scores(design: Design, coefficients: Floats, features: Ints) -> Floats:
    """Each feature's part of the scores, as (classes, features, rows)."""
    scores = np.zeros((coefficients.shape[1] + 1, len(features), design.n_rows))
    numbers = untiled(design.numbers, design.number_slots)[:, : design.n_rows]
    codes = untiled(design.codes, design.code_slots)[:, : design.n_rows]
    for term, place in enumerate(features.searchsorted(design.number_features[1:]), start=1):
        scores[1:, place] += coefficients[term, :, None] * numbers[term]
    for slot, place in enumerate(features.searchsorted(design.code_features)):
        scores[1:, place] += coefficients[design.first_terms[slot] :].T[:, codes[slot]]
    return scores


def probabilities(design: Design, coefficients: Floats) -> Floats:
    """The softmax of the scores."""
    sums = np.zeros((coefficients.shape[1] + 1, design.n_rows))
    add_probabilities(design, coefficients, sums)
    return sums


def add_probabilities(design: Design, coefficients: Floats, sums: Floats) -> None:
    """Add the softmax of the scores to `sums`."""
    _add_probabilities(design, padded(coefficients), sums)


def project(design: Design, residuals: Floats) -> Floats:
    """Each term's product with the residuals of each class but the first."""
    n_classes = len(residuals)
    tiles = np.zeros((len(design.numbers), n_classes, TILE))
    for label in range(n_classes):
        write(tiles, label, residuals[label])
    products = padded(np.zeros((design.n_terms, n_classes - 1)))
    _project(design, tiles, products)
    return products[:, : n_classes - 1]


def with_absent_classes(coefficients: Floats, present: Mask) -> Floats:
    """Give the classes without rows their columns back, with probabilities near zero."""
    scores = np.zeros((len(coefficients), len(present)))
    scores[:, np.flatnonzero(present)[1:]] = coefficients
    scores[0, ~present] = ABSENT_SCORE
    # The first class is the reference again, even if it is the absent one.
    return scores[:, 1:] - scores[:, :1]


@kernel
def _score(design: Design, coefficients: Floats, scores: Floats) -> None:
    for tile in range(len(scores)):
        score_tile(design, tile, coefficients, scores[tile])


@kernel
def _project(design: Design, residuals: Floats, products: Floats) -> None:
    for tile in range(len(residuals)):
        project_tile(design, tile, residuals[tile], products)


@kernel
def _add_probabilities(design: Design, coefficients: Floats, sums: Floats) -> None:
    """Normalise in float64, which tells near-certain rows apart for much longer than float32."""
    powers = np.empty((len(sums), TILE), coefficients.dtype)
    maxima, totals = np.empty_like(powers[0]), np.empty_like(powers[0])
    exact_totals = np.empty(TILE)
    for tile in range(len(design.numbers)):
        score_tile(design, tile, coefficients, powers)
        for slot in design.number_slots:
            prefetch(design.numbers, (tile + 1, slot, 0), TILE, L2)
        exponentiate(powers, maxima, totals)
        exact_totals[:] = 0
        for label in range(len(sums)):
            for row in range(TILE):
                exact_totals[row] += powers[label, row]
        for label in range(len(sums)):
            target = sums[label, tile * TILE : (tile + 1) * TILE]
            for row in range(len(target)):
                target[row] += powers[label, row] / exact_totals[row]
