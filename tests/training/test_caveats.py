"""What the holdout finds wrong with a model is either put right or stored with it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from churnflow.errors import InputError
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.metrics.weights import class_weights
from churnflow.model.ensemble import shifted
from churnflow.monitoring.outcomes import UntreatedOutcomes
from churnflow.monitoring.performance import PerformanceCheck
from churnflow.monitoring.verdict import ListCheck
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.target import Target
from churnflow.tasks import CHURN, calibration, choose_task
from churnflow.tasks.recalibration import best_shift, calibration_test
from churnflow.training.refit import refitted
from churnflow.training.train import train_model
from tests.tables import campaign, churners, dataset, offers

OPTIONS = resolve(RunOptions, {"data": "table", "families": ["LR"], "trials": 0})


@pytest.fixture
def resources(tmp_path):
    return Resources(cache=PredictionCache(tmp_path, 1e9))


def months(*levels, rows=1500):
    """One period for each level of the log-odds."""
    random = np.random.default_rng(0)
    x = random.normal(size=rows * len(levels))
    churn = random.random(len(x)) < expit(x + np.repeat(levels, rows))
    month = np.repeat(np.arange(len(levels)), rows)
    return pd.DataFrame({"id": np.arange(len(x)), "month": month, "x": x, "churn": churn * 1})


def train(data, resources, options=OPTIONS):
    split = holdout_split(data, None, seed=0)
    return train_model(choose_task(data), split, options, resources), split


@pytest.mark.parametrize("latest", [-1.0, -3.0])
def test_a_model_is_stored_at_the_rate_of_its_latest_period(resources, latest):
    data = dataset(months(-2, -2, -2, latest), time="month")
    trained, split = train(data, resources)
    again = refitted(trained.model, trained.members, split.test, data, OPTIONS, resources)
    for model in trained.model, again:
        predicted = model.ensemble.scores(split.test.X).mean()
        assert predicted == pytest.approx(split.test.y.mean(), rel=0.02)
    figures = trained.result.test
    assert figures["predicted_rate"] == pytest.approx(split.train.y.mean(), rel=0.1)
    assert figures["shift"] == pytest.approx(latest + 2, abs=0.25)
    assert "rate_moved" in [getattr(each, "code", None) for each in trained.result.warnings]


@pytest.mark.parametrize("levels", [(-2, -2, -4), (2, 2, 4)])
def test_a_latest_period_that_lacks_most_events_stops_until_the_rate_is_given(resources, levels):
    data = dataset(months(*levels), time="month")
    with pytest.raises(InputError, match="--base-rate"):
        train(data, resources)
    trained, split = train(data, resources, OPTIONS.model_copy(update={"base_rate": 0.3}))
    weights = class_weights(split.test.y, 0.3)
    scores = trained.model.ensemble.scores(split.test.X)
    assert np.average(scores, weights=weights) == pytest.approx(0.3, abs=0.03)


def test_a_steady_rate_is_left_as_it_was_learned(resources):
    trained, _ = train(dataset(months(-2, -2, -2), time="month"), resources)
    assert trained.model.ensemble.shift == 0
    assert not trained.model.caveats


def test_a_model_of_noise_keeps_the_caveat_that_it_is_unreliable(resources):
    trained, _ = train(dataset(churners(600, strength=0)), resources)
    assert [(each.code, each.lasting) for each in trained.model.caveats] == [("unreliable", True)]


@pytest.mark.integration
def test_the_report_shows_every_caveat_that_the_model_stores(resources):
    data = campaign(offers())
    schema = replace(data.schema, treatment=replace(data.schema.treatment, selective=True))
    options = resolve(RunOptions, {"data": "table", "trees": 15, "trials": 0})
    trained, _ = train(replace(data, schema=schema), resources, options)
    assert [each.code for each in trained.model.caveats] == ["selective"]
    assert trained.model.caveats[0] in trained.result.verdict


def small_test(auc, auc_low, churners):
    figures = {"rows": 50 * churners, "churners": churners, "predicted_rate": 0.02}
    return figures | {"churn_rate": 0.02, "auc": auc, "auc_low": auc_low, "auc_se": 0.03}


def test_a_ranking_that_is_gone_is_seen_even_after_a_test_on_six_churners():
    random = np.random.default_rng(0)
    risks = expit(random.normal(-4.5, 1.2, 6000))
    at_random, by_risk = ((random.random(6000) < each) * 1 for each in (0.04, 2 * risks))
    for y, lost in (at_random, True), (by_risk, False):
        check = PerformanceCheck(
            CHURN, small_test(0.75, 0.42, 6), ScoredRows(Target(y), risks, 0.02)
        )
        assert check.ranking_fell == lost


@pytest.mark.parametrize(("churners", "sure"), [(60, True), (42, False)])
def test_a_rate_that_may_have_halved_is_no_proof_that_all_is_well(churners, sure):
    risks = np.linspace(0.039, 0.001, 3000)
    rows = ScoredRows(Target((np.arange(3000) < churners) * 1), risks, 0.02)
    check = PerformanceCheck(CHURN, small_test(0.66, 0.64, 20), rows)
    assert not check.rate_shift
    assert check.could_see_a_fall == sure


@pytest.mark.parametrize(
    ("factor", "advice"), [(1.4, "recalibrate"), (0.65, "recalibrate"), (1.12, "keep")]
)
def test_a_small_holdout_excuses_no_gap_that_a_large_list_proves(factor, advice):
    random = np.random.default_rng(0)
    risks = expit(random.normal(-4.5, 1.15, 100_000))
    y = (random.random(len(risks)) < factor * risks) * 1
    outcomes = UntreatedOutcomes(y, risks, {"matched": len(y)}, y < 0, risks[:0], risks)
    verdict = ListCheck(CHURN, small_test(0.77, 0.71, 20), outcomes).verdict
    assert (verdict.advice, verdict.is_conclusive) == (advice, True)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_gap_matters_by_its_share_of_the_rarer_class(mirrored):
    """Half of the rarer class has gone, which is under a tenth of the commoner one."""
    random = np.random.default_rng(0)
    risks = expit(random.normal(-2.05, 1, 20_000))
    y = (random.random(len(risks)) < shifted(risks, -0.85)).astype(int)
    if mirrored:
        y, risks = 1 - y, 1 - risks
    rows = ScoredRows(Target(y), risks, risks.mean())
    tested = {"rows": 4000, "auc": 0.75, "auc_se": 0.01}
    tested |= {"churn_rate": risks.mean(), "predicted_rate": risks.mean()}
    assert CHURN.rate_shift(tested, rows) == (1 if mirrored else -1)
    assert calibration.is_miscalibrated(rows)
    cured = replace(rows, scores=shifted(risks, best_shift(rows)))
    assert calibration_test(cured, risks, fitted=True)[0]
