"""What every task must do. A new task needs a table in TABLES, and nothing else here."""

from html import unescape

import numpy as np
import pandas as pd
import pytest

from churnflow.commands.score.shortlist import in_order
from churnflow.datasets import demo_subscribers
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.contributions import to_likeliest
from churnflow.model.deployable import Model
from churnflow.monitoring.outcomes import UntreatedOutcomes
from churnflow.monitoring.verdict import ListCheck
from churnflow.options.run import RunOptions
from churnflow.report.page import render
from churnflow.tasks import TASKS, choose_task, task_of
from churnflow.training.decisions import against_chance
from churnflow.training.train import train_model
from tests.tables import amounts, campaign, churners, dataset, lives, offers, shoppers
from tests.tasks.shop import spenders

pytestmark = pytest.mark.integration

TABLES = {
    "churn": lambda seed: churners(700, seed, 2),
    "next_product": lambda seed: shoppers(700, seed),
    "uplift": lambda seed: offers(2000, seed, 2),
    "uplift_raise": lambda seed: offers(2000, seed, -2),
    "lifetime": lambda seed: demo_subscribers(1500, seed),
    "value": lambda seed: spenders(1000, seed),
}
GOALS = {"uplift": "prevent", "uplift_raise": "raise"}


def typed(task, table):
    if task.key == "value":
        return amounts(table)
    if task.key == "lifetime":
        return lives(table, id=None, drop="customer_id")
    return (
        campaign(table, goal=GOALS[task.key], positive="Yes")
        if task.key in GOALS
        else dataset(table)
    )


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    task = TASKS[request.param]
    return task.for_schema(typed(task, TABLES[task.key](0)).schema)


@pytest.fixture(scope="module")
def data(task):
    return typed(task, TABLES[task.key](0))


@pytest.fixture(scope="module")
def trained(task, data):
    options = RunOptions(data="table", trees=5, trials=0)
    return train_model(task, holdout_split(data, None, 0), options, Resources())


@pytest.fixture(scope="module")
def model(trained):
    return trained.model


@pytest.fixture(scope="module")
def rows(model, data):
    return ScoredRows(data.target, model.ensemble.scores(data.X), data.y.mean())


def test_it_is_chosen_for_its_table(task, data):
    assert choose_task(data).key == task.key


def test_mcnemars_rows_are_as_often_right_as_the_metric_says_even_with_ties(task, rows):
    if task.error_metric is None:
        pytest.skip("no row is right or wrong")
    tied = ScoredRows(rows.target, (rows.scores > 0.02).astype(float), rows.depth)
    figure, right = task.measure(tied)[task.error_metric], np.mean(task.predicted(tied) == rows.y)
    assert min(abs(right - figure), abs(1 - right - figure)) < 0.02


def test_scores_and_probabilities_say_the_same(task, rows):
    if not task.is_classifier:
        pytest.skip("its scores are no probabilities of classes")
    probabilities = task.output.to_probabilities(rows.scores)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(task.output.to_scores(probabilities), rows.scores)


def test_every_metric_prefers_the_model_to_its_shuffled_scores(task, rows):
    shuffled = ScoredRows(
        rows.target, np.random.default_rng(0).permutation(rows.scores), rows.depth
    )
    for metric in task.metrics:
        gain = metric.value(rows) - metric.value(shuffled)
        always_hit = metric.key == "top3" and rows.scores.shape[1] <= 3
        assert always_hit or (gain > 0 if metric.greater_is_better else gain < 0), metric.key
    assert task.metrics[0].value(shuffled) == pytest.approx(task.chance(shuffled), abs=0.07)
    assert against_chance(task, rows).passed
    assert not against_chance(task, shuffled).passed


def test_every_metric_has_an_interval_and_the_first_a_paired_test(task, rows):
    test = HoldoutEvaluation(task, rows)
    assert all(low <= test.metrics[key] <= high for key, (low, high) in test.intervals.items())
    first = task.metrics[0].key
    assert test.influences[first].estimate == pytest.approx(test.metrics[first])
    assert {task.error_metric or first, *task.headlines} <= set(test.intervals)


def test_the_blend_is_calibrated(task, rows):
    if task.key == "lifetime":
        pytest.skip("test_lifetime.py holds its curves to Kaplan-Meier's")
    if task.key == "value":
        pytest.skip("test_hurdle.py checks both parts of its blend")
    if task.key in GOALS:
        member = rows.scores**2
        predicted = task.fit_blend([member], rows.target).blend.apply([member]).mean(axis=0)
        rates = [rows.y[rows.target.arm == arm].mean() for arm in (0, 1)]
        np.testing.assert_allclose(predicted, rates, atol=0.04)
        return
    sharpened = task.output.to_probabilities(rows.scores) ** 3
    member = task.output.to_scores(sharpened / sharpened.sum(axis=1, keepdims=True))
    blended = task.fit_blend([member], rows.target).blend.apply([member])
    predicted = task.output.to_probabilities(blended).mean(axis=0)
    np.testing.assert_allclose(predicted, np.bincount(rows.y) / len(rows.y), atol=0.002)


def test_its_list_is_in_order_and_gives_the_scores_back(task, model, rows):
    if task.key == "lifetime":
        pytest.skip("a list has one point of each curve")
    classes = model.schema.classes
    table = model.policy.annotate(task.output.tabulate(rows.scores, classes), {})
    listed = in_order(table, model.policy)
    assert listed[model.policy.order[0]].is_monotonic_decreasing
    output = task.monitoring.output
    read = output.read_scores(lambda name: listed[name].sort_index().to_numpy(), classes)
    monitored = rows.scores if task.monitoring is task else rows.scores[:, 0]
    np.testing.assert_allclose(read, monitored, atol=1e-15)


def test_it_is_stored_with_the_model(task, model, tmp_path):
    model.save(tmp_path)
    assert f'"task": "{task.key}"' in (tmp_path / "model.json").read_text()
    loaded, frame = Model.load(tmp_path), TABLES[task.key](1)
    assert (task_of(loaded).key, loaded.policy) == (task.key, model.policy)
    pd.testing.assert_frame_equal(loaded.predict(frame), model.predict(frame))
    assert list(loaded.predict(frame[:0])) == list(loaded.predict(frame))


def test_its_predictions_have_reasons(task, model, data):
    found = to_likeliest(model.ensemble.explained, data.X[:20], model.profiles)
    assert 0.05 < found.by_column.max() < 1


def test_the_summary_opens_the_report(task, trained):
    result = trained.result
    assert result.content.verdict[0] in unescape(render(result.content).html)
    assert result.content.headlines
    assert result.content.facts["Outcome"]
    assert {metric.key for metric in task.metrics} <= set(result.test)


def test_monitoring_keeps_a_sound_model_and_not_a_broken_one(task, model):
    if task.key == "lifetime":
        pytest.skip("test_lifetime.py follows a list up with later durations")
    table = pd.concat(TABLES[task.key](seed) for seed in (1, 2))
    later = typed(task, table.assign(id=range(len(table))))
    later = later.take(later.untreated)
    classes = model.schema.classes
    listed = task.output.tabulate(model.ensemble.scores(later.X), classes)
    scores = task.monitoring.output.read_scores(lambda name: listed[name].to_numpy(), classes)
    nobody = np.zeros(len(later), bool)

    def retrain(y):
        outcomes = UntreatedOutcomes(y, scores, {"matched": len(y)}, nobody, scores[:0], scores)
        return ListCheck(task.monitoring, model.test_metrics, outcomes).verdict.advice != "keep"

    outcomes = later.y if classes else (later.y == 0).astype(int)
    assert not retrain(outcomes)
    assert retrain(np.random.default_rng(0).permutation(outcomes))
