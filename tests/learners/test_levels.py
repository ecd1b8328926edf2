"""A level is the same level whatever its type or its case."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from churnflow.errors import InputError
from churnflow.learners import MultinomialLogit, NaiveBayes, RandomForest, RandomMNL, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.kinds import restored
from churnflow.model.formats import upgraded_fold
from churnflow.sampling import CubeSampler

RANDOM = np.random.default_rng(0)
REGION = RANDOM.integers(8, size=1200)
Y = RANDOM.random(1200) < np.where(REGION % 2, 0.6, 0.1)
PLANS = np.array(["basic", "Gold", "family", "Plus", "été", "Zero", "max", "Duo"])

every_learner = pytest.mark.parametrize(
    "estimator",
    [
        MultinomialLogit(),
        NaiveBayes(),
        RandomForest(10),
        RandomMNL(4),
        RandomNB(4),
        Boosting(n_estimators=10),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


def table(values, dtype="category"):
    return pd.DataFrame({"region": pd.Series(values).astype(dtype)})


@every_learner
def test_a_level_is_known_in_any_type(estimator):
    model = clone(estimator).fit(table(REGION), Y)
    expected = model.predict_proba(table(REGION))[1:]
    one_blank = pd.Series(REGION).mask(np.arange(1200) == 0)
    for dtype in ("category", float, object, "Int64", "str"):
        assert_array_equal(model.predict_proba(table(one_blank, dtype))[1:], expected)
    from_floats = clone(estimator).fit(table(REGION.astype(float)), Y)
    assert_array_equal(from_floats.predict_proba(table(REGION))[1:], expected)


def test_true_is_one():
    odd = REGION % 2
    spellings = [table(odd), table(odd == 1), table(odd == 1, "str"), table(odd / 1, object)]
    expected = NaiveBayes().fit(spellings[0], Y).predict_proba(spellings[0])
    for training in spellings[:3]:
        for later in spellings:
            assert_array_equal(NaiveBayes().fit(training, Y).predict_proba(later), expected)


@every_learner
def test_the_case_of_the_levels_changes_nothing(estimator):
    mixed, upper = table(PLANS[REGION]), table(np.char.upper(PLANS)[REGION])
    model = clone(estimator).fit(mixed, Y)
    expected = model.predict_proba(mixed)
    assert_array_equal(clone(estimator).fit(upper, Y).predict_proba(upper), expected)
    assert_array_equal(model.predict_proba(upper), expected)


def test_levels_that_training_tells_apart_stay_apart():
    X = table(np.array(["a", "A", "07", "7"])[REGION % 4])
    assert NaiveBayes().fit(X, REGION % 4).score(X, REGION % 4) == 1


def test_a_model_of_an_older_format_matches_levels_as_it_did():
    state = MultinomialLogit().fit(table(PLANS[REGION]), Y).to_state()
    del state["literal_levels"]
    stored_again = restored(upgraded_fold({"kind": "logit", "learner": state})).to_state()
    later = table(["Gold", "GOLD", "new"])
    gold, upper, new = MultinomialLogit.from_state(stored_again).predict_proba(later)[:, 1]
    assert gold != upper == new


def test_text_in_a_column_of_numbers_is_named():
    model = MultinomialLogit().fit(table(REGION, int), Y)
    with pytest.raises(InputError, match="'region' held numbers in training"):
        model.predict_proba(table(["north"], "str"))


@pytest.mark.parametrize(("number", "blank"), [(float, pd.NA), (Decimal, None)])
def test_the_cube_balances_numbers_held_as_objects_as_numbers(number, blank):
    spend = np.random.default_rng(1).integers(1000, size=1199).tolist()
    as_objects = pd.DataFrame({"spend": [blank, *map(number, spend)]}, dtype=object)
    as_floats = pd.DataFrame({"spend": [np.nan, *spend]})
    assert_array_equal(CubeSampler().choose(as_objects, Y), CubeSampler().choose(as_floats, Y))
