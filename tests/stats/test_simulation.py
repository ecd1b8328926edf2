import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from experiments.simulations import campaigns, comparisons, holdout, profit, settings
from experiments.simulations.table import Interval, cell, coverage, repeat

SCRIPT = Path(__file__).parents[2] / "experiments" / "simulations" / "auc_tests.py"


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(SCRIPT))


def test_its_logit_is_scikit_learns(simulation):
    rng = np.random.default_rng(0)
    y, training = np.arange(1000) < 20, np.arange(1000) % 2 == 0
    X = rng.normal(size=(1000, 5)) + 0.5 * y[:, None]
    expected = LogisticRegression(tol=1e-10).fit(X[training], y[training]).decision_function(X)
    assert simulation["logit"](X, y, training[None], seed=0)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.integration
def test_ours_keeps_the_level_that_a_t_test_loses_and_outdoes_the_vote(simulation):
    rng, cell = np.random.default_rng(0), simulation["Cell"](simulation["logit"], 600, 0.2)
    nulls, gaps = [], []
    for _ in range(50):
        trial = simulation["Trial"](cell, rng)
        first = trial.candidate()
        nulls.append(simulation["rejections"](first, trial.candidate()))
        gaps.append(simulation["rejections"](first, trial.weaker_candidate()))
    t_test, _, _, ours = np.mean(nulls, axis=0)
    assert ours <= 0.1 < 0.3 < t_test
    _, vote, _, ours = np.mean(gaps, axis=0)
    assert ours > vote + 0.1


@pytest.mark.integration
@pytest.mark.parametrize("trial", [holdout.churn_figures, profit.profit])
def test_intervals_hold_the_truth_with_repeated_ids(trial, monkeypatch):
    monkeypatch.setattr(settings, "POPULATION", 150_000)
    setting = settings.Setting("small", 600, 0.25, copies=3)
    for name, intervals in repeat(trial, setting, 100).items():
        covered, width = coverage(intervals)
        assert covered >= 0.89, name
        assert 0.8 < width < 1.5, name


@pytest.mark.integration
@pytest.mark.parametrize("trial", [*holdout.TRIALS[2:], *comparisons.TRIALS])
def test_false_verdicts_are_rare(trial):
    setting = next(each for each in settings.SETTINGS if each.name == "200, 30%")
    claims = [claim for row in repeat(trial, setting, 4).values() for claim in row]
    assert np.mean([claim for claim in claims if not isinstance(claim, Interval)]) <= 0.25


@pytest.mark.integration
@pytest.mark.parametrize("trial", [campaigns.campaign, campaigns.uplift])
def test_a_campaigns_claims_hold_with_few_controls(trial, monkeypatch):
    monkeypatch.setattr(settings, "POPULATION", 150_000)
    for name, claims in repeat(trial, settings.Setting("few", 1200, 0.25), 60).items():
        wrong = 1 - coverage(claims)[0] if isinstance(claims[0], Interval) else np.mean(claims)
        assert wrong <= 0.14, name


def test_a_miss_is_shown_in_bold():
    assert cell([True] + [False] * 9) == "**10.0**"
    assert (
        cell([Interval(x, x - 1, x + 1, 0) for x in np.linspace(-2, 2, 100)]) == "**50.0** (0.53)"
    )
