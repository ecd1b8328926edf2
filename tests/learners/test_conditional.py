import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from churnflow.errors import InputError
from churnflow.learners import ConditionalLogit, MultinomialLogit
from tests.reference import each_case, reference

PRICES = ["price_a", "price_b", "price_c"]
STOCKED = ["has_a", "has_b", "has_c"]


def shop(n_rows=3000):
    random = np.random.default_rng(0)
    prices, income = random.uniform(100, 300, (n_rows, 3)), random.normal(5, 1, n_rows)
    stocked = random.random((n_rows, 3)) < [1, 0.7, 0.7]
    utility = -0.02 * prices + np.outer(income, [0, 0.2, -0.1]) + random.gumbel(size=(n_rows, 3))
    X = pd.DataFrame(
        np.hstack([np.where(stocked, prices, np.nan), stocked]), columns=PRICES + STOCKED
    )
    return X.assign(income=income), np.array(list("abc"))[np.where(stocked, utility, -99).argmax(1)]


@each_case("mnl", "conditional")
def test_estimates_match_the_reference(case):
    given, expected, tolerance = case["input"], case["expected"], reference("mnl")["tolerance"]
    n_rows, n_classes, n_attributes = np.shape(given["Z"])
    parts = [np.reshape(given["Z"], (n_rows, -1)), given["available"], given["X"]]
    X = np.hstack([part for part in parts if part is not None])
    width = n_classes * n_attributes
    model = ConditionalLogit(
        {f"z{j}": range(j, width, n_attributes) for j in range(n_attributes)},
        given["available"] and range(width, width + n_classes),
        ridge=0,
        constants=given["X"] is not None,
    ).fit(X, given["y"])
    shares = model.predict_proba(X)
    assert_allclose(model.beta_, expected["beta"], **tolerance)
    assert_allclose(shares[:15], expected["prob_head"], **tolerance)
    assert_allclose(
        np.log(shares[range(n_rows), given["y"]]).sum(), expected["loglik"], **tolerance
    )
    assert_allclose(
        np.column_stack([model.intercept_, model.coef_]), expected["coef"] or 0, **tolerance
    )


def test_without_attributes_it_is_the_multinomial_logit():
    X, y = shop(500)
    expected = MultinomialLogit().fit(X, y).predict_proba(X)
    assert_allclose(ConditionalLogit().fit(X, y).predict_proba(X), expected, atol=1e-7)


def test_coefficients_without_constants_are_in_original_units():
    X, y = shop()
    model = ConditionalLogit({"price": PRICES}, STOCKED, constants=False).fit(X, y)
    assert_allclose(model.beta_, [-0.02], rtol=0.1)
    assert_allclose(model.coef_.ravel(), [0.2, -0.1], atol=0.03)
    assert_allclose(model.intercept_, 0, atol=1e-12)
    utility = model.beta_[0] * X[PRICES] + np.outer(X["income"], np.append(0, model.coef_))
    assert_allclose(model.predict_proba(X), softmax(utility.fillna(-np.inf), axis=1), atol=1e-6)


def test_missing_prices_and_storing():
    X, y = shop(500)
    model = ConditionalLogit({"price": PRICES}, STOCKED).fit(X, y)
    X["price_a"] = np.nan
    shares = model.predict_proba(X)
    assert_array_equal(shares > 0, X[STOCKED] == 1)
    assert_array_equal(ConditionalLogit.from_state(model.to_state()).predict_proba(X), shares)


def test_repeated_constant_and_decisive_attributes_stay_finite():
    X, _ = shop(300)
    X = X[PRICES].fillna(400).assign(flat=0.1)
    y = X[PRICES].to_numpy().argmin(axis=1)
    attributes = {"price": PRICES, "again": PRICES, "flat": ["flat"] * 3}
    model = ConditionalLogit(attributes, ridge=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.beta_[2] == 0


@pytest.mark.parametrize(
    ("prices", "changes", "message"),
    [
        (PRICES[:2], {}, r"2 columns.*\['a', 'b', 'c'\]"),
        (["price_a", "price_b", "Price_C"], {}, "Did you mean 'price_c'"),
        (PRICES, {"price_b": "dear"}, "'price_b' holds categories"),
        (PRICES, {"has_b": 2}, "holds 2"),
        (PRICES, {"has_b": 0}, "chose 'b', which is marked as not available"),
        (PRICES, dict.fromkeys(STOCKED, 0), "no available alternative"),
    ],
)
def test_a_wrong_layout_is_explained(prices, changes, message):
    X, y = shop(100)
    with pytest.raises(InputError, match=message):
        ConditionalLogit({"price": prices}, STOCKED).fit(X.assign(**changes), y)
