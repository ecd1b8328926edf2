import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from churnflow.errors import InputError
from churnflow.learners import MultinomialLogit
from tests.reference import each_case, reference


@each_case("logit")
def test_two_classes_match_the_reference(case):
    given, expected, tolerance = case["input"], case["expected"], reference("logit")["tolerance"]
    model = MultinomialLogit(ridge=0).fit(given["X"], given["y"], given["weights"])
    assert_allclose(model.intercept_, [expected["intercept"]], **tolerance)
    assert_allclose(model.coef_, [expected["coef"]], **tolerance)
    assert_allclose(model.predict_proba(given["X_new"])[:, 1], expected["prob_new"], **tolerance)


@each_case("mnl")
def test_many_classes_match_the_reference(case):
    given, expected, tolerance = case["input"], case["expected"], reference("mnl")["tolerance"]
    model = MultinomialLogit(ridge=0).fit(given["X"], given["y"], given["weights"])
    assert_allclose(np.column_stack([model.intercept_, model.coef_]), expected["coef"], **tolerance)
    assert_allclose(model.predict_proba(given["X_new"]), expected["prob_new"], **tolerance)


@pytest.mark.parametrize("n_classes", [2, 3, 5, 9, 12, 19])
def test_ridge_is_scikit_learns_on_standardised_numbers_and_plain_indicators(n_classes):
    random = np.random.default_rng(n_classes)
    numbers = random.normal(5, [1, 10, 100], (700, 3))
    level = random.choice(list("abcd"), 700)
    prepared = np.column_stack([scale(numbers), pd.get_dummies(level)])
    y = (
        prepared @ random.normal(size=(7, n_classes)) + random.gumbel(size=(700, n_classes)) * 2
    ).argmax(1)
    X = pd.DataFrame(numbers).add_prefix("x").assign(level=level)
    peer = LogisticRegression(C=0.2, solver="newton-cholesky", tol=1e-12).fit(prepared, y)
    ours = MultinomialLogit(ridge=5).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(prepared), atol=1e-6)
    assert ours.term_features_.tolist() == [0, 1, 2, 3, 3, 3, 3, 3]


def test_being_missing_is_evidence():
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    X = np.where(y == 1, np.nan, random.normal(size=400))[:, None]
    assert MultinomialLogit().fit(X, y).score(X, y) == 1


def test_rare_and_unseen_levels_share_a_coefficient():
    X = pd.DataFrame({"area": ["north"] * 200 + ["south"] * 200 + [f"a{i}" for i in range(40)]})
    y = [0] * 200 + [0, 1] * 100 + [1] * 40
    new = pd.DataFrame({"area": ["a3", "never seen", "south", "north"]})
    rare, unseen, south, north = MultinomialLogit().fit(X, y).predict_proba(new)[:, 1]
    assert rare == unseen > south > north


def test_one_absurd_cell_does_not_flatten_its_column():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 1))
    y = X[:, 0] + random.logistic(size=1000) > 0
    clean = MultinomialLogit().fit(X, y).coef_
    X[np.argmin(y)] = 999_999_999
    assert_allclose(MultinomialLogit().fit(X, y).coef_, clean, rtol=0.15)


@pytest.mark.parametrize("ridge", [0, 1])
def test_the_largest_float_as_a_placeholder_does_not_overflow(ridge):
    y = np.arange(100) % 2
    X = np.where(y, np.finfo(float).max, np.arange(100))[:, None]
    assert MultinomialLogit(ridge).fit(X, y).score(X, y) == 1


def test_ranks_help_with_a_skewed_column():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(3000, 2))
    y = 2 * hidden.sum(axis=1) + random.logistic(size=3000) > 0
    X = np.exp(3 * hidden)
    plain, ranked = (
        roc_auc_score(y, MultinomialLogit(ranks=ranks).fit(X, y).predict_proba(X)[:, 1])
        for ranks in (False, True)
    )
    assert ranked > plain + 0.03


@pytest.mark.parametrize("weights", [[1, 1, -1, 1], [0, 0, 0, 0], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        MultinomialLogit().fit([[0], [1], [2], [3]], [0, 1, 0, 1], weights)
