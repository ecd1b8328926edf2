import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from churnflow.errors import InputError
from churnflow.learners import MDLPDiscretizer, NaiveBayes
from tests.reference import each_case, reference


def categories(rows):
    return pd.DataFrame(rows, dtype=float).astype("category")


@each_case("naive_bayes")
def test_probabilities_match_the_reference(case):
    given = case["input"]
    model = NaiveBayes().fit(categories(given["X"]), given["y"])
    shares = model.predict_proba(categories(given["X_new"]))
    assert_allclose(shares, case["expected"]["prob_new"], **reference("naive_bayes")["tolerance"])


@each_case("mdlp")
def test_cuts_match_the_reference(case):
    model = MDLPDiscretizer().fit(np.array(case["input"]["x"])[:, None], case["input"]["y"])
    assert_allclose(
        model.cut_points_[0], case["expected"]["cuts"], **reference("mdlp")["tolerance"]
    )


@pytest.mark.parametrize("seed", range(5))
def test_cuts_ignore_row_order_and_missing_cells(seed):
    random = np.random.default_rng(seed)
    y = random.integers(4, size=500)
    X = (y + random.normal(size=500)).round(1)[:, None]
    order = random.permutation(600)
    padded = np.vstack([X, np.full((100, 1), np.nan)])[order], np.append(y, y[:100])[order]
    (cuts,) = MDLPDiscretizer().fit(X, y).cut_points_
    assert len(cuts) > 1
    assert_array_equal(MDLPDiscretizer().fit(*padded).cut_points_[0], cuts)


def test_transform_numbers_intervals_and_levels():
    X = pd.DataFrame({"age": [10.0, 20.0] * 20, "plan": ["a", "b"] * 20})
    model = MDLPDiscretizer().fit(X, [0, 1] * 20)
    new = pd.DataFrame({"age": [15, 15.1, np.nan], "plan": ["b", "new", None]})
    assert_array_equal(model.transform(new), [[0, 1], [1, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize("pair", [(1, 1 + 1e-13), (-1e-300, 0), (-1e300, 1e300), (-3, -2)])
def test_close_and_extreme_values_are_kept_apart(pair):
    X, y = np.tile(pair, 20)[:, None], [1, 0] * 20
    assert MDLPDiscretizer().fit_transform(X, y).ravel().tolist() == [0, 1] * 20


def test_the_two_zeros_are_one_value():
    X, y = np.tile([-0.0, 0.0], 20)[:, None], [1, 0] * 20
    assert len(MDLPDiscretizer().fit(X, y).cut_points_[0]) == 0


def test_numbers_count_as_their_intervals():
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    X = y[:, None] * [1, 0.5, 0] + random.normal(size=(400, 3))
    X[random.random(X.shape) < 0.1] = np.nan
    intervals = categories(MDLPDiscretizer().fit_transform(X, y))
    expected = NaiveBayes().fit(intervals, y).predict_proba(intervals)
    assert_allclose(NaiveBayes().fit(X, y).predict_proba(X), expected)


def test_an_identifier_with_too_many_levels_is_refused():
    X = pd.DataFrame({"id": np.arange(66_000).astype(str)})
    with pytest.raises(InputError, match="66,000 levels"):
        NaiveBayes().fit(X, np.arange(66_000) % 2)
