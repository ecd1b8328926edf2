import numpy as np
import pytest

from churnflow.evaluation.candidates import FoldResult, Predictions
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import cross_validation
from churnflow.studies.result import ranking_verdict
from churnflow.tasks import CHURN
from tests.tables import churners, dataset

ROWS = dataset(churners(2000))
FOLDS = cross_validation(ROWS, 5, 2, seed=0)
NOISE, OTHER = np.random.default_rng(0).normal(size=(2, 2000))
BEST = 2.5 * ROWS.y + NOISE


def compared(**scores):
    """Each candidate has one set of scores, or one for each repeat."""
    predictions = []
    for name, given in scores.items():
        by_repeat = np.broadcast_to(given, (5, 2000))
        results = [FoldResult(by_repeat[fold.repeat, fold.tested]) for fold in FOLDS]
        predictions.append(Predictions(name, {}, list(FOLDS), results))
    return Comparison(CHURN, ROWS, FOLDS, predictions)


def erratic(worst):
    return [BEST] * 4 + [worst * ROWS.y + NOISE]


def test_an_erratic_candidate_far_behind_is_neither_as_good_nor_proven_worse():
    comparison = compared(best=BEST, erratic=erratic(0))
    assert comparison.leaderboard["p_value"][1] > 0.05
    assert comparison.as_good_as_best() == comparison.as_good_as_best("error") == ["best"]
    assert "erratic is behind, but too erratic" in ranking_verdict(comparison)[-1]


def test_nobody_below_a_significantly_worse_candidate_is_as_good():
    assert compared(best=BEST, erratic=erratic(2)).as_good_as_best() == ["best", "erratic"]
    board = compared(best=BEST, steady=BEST - 0.02 * ROWS.y, erratic=erratic(2)).leaderboard
    assert board["name"].tolist() == ["best", "steady", "erratic"]
    assert board["as_good_as_best"].tolist() == [True, False, False]


def test_a_candidate_that_loses_to_the_runner_up_is_not_as_good():
    second = 2.45 * ROWS.y + OTHER
    comparison = compared(best=BEST, second=second, third=second - 0.02 * ROWS.y)
    assert comparison.pvalue("best", "third") > 0.05
    assert comparison.as_good_as_best() == ["best", "second"]


def test_a_planned_pair_is_corrected_only_over_the_planned_ones():
    comparison = compared(best=BEST, second=2.2 * ROWS.y + OTHER, noise=NOISE, other=OTHER)
    raw = comparison.difference("best", "second").pvalue
    assert comparison.pvalue("best", "second") == pytest.approx(2 * raw)
    assert comparison.planning([("second", "best")]).pvalue("best", "second") == pytest.approx(raw)


def test_only_equal_predictions_have_a_certain_difference():
    comparison = compared(a=20 * ROWS.y + NOISE, twin=20 * ROWS.y + NOISE, b=20 * ROWS.y + OTHER)
    assert comparison.interval("a", "twin") == (0, 0)
    low, high = comparison.interval("a", "b")
    assert low < -0.001 < 0.001 < high
