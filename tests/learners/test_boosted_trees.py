"""Our kernel beside LightGBM's own predictions, from the same text."""

import re

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from churnflow.errors import InputError
from churnflow.learners.boosted_trees import BoostedTrees
from churnflow.learners.boosting import Boosting
from tests.tables import mixed, surprising


def boosted(classes=2, **params):
    X, y = mixed(classes=classes)
    return Boosting(n_estimators=30, early_stopping=False, **params).fit(X, y)


def assert_as_lightgbm(text, table):
    expected = lightgbm.Booster(model_str=text).predict(table, raw_score=True)
    assert_allclose(BoostedTrees(text).margins(table).T.squeeze(), expected, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {"num_leaves": 2},
        {"num_leaves": 200, "min_child_samples": 1},
        {"extra_trees": True},
        {"min_child_samples": 5000},
    ],
    ids=["stumps", "large", "extra trees", "no split"],
)
def test_margins_are_lightgbms_with_blanks_and_unseen_levels(classes, params):
    fitted = boosted(classes, **params)
    assert_as_lightgbm(fitted.trees_.text, fitted._read_table(surprising(mixed(2500, seed=1)[0])))


def test_a_value_on_a_threshold_or_next_to_it_goes_as_in_lightgbm():
    fitted = boosted(num_leaves=30)
    table = fitted._read_table(mixed(3000, seed=1)[0]).copy()
    for feature in 0, 1:
        cuts = fitted.trees_.cuts[feature]
        near = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), 0.0, -0.0]
        # LightGBM rounds what is within 1e-35 of zero, and no table has such a value.
        table[:, feature] = np.resize(near[(near == 0) | (abs(near) > 1e-30)], len(table))
    assert_as_lightgbm(fitted.trees_.text, table)


@pytest.mark.parametrize(
    ("field", "wrong"),
    [
        ("split_feature", "99"),
        ("left_child", "0"),
        ("right_child", "-99"),
        ("num_leaves", "9"),
        ("leaf_value", ""),
        ("cat_threshold", ""),
    ],
)
def test_damaged_text_is_refused_before_the_kernel_reads_past_its_arrays(field, wrong):
    text = re.sub(rf"\n{field}=\S+", f"\n{field}={wrong}", boosted().trees_.text, count=1)
    with pytest.raises(InputError, match="damaged"):
        BoostedTrees(text)
