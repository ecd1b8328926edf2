"""The tiled kernels against the same sums on a plain dense matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

from churnflow.learners.linear.design import Design, write
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.permutation import votes_lost
from churnflow.learners.linear.products import class_scores, probabilities, project

FEATURES = np.array([0, 1, 3, 4])

shapes = pytest.mark.parametrize(
    ("n_rows", "n_classes"), [(1, 2), (127, 3), (128, 5), (129, 8), (700, 9), (5000, 18)]
)


def design_and_matrix(n_rows, random):
    """Feature 0 has two numbers, 2 and 3 have one, 1 and 4 have levels; 2 is then left out."""
    numbers = random.normal(size=(4, n_rows)).astype(np.float32)
    codes = random.integers([[3], [7]], size=(2, n_rows))
    design = Design.blank(n_rows, [0, 0, 2, 3], [1, 4], [3, 7])
    for slot, column in enumerate(numbers, start=1):
        write(design.numbers, slot, column)
    for slot, column in enumerate(codes):
        write(design.codes, slot, column)
    matrix = np.column_stack([np.ones(n_rows), *numbers, np.eye(3)[codes[0]], np.eye(7)[codes[1]]])
    return design.select(FEATURES), matrix[:, design.terms_of(FEATURES)]


def dense_scores(matrix, coefficients):
    return np.insert(matrix @ coefficients, 0, 0, axis=1).T


@shapes
def test_products_match_dense_ones(n_rows, n_classes):
    random = np.random.default_rng(n_rows)
    design, matrix = design_and_matrix(n_rows, random)
    coefficients = random.normal(0, 3, (14, n_classes - 1))
    residuals, weights = random.normal(size=(n_classes, n_rows)), random.random(n_rows)
    scores, rows = dense_scores(matrix, coefficients), random.integers(n_rows, size=300)
    assert_allclose(class_scores(design, coefficients), scores, atol=1e-12)
    assert_allclose(class_scores(design.take(rows), coefficients), scores[:, rows], atol=1e-12)
    assert_allclose(probabilities(design, coefficients), softmax(scores, axis=0), rtol=1e-12)
    single = probabilities(design, coefficients.astype(np.float32))
    assert_allclose(single, softmax(scores, axis=0), rtol=1e-4, atol=1e-20)
    assert_allclose(project(design, residuals), matrix.T @ residuals[1:].T, atol=1e-10)
    assert_allclose(design.gram(weights), matrix.T * weights @ matrix, atol=1e-10)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_the_loss_is_the_weighted_log_likelihood(precision):
    random = np.random.default_rng(0)
    design, matrix = design_and_matrix(700, random)
    labels, weights = random.integers(6, size=700), random.random(700)
    gram = design.gram(weights)
    fit = fit_logit(
        design, labels, weights, 6, ridge=0, gram=gram, tolerance=1e-5, precision=precision
    )
    logs = log_softmax(dense_scores(matrix, fit.point), axis=0)
    assert fit.loss == pytest.approx(-weights @ logs[labels, range(700)], rel=1e-6)


@shapes
def test_lost_votes_match_predicting_again(n_rows, n_classes):
    random = np.random.default_rng(n_rows)
    design, matrix = design_and_matrix(n_rows, random)
    coefficients = random.normal(size=(14, n_classes - 1)).astype(np.float32)
    labels, order = dense_scores(matrix, coefficients).argmax(axis=0), random.permutation(n_rows)
    shuffled = (np.where(design.term_features() == f, matrix[order], matrix) for f in range(5))
    expected = [(dense_scores(X, coefficients).argmax(axis=0) != labels).sum() for X in shuffled]
    plain = design.take(np.arange(n_rows))
    assert_array_equal(votes_lost(plain, design.take(order), coefficients, labels, 5), expected)
