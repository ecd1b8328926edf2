import re

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from churnflow.learners import boosting
from churnflow.learners.boosting import PATIENCE, Boosting
from churnflow.metrics import auc
from tests.tables import churners, dataset


@parametrize_with_checks([Boosting(n_estimators=40, learning_rate=0.3, min_child_samples=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_stops_early_on_noise_and_goes_on_with_signal():
    noise, signal = dataset(churners(1500, strength=0)), dataset(churners(1500, strength=2))
    rounds = [len(Boosting().fit(d.X, d.y).trees_) for d in (noise, signal)]
    assert rounds[0] < rounds[1] < 3000


def test_any_column_name_trains_and_the_stored_model_predicts_the_same():
    data = dataset(churners().rename(columns={"tenure": "a:b", "spend": "a,b", "noise": "a_b"}))
    fitted = Boosting().fit(data.X, data.y)
    probabilities = fitted.predict_proba(data.X)
    assert auc(data.y, probabilities[:, 1]) > 0.75
    restored = Boosting.from_state(fitted.to_state())
    np.testing.assert_array_equal(restored.predict_proba(data.X), probabilities)


def test_without_refit_it_boosts_once_and_keeps_the_best_round():
    data = dataset(churners(1500))
    once = Boosting(refit=False, subsample=1.0).fit(data.X, data.y)
    assert 1350 <= int(re.search(r"internal_count=(\d+)", once.trees_.text)[1]) <= 1352
    twice = Boosting(subsample=1.0).fit(data.X, data.y)
    assert "internal_count=1500 " in twice.trees_.text
    noise = dataset(churners(1500, strength=0))
    assert len(Boosting(refit=False).fit(noise.X, noise.y).trees_) < PATIENCE / once.learning_rate


def test_trials_share_the_bins_of_equal_rows_and_that_changes_no_model(monkeypatch):
    data, kept = dataset(churners(600)), {}
    monkeypatch.setattr(boosting, "_LATEST", kept)

    def text(y=data.y, **params):
        return Boosting(n_estimators=20, **params).fit(data.X, y).trees_.text

    alone = text(num_leaves=16, min_child_samples=3)
    kept.clear()
    text(min_child_samples=200, extra_trees=True)
    assert text(num_leaves=16, min_child_samples=3) == alone
    assert len(kept) == 1
    assert len({text(np.roll(data.y, shift)) for shift in range(7)}) == 7
    assert len(kept) == boosting.KEPT_TABLES


@pytest.mark.parametrize(("rows", "rate"), [(500, 0.05), (2000, 0.1), (5000, 0.1)])
def test_many_rows_take_steps_up_to_twice_as_long(monkeypatch, rows, rate):
    monkeypatch.setattr(boosting, "STEADY_ROWS", 500)
    data = dataset(churners(rows))
    chosen, given = (Boosting(num_leaves=16, learning_rate=each) for each in (None, rate))
    np.testing.assert_array_equal(
        chosen.fit(data.X, data.y).predict_proba(data.X),
        given.fit(data.X, data.y).predict_proba(data.X),
    )


def test_many_rows_tell_apart_two_hundred_branches_that_are_coded_as_numbers(monkeypatch):
    random = np.random.default_rng(0)
    branch, risky = random.integers(200, size=(4000, 1)), random.random(200) < 0.5
    y = risky[branch[:, 0]]
    learner = Boosting(num_leaves=200, max_bin=None, n_estimators=5, min_child_samples=1)
    assert auc(y, learner.fit(branch, y).predict_proba(branch)[:, 1]) < 0.9
    monkeypatch.setattr(boosting, "STEADY_ROWS", 1000)
    assert auc(y, learner.fit(branch, y).predict_proba(branch)[:, 1]) > 0.99


@pytest.mark.parametrize(("common_levels", "rare_rows"), [(3, 80), (6, 80), (60, 240)])
def test_it_learns_the_rarest_level_of_a_category(common_levels, rare_rows):
    random = np.random.default_rng(0)
    plan = random.integers(common_levels, size=30_000).astype(str).astype(object)
    plan[:rare_rows] = "withdrawn"
    X = pd.DataFrame({"plan": pd.Categorical(plan), "noise": random.normal(size=len(plan))})
    y = random.random(len(plan)) < np.where(plan == "withdrawn", 0.9, 0.3)
    fitted = Boosting(num_leaves=2, learning_rate=0.3, colsample=1.0).fit(X, y)
    assert fitted.predict_proba(X[:rare_rows])[:, 1].mean() == pytest.approx(0.9, abs=0.15)
