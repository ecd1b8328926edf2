"""Every split inside `fit` keeps a group whole.

A household's rows are near copies with one random label. Nothing can be learned about a new
household, so any skill that an inner test shows comes from one that was on both sides.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from churnflow.errors import InputError
from churnflow.learners import RandomForest, RandomMNL, RandomNB
from churnflow.learners.blocks import BlockLogit
from churnflow.learners.boosting import Boosting
from churnflow.learners.folds import held_out_rows
from churnflow.learners.resampled import Resampled
from churnflow.learners.svm import RadialSVM
from churnflow.metrics import auc
from churnflow.sampling import UnderSampler

RANDOM = np.random.default_rng(0)
HOUSEHOLDS = RANDOM.permutation(np.arange(600) % 60)
X = pd.DataFrame(RANDOM.normal(size=(60, 30))[HOUSEHOLDS] + RANDOM.normal(0, 0.01, (600, 30)))
Y = HOUSEHOLDS % 3 == 0

BAGGED = [
    RandomForest(40, oob_score=True),
    RandomForest(40, class_weight="oob", oob_score=True),
    RandomMNL(20, 30, oob_score=True),
]


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=repr)


@each(BAGGED)
def test_out_of_bag_figures_are_about_new_groups(estimator):
    by_row, by_group = clone(estimator).fit(X, Y), clone(estimator).fit(X, Y, HOUSEHOLDS)
    assert auc(Y, by_row.oob_decision_function_[:, 1]) > 0.9
    assert auc(Y, by_group.oob_decision_function_[:, 1]) < 0.7
    importance = [model.permutation_drops(X, Y).mean(axis=0).sum() for model in (by_row, by_group)]
    assert importance[1] < importance[0] / 3


@each([RandomForest(1, oob_score=True), RandomNB(10, keep=0.1, oob_score=True)])
def test_a_bag_has_all_of_a_group_or_none(estimator):
    names = pd.Series(HOUSEHOLDS).map("household {}".format)
    outside = pd.Series(clone(estimator).fit(X, Y, names).oob_decision_function_[:, 0]).notna()
    assert set(outside.groupby(names).mean()) == {0, 1}
    assert outside.mean() == pytest.approx(0.37, abs=0.15)


@each([RandomForest(5), RandomNB(5), Boosting(learning_rate=0.5, n_estimators=30)])
@pytest.mark.parametrize("groups", [np.arange(600)[::-1], [None] * 600, ["all"] * 600])
def test_groups_that_join_no_rows_or_all_change_nothing(estimator, groups):
    expected = clone(estimator).fit(X, Y).predict_proba(X)
    assert_array_equal(clone(estimator).fit(X, Y, groups).predict_proba(X), expected)


def test_boosting_stops_before_it_memorises_the_households():
    sampled = Resampled(UnderSampler(0.4), Boosting(n_estimators=100))
    fits = [clone(sampled).fit(X, Y, groups).estimator_ for groups in (None, HOUSEHOLDS)]
    by_row, by_group = (len(fit.trees_) for fit in fits)
    assert by_row == 100
    assert by_group < 50


def test_the_best_block_is_chosen_on_new_groups():
    blocks = BlockLogit({"all": list(range(18))})
    by_row, by_group = (
        clone(blocks).fit(X, Y, groups).combinations_[0]["auc"] for groups in (None, HOUSEHOLDS)
    )
    assert by_group < by_row - 0.1


def test_the_svm_is_calibrated_on_new_groups():
    svm = RadialSVM(max_rows=200, grid="light")
    assert clone(svm).fit(X, Y).predict_proba(X)[Y, 1].mean() > 0.8
    assert clone(svm).fit(X, Y, HOUSEHOLDS).predict_proba(X)[Y, 1].mean() < 0.8


def test_only_a_class_within_one_fold_is_split_by_row():
    labels = np.where(HOUSEHOLDS == 7, 2, Y)
    folds = held_out_rows(labels, np.arange(3), HOUSEHOLDS, np.random.default_rng(0))
    assert (np.sum(folds, axis=0) == 1).all()
    for tested in folds:
        assert set(labels[~tested]) == {0, 1, 2}
        assert set(HOUSEHOLDS[tested]) & set(HOUSEHOLDS[~tested]) == {7}


def test_groups_of_another_length_are_refused():
    with pytest.raises(InputError, match="one label for each of 600 rows"):
        RandomForest(1).fit(X, Y, HOUSEHOLDS[1:])
