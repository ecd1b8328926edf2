import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation, one_shot
from churnflow.learners import MultinomialLogit
from churnflow.tasks import CHURN
from tests.tables import churners, dataset


def test_five_by_two_tests_each_row_once_a_repeat_in_stratified_halves():
    data = dataset(churners(501))
    folds = cross_validation(data, 5, 2, seed=0)
    assert folds.five_by_two
    assert (sum(fold.tested.astype(int) for fold in folds) == 5).all()
    assert len({fold.digest for fold in folds}) == 10
    for fold in folds:
        assert abs(data.y[fold.tested].sum() - data.y.sum() / 2) <= 0.5


@pytest.mark.parametrize("role", ["id", "group"])
def test_rows_of_one_customer_or_group_never_straddle_a_split(role):
    frame = churners(600).drop(columns="id")
    frame.insert(0, "who", np.random.default_rng(0).integers(150, size=600))
    data = dataset(frame, **{role: "who"})
    for fold in [
        *cross_validation(data, 5, 2, seed=0),
        *one_shot(data, seed=0, risk=CHURN.rough_risk(data)),
    ]:
        assert not set(frame.who[fold.tested]) & set(frame.who[~fold.tested])


def test_the_one_shot_split_balances_predicted_risk_better_than_chance():
    data = dataset(churners(1000))
    risk = MultinomialLogit().fit(data.X, data.y).predict_proba(data.X)[:, 1]

    def imbalance(folds):
        tested = next(iter(folds)).tested
        return abs(risk[tested].mean() - risk[~tested].mean())

    stratified = np.mean([imbalance(one_shot(data, seed, risk)) for seed in range(8)])
    plain = np.mean([imbalance(cross_validation(data, 1, 2, seed)) for seed in range(8)])
    assert stratified < plain / 2


def test_a_class_that_sits_in_one_group_is_named():
    frame = churners(300)
    frame.insert(0, "home", np.where(frame.churn == "Yes", "one", frame.id))
    with pytest.raises(InputError, match=r"too small to split.* too few of 'Yes'"):
        cross_validation(dataset(frame, group="home"), 5, 2, seed=0)
