"""The quick ways to predict and to explain, each beside the plain way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from churnflow.learners import ConditionalLogit, MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.base import SharedTable, predictions_of
from churnflow.learners.boosting import Boosting
from churnflow.learners.forest.binning import Binner
from churnflow.learners.linear.design import untiled
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.uplift import BoostedUplift, LinearUplift
from tests.tables import dataset, mixed, shoppers, surprising

NEW = surprising(mixed(1100, seed=1)[0])
FEW, TYPICAL = NEW[3:9].assign(amount=0.3, count=[0, 1, 2, np.nan, 3, 0]), NEW[:8]
TYPICAL = TYPICAL.assign(amount=np.linspace(-2, 2, 8), count=TYPICAL["count"].clip(-1))

BOOSTING = Boosting(n_estimators=20, early_stopping=False)


def by_swapping(learner, X, typical):
    """(columns, typical values, rows, classes)."""
    return np.array(
        [[learner.predictions(X.assign(**{c: value})) for value in typical[c]] for c in X]
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("leaves", [1, 10, 5000])
def test_a_forest_votes_alike_on_sets_of_rows_and_on_lists_of_them(classes, leaves):
    forest = RandomForest(13, min_samples_leaf=leaves).fit(*mixed(classes=classes))
    assert forest._program
    on_sets, forest._programs = forest.predict_proba(NEW), [None]
    assert_array_equal(on_sets, forest.predict_proba(NEW))


def test_learners_that_share_a_table_predict_as_they_do_alone():
    X, y = mixed()
    rare = X["zip"].isin(["3", "4"]) | (X["plan"] == "a")
    kinds = [MultinomialLogit(ranks=True), RandomMNL(3), RandomNB(3), RandomForest(3), BOOSTING]
    learners = [clone(each).fit(X[rows], y[rows]) for rows in (~rare, y >= 0) for each in kinds]
    shared = SharedTable(NEW)
    for learner in learners * 2:
        assert_array_equal(learner.predictions(shared), learner.predictions(NEW))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "learner", [MultinomialLogit(ranks=True), RandomMNL(1, 4), RandomNB(1, 4), BOOSTING], ids=repr
)
def test_averaging_a_column_out_averages_the_log_odds(learner, classes):
    learner = clone(learner).fit(*mixed(classes=classes))
    expected = softmax(np.log(by_swapping(learner, FEW, TYPICAL)).mean(axis=1), axis=-1)
    assert_allclose(predictions_of(learner, FEW, TYPICAL), np.concatenate(expected), atol=1e-5)


def test_so_it_does_with_the_attributes_of_products():
    data = dataset(shoppers())
    learner = ConditionalLogit({"price": ["price.fridge", "price.oven", "price.tv"]})
    X, typical = data.X[:5], data.X[5:13]
    logs = np.log(by_swapping(learner.fit(data.X, data.y), X, typical))
    expected = np.concatenate(softmax(logs.mean(axis=1), axis=-1))
    assert_allclose(predictions_of(learner, X, typical), expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_forest_averages_its_votes(classes):
    forest = RandomForest(10, min_samples_leaf=3).fit(*mixed(classes=classes))
    expected = np.concatenate(by_swapping(forest, FEW, TYPICAL).mean(axis=1))
    assert_allclose(predictions_of(forest, FEW, TYPICAL), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "method"),
    [(LinearUplift, each) for each in ("risk", "T", "X", "DR")]
    + [(BoostedUplift, each) for each in ("S", "X", "DR")],
)
def test_an_uplift_learner_averages_its_probabilities(kind, method):
    X, classes = mixed(classes=4)
    learner = kind(method=method).fit(X, y=classes % 2, arm=classes // 2)
    expected = np.concatenate(by_swapping(learner, FEW, TYPICAL).mean(axis=1))
    assert_allclose(predictions_of(learner, FEW, TYPICAL), expected, atol=1e-5)


def test_a_logits_terms_are_numpys():
    random = np.random.default_rng(0)
    trained = np.append(random.lognormal(size=999).round(1), np.nan)
    encoding = LogitEncoding.learn(trained[:, None], [None], ranks=True)
    own = encoding.numbers[0]
    column = np.concatenate([trained, own.knots, random.normal(0, 50, 300), [1e308, -1e308]])
    expected = [
        (column.clip(own.low, own.high) - own.mean) / own.scale,
        np.interp(column, own.knots, own.knot_ranks),
        np.isnan(column),
    ]
    terms = untiled(encoding.design(column[:, None]).numbers, np.arange(1, 4))[:, : len(column)]
    assert_allclose(terms, np.nan_to_num(expected), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("distinct", [1, 2, 3, 64, 65, 129, 255, 3000])
def test_a_forests_bins_are_those_of_a_search(distinct):
    binner = Binner().fit(np.arange(distinct, dtype=float)[:, None])
    column = np.arange(-1, distinct + 1, 0.25)
    expected = binner.bins_.edges[0].searchsorted(column) + 1
    assert binner.transform(column[:, None]).codes[0].tolist() == expected.tolist()
