"""What every estimator owes: scikit-learn's checks, and sound answers on messy tables."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from churnflow.errors import InputError
from churnflow.learners import (
    ConditionalLogit,
    MDLPDiscretizer,
    MultinomialLogit,
    NaiveBayes,
    RandomMNL,
    RandomNB,
)
from churnflow.learners.blocks import BlockLogit
from churnflow.learners.stepwise import ForwardStepwise
from churnflow.learners.svm import GRIDS, RadialSVM, SearchGrid

STORABLE = [
    MultinomialLogit(),
    MultinomialLogit(ranks=True),
    ConditionalLogit(),
    RandomMNL(n_estimators=8),
    RandomNB(n_estimators=8),
]
CLASSIFIERS = [*STORABLE, NaiveBayes(), BlockLogit({"first": [0], "last": [1]})]
SVM = RadialSVM(max_rows=40, grid="light")
TRANSFORMERS = [MDLPDiscretizer(), ForwardStepwise()]


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=repr)


def messy_table(n_classes, n_rows=300):
    random = np.random.default_rng(n_classes)
    codes = random.integers(n_classes, size=n_rows)
    signal = codes + random.normal(0, 0.4, n_rows)
    X = pd.DataFrame(
        {
            "signal": signal,
            "plan": pd.Categorical(np.where(random.random(n_rows) < 0.7, codes, 0).astype(str)),
            "copy": signal * 1e12,
            "gappy": np.where(random.random(n_rows) < 0.5, np.nan, signal),
            "empty": np.nan,
            "constant": 7,
            "flag": random.random(n_rows) < 0.5,
            "nullable": pd.array(np.where(codes == 0, None, codes), dtype="Int64"),
            "text": random.choice(["a", "b", None], n_rows),
            "no levels": pd.Categorical([None] * n_rows, categories=["unused"]),
            "id": [f"c{row}" for row in range(n_rows)],
            "heavy": random.standard_cauchy(n_rows) ** 3,
        }
    )
    return X, np.array(list("zyxwv"))[codes]


def assert_probabilities(shares, n_rows, n_classes):
    assert shares.shape == (n_rows, n_classes)
    assert (shares >= 0).all()
    assert_allclose(shares.sum(axis=1), 1, atol=1e-12)


@pytest.fixture(autouse=True)
def one_point_grid(monkeypatch):
    """These tests fit hundreds of SVMs, and are not about the search."""
    monkeypatch.setitem(GRIDS, "light", SearchGrid(np.array([8.0]), np.ones(1), np.ones(1), True))


@parametrize_with_checks([*CLASSIFIERS, *TRANSFORMERS, SVM])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each([*CLASSIFIERS, SVM])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_messy_table_is_learned_and_stranger_rows_get_probabilities(estimator, n_classes):
    X, y = messy_table(n_classes)
    model = clone(estimator).fit(X, y)
    assert model.score(X, y) > 0.7
    strange = X.head(3).assign(
        signal=[np.nan, 1e300, -1e300], plan="new", empty=5.0, constant=np.nan, text=None
    )
    assert_probabilities(model.predict_proba(strange), 3, n_classes)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


@each([*CLASSIFIERS, SVM, MultinomialLogit(ridge=0), ConditionalLogit(ridge=0)])
def test_separable_classes_on_collinear_columns_stay_finite(estimator):
    y = np.arange(90) % 3
    x = y + np.random.default_rng(0).uniform(0, 0.5, 90)
    X = np.column_stack([x, x, 2 * x + 1, -x])
    model = clone(estimator).fit(X, y)
    assert_probabilities(model.predict_proba(X), 90, 3)
    assert model.score(X, y) == 1


@each(CLASSIFIERS)
def test_columns_that_say_nothing_give_the_class_shares(estimator):
    X, y = np.tile([1.0, np.nan], (400, 1)), np.arange(400) % 4 == 0
    assert_allclose(clone(estimator).fit(X, y).predict_proba(X[:1]), [[0.75, 0.25]], atol=0.03)


@each([*CLASSIFIERS, SVM, *TRANSFORMERS])
def test_infinity_and_a_single_class_are_refused(estimator):
    X, y = messy_table(2)
    with pytest.raises(ValueError, match="infinity"):
        clone(estimator).fit(X.assign(signal=np.inf), y)
    with pytest.raises(InputError, match="only one class"):
        clone(estimator).fit(X, np.zeros(len(X)))


@each(STORABLE)
def test_the_stored_state_is_plain_and_predicts_alike(estimator):
    X, y = messy_table(3)
    model = clone(estimator).fit(X, y)
    text = json.dumps(model.to_state(), default=np.ndarray.tolist, allow_nan=False)
    restored = type(model).from_state(json.loads(text))
    assert_array_equal(restored.predict_proba(X), model.predict_proba(X))


@each(STORABLE)
@pytest.mark.parametrize("damage", [lambda array: array[:-1], lambda array: array * np.nan])
def test_damaged_coefficients_are_refused(estimator, damage):
    state = clone(estimator).fit(*messy_table(3)).to_state()
    (key,) = (key for key in state if key.endswith("coefficients"))
    with pytest.raises(InputError, match="damaged"):
        type(estimator).from_state(state | {key: damage(state[key])})


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MultinomialLogit(ridge=-1), "ridge is -1"),
        (ConditionalLogit(ridge=np.nan), "ridge is nan"),
        (RandomMNL(n_estimators=0), "n_estimators is 0"),
        (RandomMNL(max_features=13), "has 12 feature"),
        (RandomNB(max_features=0.5), "max_features is 0.5"),
        (RandomNB(keep=10), "keep is 10"),
        (RadialSVM(grid="fine"), "grid is 'fine'"),
        (RadialSVM(max_rows=3), "max_rows is 3"),
        (BlockLogit({}), "0 blocks"),
        (BlockLogit({"general": []}), "'general' has no columns"),
        (BlockLogit({"general": ["Signal"]}), "Did you mean 'signal'"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*messy_table(2))


@each([BlockLogit({"all": [0]}), SVM])
def test_a_class_too_small_to_split_is_named(estimator):
    X, y = messy_table(2)
    y[0] = "q"
    with pytest.raises(InputError, match="Class 'q' has only one row"):
        clone(estimator).fit(X, y)
