from dataclasses import replace

import numpy as np
import pytest

from churnflow.data.seen_rows import fingerprints_of
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.run import RunOptions
from churnflow.target import Target
from churnflow.tasks import CHURN, NEXT_PRODUCT, calibration
from churnflow.tasks.earnings import measure_earnings
from churnflow.terms import Terms
from tests.tables import churners, dataset

ROWS = dataset(churners(1000))
RISKS = np.random.default_rng(0).uniform(0.05, 0.3, 1000)


def earnings(cut, budget=None):
    policy = CallPolicy(Terms(budget=budget), cut)
    split = HoldoutSplit(ROWS, ROWS, "", fingerprints_of(ROWS), 5000)
    return measure_earnings(policy, split, RISKS, RunOptions(data="table"))


def test_calling_everyone_is_as_uncertain_as_the_churn_rate():
    figures, rate = earnings(cut=-11).figures, ROWS.y.mean()
    width = 2 * 1.96 * 5000 * 67 * np.sqrt(rate * (1 - rate) / 1000)
    assert figures["profit_high"] - figures["profit_low"] == pytest.approx(width, rel=0.06)


def test_only_a_policy_that_calls_nobody_has_a_certain_profit():
    for certain in earnings(cut=None), earnings(cut=0, budget=10):
        assert certain.figures["profit_low"] == certain.figures["profit_high"] == 0
        assert "call nobody" in certain.advice
    unmet = earnings(cut=50).figures
    assert unmet["profit_low"] < unmet["profit"] == 0 < unmet["profit_high"]


def test_a_list_by_risk_is_called_the_best_only_where_all_are_worth_the_same():
    alike = earnings(cut=0)
    by_value = replace(alike, policy=CallPolicy(Terms("worth"), 0))
    assert "in hindsight" in alike.section.text
    assert "in hindsight" not in by_value.section.text


def test_a_budget_for_fewer_calls_than_a_row_stands_for_is_spent():
    assert earnings(cut=0, budget=35).figures["calls"] == 3


@pytest.mark.parametrize("scores", [ROWS.y * 1.0, np.full(1000, 0.2)])
def test_perfect_and_constant_scores_have_no_certain_figure(scores):
    tested = HoldoutEvaluation(CHURN, ScoredRows(ROWS.target, scores, ROWS.y.mean()))
    for name, (low, high) in tested.intervals.items():
        assert low <= tested.metrics[name] <= high > low + 0.001


def test_top_three_is_certain_only_among_three_classes():
    y = np.repeat(np.arange(4), [400, 300, 280, 20])
    scores = np.tile([0.4, 0.3, 0.2, 0.1], (1000, 1))
    intervals = HoldoutEvaluation(NEXT_PRODUCT, ScoredRows(Target(y), scores, 0.1)).intervals
    assert intervals["top3"] == pytest.approx((0.969, 0.988), abs=0.001)
    assert all(high > low + 0.001 for low, high in intervals.values())
    three = ScoredRows(Target(y[:980]), scores[:980, :3], 0.1)
    assert HoldoutEvaluation(NEXT_PRODUCT, three).intervals["top3"] == (1, 1)


def test_the_churn_rates_interval_ignores_the_model_and_a_base_rate_is_given():
    def interval(scores, base_rate=None):
        return list(
            calibration.rates(ScoredRows(ROWS.target, scores, 0.2, None, base_rate)).values()
        )[2:]

    assert interval(ROWS.y * 1.0) == interval(RISKS)
    assert interval(RISKS, 0.05) == [0.05, 0.05]
    assert calibration.is_miscalibrated(ScoredRows(ROWS.target, RISKS, 0.2, None, 0.05))
