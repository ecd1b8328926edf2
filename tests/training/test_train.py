import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from churnflow.data.seen_rows import seen_rows
from churnflow.errors import InputError
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.metrics import auc, empc, lift, wpcc
from churnflow.monitoring.drift import DriftDetector
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.tasks import CHURN, infer_task
from churnflow.training import tune
from churnflow.training.selection import (
    Finalist,
    Round,
    assemble,
    choose,
    simplest_of_the_best,
)
from churnflow.training.train import train_model
from tests.tables import churners, dataset, shoppers

pytestmark = pytest.mark.integration


def options_with(**given):
    return resolve(RunOptions, {"data": "table", "trees": 15, "trials": 0} | given)


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    return partial(Resources, cache=PredictionCache(tmp_path_factory.mktemp("cache"), 1e9))


@pytest.fixture(scope="module")
def run(resources):
    def run(frame, test=None, **given):
        options = options_with(**given)
        split = holdout_split(dataset(frame, options.value_columns), test, options.seed)
        task = infer_task(split.train.schema.classes)
        trained = train_model(task, split, options, resources())

        return trained.result, trained.model, split

    return run


def search(data, resources, **given):
    options = options_with(**given)
    with resources.runner(CHURN, data, 0) as runner:
        return tune.run_search(CHURN, runner, options, tune.SHORT_SWEEP)


def test_the_headline_is_the_models_own_figure_on_rows_that_it_never_saw(run):
    result, model, split = run(churners(2500))
    assert result.test["auc"] == auc(split.test.y, model.ensemble.scores(split.test.X))
    assert result.test["auc_low"] < result.test["auc"] < result.test["auc_high"]
    assert not seen_rows(model.fingerprints, split.test).any()
    assert seen_rows(model.fingerprints, split.train).all()


@pytest.mark.parametrize(
    ("values", "winner"),
    [([0.8, 0.8002, 0.8004], 0), ([0.8, 0.8015, 0.8018], 1), ([3, 3.001, 2], 0)],
)
def test_of_near_equals_the_simplest_wins(values, winner):
    finalists = [Finalist([], None, value) for value in values]
    assert simplest_of_the_best(finalists) is finalists[winner]


def test_a_tuned_finalist_wins_only_outright():
    blend = Finalist([], None, 0.8001)
    assert simplest_of_the_best([Finalist([], None, 0.8, tuned=True), blend]) is blend
    assert simplest_of_the_best([Finalist([], None, 0.8002, tuned=True), blend]) is not blend


def test_where_a_logit_is_the_truth_nothing_is_called_better_and_the_drivers_are_right(run):
    result, _, _ = run(churners(2500))
    assert "significantly better" not in result.verdict
    assert "too good" not in result.verdict
    tables = {each.key: each.frame for part in result.content.all_sections for each in part.tables}
    first_bands = tables["drivers"].groupby("Column", sort=False)["Band"].first()
    assert set(first_bands.index[:3]) == {"tenure", "complaints", "contract"}
    assert first_bands["contract"] == "monthly"


def test_on_noise_the_search_is_optimistic_and_the_test_is_not(run):
    holdout = dataset(churners(8000, seed=1, strength=0, first_id=1000))
    result, model, _ = run(churners(400, strength=0), holdout, trials=25)
    assert result.figures["search/best"][-1] > 0.54
    assert result.test["auc"] == pytest.approx(0.5, abs=0.02)
    assert result.verdict.startswith("Do not rely on this model")
    assert "Call " not in result.verdict
    assert list(model.caveats) == result.content.caveats


@pytest.mark.parametrize(
    ("metric", "measure"),
    [
        ("auc", lambda y, scores, rate: auc(y, scores)),
        ("lift", lift),
        ("empc", lambda y, scores, rate: empc(y, scores).profit),
        ("wpcc", lambda y, scores, rate: wpcc(y, (scores > 0.5).astype(int))),
    ],
)
def test_the_search_maximises_the_metric_asked_for(resources, metric, measure):
    data = dataset(churners(700))
    found = search(data, resources(), metric=metric)
    for trial in found.trials:
        fold, scores = found.folds[0], trial.predictions.results[0].scores
        expected = measure(data.y[fold.tested], scores, data.y[~fold.tested].mean())
        assert trial.folds[metric][0] == pytest.approx(expected)


def churning_at(rate, rows, seed):
    pool = churners(2 * rows, seed, strength=2)
    churned, wanted = pool["churn"] == "Yes", round(rate * rows)
    return dataset(pd.concat([pool[churned][:wanted], pool[~churned][: rows - wanted]]))


@pytest.mark.parametrize("rate", [0.2, 0.03])
def test_a_model_trained_at_fifty_fifty_predicts_the_true_rate(resources, rate):
    data, fresh = churning_at(rate, 3000, seed=0), churning_at(rate, 20_000, seed=1)
    found = search(data, resources(), trees=60)
    halved = next(trial for trial in found.trials if trial.params.get("sampling_rate") == 0.5)
    assert halved.predictions.by_row().mean() > 1.5 * rate
    choice = choose(CHURN, found, [Round(found, [found.trials[0], halved])])
    ensemble, _ = assemble(CHURN, choice.finalists[1], found)
    assert [member.name for member in ensemble.members] == ["RF 50%"]
    assert ensemble.scores(fresh.X).mean() == pytest.approx(rate, rel=0.1)


def test_the_base_rate_undoes_an_over_sampled_export(run):
    everyone = churners(6000, strength=2)
    churned = everyone["churn"] == "Yes"
    raw = everyone[churned | (np.arange(6000) % 4 == 0)]
    result, model, _ = run(raw, base_rate=churned.mean())
    assert model.predict(everyone)["probability"].mean() == pytest.approx(churned.mean(), rel=0.1)
    assert result.test["top_decile_lift"] > 2.3  # the export itself cannot show more than 2

    def drift(frame):
        watch = DriftDetector(model.profiles)
        watch.see(dataset(frame).X)
        return watch.warnings()

    assert drift(churners(6000, seed=1, strength=2)) == []
    assert drift(pd.concat([everyone[churned], raw[::10]])) != []


def test_the_promised_profit_holds_on_new_customers(run):
    money = {"value": "spend", "offer_cost": 4, "contact_cost": 1, "acceptance": 0.5}
    result, model, _ = run(churners(2500), **money)
    assert not any("placeholders" in warning for warning in result.warnings)
    fresh = churners(25_000, seed=1)
    probability = model.predict(fresh)["probability"].to_numpy()
    called = model.policy.expected_profit(probability, fresh) >= model.policy.cut
    earned = np.where(fresh["churn"] == "Yes", 0.5 * (fresh["spend"] - 4) - 1, -5)
    assert result.test["profit_low"] < earned[called].sum() / 10 < result.test["profit_high"]
    assert earned[called].sum() > max(0, earned.sum())
    assert result.test["calls"] == pytest.approx(called.sum() / 10, rel=0.15)


def test_the_verdict_gives_the_cut_off_and_the_report_spells_money_in_full(run):
    money = {"value": 1_500_000, "offer_cost": 90_000, "contact_cost": 1, "acceptance": 0.125}
    result, model, _ = run(churners(2500), **money)
    (cut,) = re.findall(r"churn probability of ([\d.]+)% or more", result.verdict)
    around = model.policy.expected_profit(float(cut) / 100 + np.array([-0.001, 0.001]), {})
    assert around[0] < model.policy.cut < around[1]
    assert "worth 1,500,000" in result.content.facts["Costs"]
    assert "12.5% stay" in result.content.facts["Costs"]


def test_the_profit_curve_ends_soon_after_its_peak(run):
    result, _, _ = run(churners(2500), value=25)
    charts = {each.key: each for part in result.content.sections for each in part.charts}
    curve, chosen = charts["profit"].lines
    assert 0 < chosen.x[0] < curve.x[-1] < 0.5
    assert curve.y.max() > np.ptp(curve.y) / 5


def test_a_budget_caps_the_calls_and_a_hopeless_offer_makes_none(run):
    capped, model, _ = run(churners(2500), budget=1100)
    (last,) = re.findall(r"ends near a churn probability of ([\d.]+)%", capped.verdict)
    risks = model.predict(churners(2500))["probability"]
    assert float(last) / 100 == pytest.approx(risks.nlargest(100).min(), abs=0.04)
    assert 90 <= capped.test["calls"] <= 100
    assert capped.verdict.startswith("This advice rests on placeholders")
    assert any("placeholders: --value 200" in warning for warning in capped.warnings)
    hopeless, _, _ = run(churners(2500), value=5)
    assert (hopeless.test["calls"], hopeless.test["profit"]) == (0, 0)
    assert "call nobody" in hopeless.verdict


def test_next_product_goes_the_same_way(run):
    result, model, _ = run(shoppers(800), attributes="price", trials=2)
    assert any(name.startswith(("conditional", "CL")) for name in result.comparison.scored)
    assert result.test["wpcc"] > 0.6
    predicted = model.predict(shoppers(5, seed=1))
    assert list(predicted)[:3] == ["id", "prediction", "probability_fridge"]
    np.testing.assert_allclose(predicted.filter(like="probability").sum(axis=1), 1)
    with pytest.raises(InputError, match="--metric lift needs two classes"):
        run(shoppers(300), metric="lift")


@pytest.mark.parametrize("share", [1, 0.6])
def test_a_leak_that_takes_two_columns_is_doubted_and_named(run, share):
    """Billing stopped early for this `share` of the churners, and for no stayer."""
    frame, random = churners(1500), np.random.default_rng(0)
    stopped = (frame["churn"] == "Yes") & (random.random(1500) < share)
    frame.insert(1, "months", random.integers(20, 120, 1500))
    frame.insert(1, "billed", frame["months"] - stopped * random.integers(8, 16, 1500))
    result, model, _ = run(frame)
    assert result.verdict.startswith("This may be too good to be true")
    assert list(model.caveats) == result.content.sentences[:1]
    assert {"billed", "months"} <= set(re.findall(r"'(\w+)'", model.caveats[0]))
    assert "'noise'" not in model.caveats[0]
