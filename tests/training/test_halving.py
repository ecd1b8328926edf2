"""A large table is searched on a sample. The sizes are scaled down here, to be quick."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.families import remedies
from churnflow.learners import MultinomialLogit
from churnflow.metrics import auc
from churnflow.options.run import RunOptions
from churnflow.tasks import CHURN
from churnflow.training import halving, samples
from churnflow.training.halving import search_in_rounds
from churnflow.training.selection import worth_their_cost
from churnflow.training.train import train_model
from tests.tables import dataset


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(samples, "SEARCH_ROWS", 600)
    monkeypatch.setattr(samples, "FEWEST_SCARCE", 50)
    monkeypatch.setattr(remedies, "ENOUGH_ROWS", 2000)


def table(rows, log_odds, columns=3):
    """The table, and each row's true probability."""
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    truth = expit(log_odds(*X.to_numpy().T))
    return X.assign(id=np.arange(rows), churn=(random.random(rows) < truth).astype(int)), truth


def loaded(frame):
    return dataset(frame, target="churn", id="id")


def options(**given):
    return RunOptions(data="table", **{"trees": 10, "trials": 0} | given)


def test_samples_are_nested_unbiased_and_keep_a_small_class_in_every_fold():
    frame, _ = table(20_000, lambda a, b, c: a - 1)
    frame.loc[:9, "churn"] = 2
    data = loaded(frame)
    grown = list(samples.growing_samples(data, cross_validation(data, 1, 5, 0), 1.0, seed=0))
    assert [len(each.dataset) for each in grown] == pytest.approx([600, 3000, 20_000], rel=0.1)
    assert not (grown[0].rows & ~grown[1].rows).any()
    assert (grown[1].dataset.y == 1).mean() == pytest.approx((data.y == 1).mean(), abs=0.02)
    assert all((grown[0].dataset.y[fold.tested] == 2).sum() == 2 for fold in grown[0].folds)


def test_a_sampling_rate_is_the_churners_share_of_the_rows_that_are_fitted(monkeypatch):
    shares, fit = set(), MultinomialLogit.fit

    def watched(self, X, y):
        shares.add(round(y.mean(), 2))
        return fit(self, X, y)

    monkeypatch.setattr(MultinomialLogit, "fit", watched)
    data = loaded(table(12_000, lambda a, b, c: a - 3.3)[0])
    search, rounds = search_in_rounds(CHURN, data, options(families="LR", trials=2), Resources(1))
    logged = {trial.params["sampling_rate"] for trial in search.trials}
    assert logged == {float(f"{data.y.mean():.4g}"), 0.2, 0.5, 0.8}
    assert all(min(abs(share - rate) for rate in logged) < 0.011 for share in shares)
    assert all(min(abs(share - rate) for share in shares) < 0.011 for rate in logged)
    assert rounds[-1].validation.runner.dataset is data
    assert rounds[-1].trials[0].name == "LR"


@pytest.mark.integration
def test_a_pattern_that_the_sample_hides_is_found_and_calibrated_whatever_the_workers():
    frame, truth = table(25_000, lambda a, b, c, *_: 1.5 * np.sign(a * b) + 0.3 * c - 3.5, 12)
    split = holdout_split(loaded(frame), None, 0)
    one, two = (train_model(CHURN, split, options(), Resources(jobs)) for jobs in (1, 2))
    test = one.result.test
    assert test == two.result.test
    assert test["rows"] == len(split.test)
    truth = truth[split.test.lines - 1]
    assert test["auc"] > auc(split.test.y, truth) - 0.04 > test["lr_auc"]
    assert one.model.ensemble.scores(split.test.X).mean() == pytest.approx(truth.mean(), rel=0.06)


@pytest.mark.integration
def test_rows_that_add_nothing_are_not_fitted():
    split = holdout_split(loaded(table(60_000, lambda a, b, c: a + b)[0]), None, 0)
    trained = train_model(CHURN, split, options(families="LR"), Resources(1))
    assert len(trained.result.comparison.dataset) < len(split.train) / 2
    assert trained.result.test["auc"] == pytest.approx(0.8, abs=0.01)
    assert trained.result.test["predicted_rate"] == pytest.approx(0.5, abs=0.02)


def test_a_forest_that_adds_nothing_to_a_logit_is_left_out(monkeypatch):
    monkeypatch.setattr(samples, "SEARCH_ROWS", 10_000)
    data = loaded(table(1500, lambda a, b, c: 2 * a + b)[0])
    search, [only] = search_in_rounds(CHURN, data, options(families="RF"), Resources(1))
    useful, _ = CHURN.fit_blend([trial.out_of_fold for trial in only.trials], data.target)
    assert len(useful) > 1
    assert [trial.name for trial in worth_their_cost(CHURN, search, only.trials)] == ["LR"]


def test_boosted_trees_enter_a_later_round_again_and_only_their_best_finishes(monkeypatch):
    monkeypatch.setattr(halving, "LEAST_GAIN", -1)
    monkeypatch.setattr(samples, "SEARCH_ROWS", 200)
    data = loaded(table(4000, lambda a, b, c: a * b + c)[0])
    monkeypatch.setattr(halving, "RACING_ROWS", 100)
    search, rounds = search_in_rounds(CHURN, data, options(families="GBM"), Resources(1))
    assert len(rounds) == 3
    assert [trial.family.name for trial in rounds[-1].trials] == ["LR", "GBM"]
    entering = halving._contenders(CHURN, search, replace(rounds[1], trials=rounds[1].trials[:1]))
    assert [trial.family.name for trial in entering] == ["LR", "GBM", "GBM", "GBM"]


@pytest.mark.parametrize(("rows", "is_last"), [(6000, True), (25_000, False)])
def test_a_gain_is_followed_up_only_if_enough_rows_are_left(rows, is_last):
    """An AUC of 0.8 rose by 0.005. Five times the rows promise 0.0022, a fifth more only 0.0004."""
    before, after = np.full(5, 0.8), np.full(5, 0.805)
    validation = SimpleNamespace(values=lambda _: before, values_of=lambda *_: after, folds=[])
    best = SimpleNamespace(predictions=None, out_of_fold=np.zeros(5000))
    each = SimpleNamespace(validation=validation, best=best)
    assert halving._has_levelled_off(each, each, np.arange(5000) < 1000, rows) == is_last
