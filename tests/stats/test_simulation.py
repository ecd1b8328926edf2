import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from churnflow.stats import intervals, paired
from experiments.simulations import (
    campaigns,
    comparisons,
    designs,
    holdout,
    lifetime,
    profit,
    settings,
    spend,
)
from experiments.simulations.__main__ import TRIALS
from experiments.simulations.table import MOST_FALSE, Interval, cell, coverage, repeat

SCRIPT = Path(__file__).parents[2] / "experiments" / "simulations" / "auc_tests.py"

ALPHA = 0.01
"""A row then fails at 11% of 300 trials, at 14% of 100, and at 23% of 30."""

SMALL = next(each for each in settings.SETTINGS if each.name == "200, 30%")
REPEATED_IDS = settings.Setting("small", 600, 0.25, copies=3)
FEW_CONTROLS = settings.Setting("few", 1200, 0.25)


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


def missed_targets(trial, setting, trials):
    """The rows that are wrong more often than chance explains, if each just met its target."""
    rows = repeat(trial, setting, trials)
    assert rows, "the trial claimed nothing"
    missed = []
    for name, claims in rows.items():
        if isinstance(claims[0], Interval):
            claims = [not each.low <= each.truth <= each.high for each in claims]
        if binom.sf(sum(claims) - 1, len(claims), MOST_FALSE) < ALPHA:
            missed.append(name)
    return missed


@pytest.fixture
def small_population(monkeypatch):
    monkeypatch.setattr(settings, "POPULATION", 150_000)


@pytest.mark.integration
@pytest.mark.usefixtures("small_population")
@pytest.mark.parametrize(
    ("trial", "setting", "trials"),
    [
        (holdout.churn_figures, REPEATED_IDS, 300),
        (holdout.run_verdicts, SMALL, 300),
        (holdout.gate, SMALL, 300),
        (holdout.product_gate, SMALL, 300),
        (profit.profit, REPEATED_IDS, 100),
        (campaigns.campaign, FEW_CONTROLS, 60),
        (campaigns.uplift, FEW_CONTROLS, 60),
        (campaigns.after_a_campaign, FEW_CONTROLS, 100),
        (designs.strata, SMALL, 100),
        (lifetime.lifetime_figures, REPEATED_IDS, 60),
        (lifetime.lifetime_verdicts, REPEATED_IDS, 100),
        (spend.spend_figures, REPEATED_IDS, 60),
        (spend.spend_verdicts, REPEATED_IDS, 60),
        *((trial, SMALL, 30) for trial in comparisons.TRIALS),
    ],
)
def test_intervals_hold_and_false_verdicts_are_rare(trial, setting, trials):
    assert missed_targets(trial, setting, trials) == []


@pytest.mark.integration
@pytest.mark.usefixtures("small_population")
def test_intervals_are_no_wider_than_needed():
    for name, claims in repeat(holdout.churn_figures, REPEATED_IDS, 150).items():
        assert 0.8 < coverage(claims)[1] < 1.4, name


@pytest.mark.integration
@pytest.mark.parametrize(
    ("trial", "trials", "kept", "row"),
    [
        (holdout.run_verdicts, 300, 0.7, "An equal is better or worse than LR"),
        (comparisons.one_split, 30, 0.5, "One split: of 6 equals, one is not as good"),
    ],
)
def test_a_standard_error_that_is_too_small_is_caught(monkeypatch, trial, trials, kept, row):
    honest = paired._error

    def too_small(*arguments):
        error, freedom = honest(*arguments)
        return kept * error, freedom

    monkeypatch.setattr(paired, "_error", too_small)
    assert row in missed_targets(trial, SMALL, trials)


@pytest.mark.integration
@pytest.mark.usefixtures("small_population")
def test_intervals_that_take_repeated_ids_for_independent_are_caught(monkeypatch):
    monkeypatch.setattr(intervals, "read_units", lambda groups, rows: np.arange(rows))
    assert "Churn rate" in missed_targets(holdout.churn_figures, REPEATED_IDS, 100)


@pytest.mark.integration
@pytest.mark.parametrize("trial", TRIALS.values())
def test_every_trial_still_runs_on_the_product(trial, monkeypatch):
    monkeypatch.setattr(settings, "POPULATION", 5000)
    # Every trial runs in one of these. Another AUC keeps their rough truths out of others' caches.
    chosen = [each for each in settings.SETTINGS if each.name in ("200, 30%", "--time")]
    assert any(repeat(trial, replace(each, auc=0.79), 1) for each in chosen)


def test_a_miss_is_shown_in_bold():
    assert cell([True] + [False] * 9) == "**10.0**"
    assert (
        cell([Interval(x, x - 1, x + 1, 0) for x in np.linspace(-2, 2, 100)]) == "**50.0** (0.53)"
    )
