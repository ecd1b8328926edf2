"""From a table of what customers spent to a list by value at risk, and round the loop."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.datasets import demo_purchases
from churnflow.errors import InputError
from churnflow.metrics import auc, gini
from tests.tables import churners
from tests.tasks.shop import COSTS, quarter, spenders, true_profits
from tests.workspace import PLAIN

SPEND = PLAIN | {"target": "spend"}
TERMS = COSTS | {"profit_margin": 0.3}


@pytest.mark.parametrize(
    ("spoil", "options", "said"),
    [
        (lambda y: y.mask(y.index == 6, -12.5), {}, "row 7.*-12.5.*negative spend \\(1 in all"),
        (lambda y: y.where(y.index < 50, 0), {}, "needs 50 buyers"),
        (lambda y: y.mask(y == 0), {}, "a blank may mean that nothing was spent"),
        (lambda y: y, {"value": 100}, "Omit --value"),
        (lambda y: y, {"base_rate": 0.1}, "--base-rate is a churn rate"),
        (lambda y: y, {"task": "value", "positive": "1"}, "are for classes"),
        (lambda y: y, {"task": "churn"}, "--task value"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_any_work(workspace, spoil, options, said):
    table = spenders(400)
    with pytest.raises(InputError, match=said):
        churnflow.run(table.assign(spend=spoil(table["spend"])), **SPEND | options)
    assert workspace.runs() == []


def test_a_margin_is_refused_where_no_value_is_predicted(workspace):
    with pytest.raises(InputError, match="--profit-margin is the share of a predicted value"):
        churnflow.run(churners(300), profit_margin=0.3, **PLAIN)


@pytest.mark.parametrize(
    ("name", "values", "is_amount"),
    [
        ("spend", [0, 19.99, 29.99], True),
        ("Revenue next year", [12, 340, 56], True),
        ("y", [0] * 100 + list(range(200)), True),
        ("spend_band", [0, 1, 2], False),
        ("product", [100, 200, 300], False),
    ],
)
def test_an_amount_is_told_from_classes(name, values, is_amount):
    table = spenders(300).drop(columns="spend").assign(**{name: np.resize(values, 300)})
    notes = churnflow.audit(table, target=name, id="id").columns.set_index("name")["note"]
    assert (notes[name] == "an amount") == is_amount


def test_the_audit_stops_what_follows_from_the_spend_but_not_a_fee_that_stayers_pay():
    table = spenders(1000)
    after = {"tax": (0.2 * table["spend"]).round(1), "orders": np.sign(table["spend"])}
    assert churnflow.audit(table.assign(**after), target="spend").leaks == ["tax", "orders"]
    flat = table.assign(spend=np.where(table.index % 25, table["last_spend"], 0))
    assert churnflow.audit(flat, target="spend", id="id").leaks == []


@pytest.mark.integration
def test_the_list_earns_nearly_all_that_can_be_earned_and_more_than_a_churn_list(workspace):
    past, later = spenders(5000), spenders(5000, seed=1, first_id=5000)
    trained = churnflow.run(past, target="spend", id="id", trials=0, name="shop", **TERMS)
    assert trained.promoted
    assert trained.warnings == []
    today = later.drop(columns="spend")
    listed = churnflow.score(today, model="models:/shop@champion", reasons=2).table

    left = past.assign(spend=past["spend"] == 0).rename(columns={"spend": "churn"})
    mean = 0.3 * past["spend"][past["spend"] > 0].mean()
    of_churn = churnflow.run(left, value=mean, **COSTS, **PLAIN).model_uri
    profits = pd.Series(true_profits(later, 0.3), later["id"])
    ours, churns = (
        profits[each["id"][each["call"]]].sum()
        for each in (listed, churnflow.score(today, model=of_churn).table)
    )
    assert ours >= 0.9 * profits.clip(lower=0).sum()
    assert ours > 1.3 * churns
    assert trained.test["profit_low"] < ours < trained.test["profit_high"]

    risk, value = listed["probability"], listed["value_if_retained"]
    np.testing.assert_allclose(listed["expected_spend"], (1 - risk) * value)
    np.testing.assert_allclose(listed["value_at_risk"], risk * value)
    offers = 8 * (1 - 0.7 * risk)
    np.testing.assert_allclose(listed["expected_profit"], 0.09 * risk * value - offers - 2)
    assert listed["reason_1"][:20].str.contains("worth more than most|idle|complaints").all()
    assert {"last_spend"} <= set(trained.groups["columns"][0])

    served = mlflow.pyfunc.load_model("models:/shop@champion").predict(today).set_index("id")
    np.testing.assert_allclose(served["value_at_risk"][listed["id"]], listed["value_at_risk"])
    with pytest.raises(InputError, match="'last_spend'"):
        churnflow.score(today.eval("last_spend = 100 * last_spend"), model=trained.model_uri)


@pytest.mark.integration
def test_the_figures_are_the_test_files_and_a_huge_customer_does_not_decide(workspace):
    past, later = spenders(1500), spenders(800, seed=1, first_id=1500)
    later.loc[later["last_spend"].idxmin(), "spend"] = 1e7
    trained = churnflow.run(past, test=later, name="shop", by="club", refit=False, **SPEND)
    rows = churnflow.score(later, model=trained.model_uri).table.merge(later)
    misses = rows["expected_spend"] - rows["spend"]
    expected = {
        "gini": gini(rows["spend"], rows["expected_spend"]),
        "last_period_gini": gini(rows["spend"], rows["last_spend"]),
        "auc": auc(rows["spend"] == 0, rows["probability"]),
        "rmse": np.sqrt(np.square(misses).mean()),
        "total_error": misses.sum() / rows["spend"].sum(),
    }
    assert {key: trained.test[key] for key in expected} == pytest.approx(expected)
    assert trained.test["gini"] < 0 > trained.test["baseline_gini"]
    assert trained.promoted
    assert "placeholders" in [each.code for each in trained.warnings]
    means = trained.segments.set_index("value")["expected_spend"]
    assert means["gold"] > 2 * means["none"]


@pytest.mark.integration
def test_a_total_comes_with_past_errors_and_a_campaign_is_measured_in_predicted_values(workspace):
    seasons = {1: 1.0, 2: 1.0, 3: 2.0, 4: 1.26}
    history = pd.concat(quarter(number, season=season) for number, season in seasons.items())
    trained = churnflow.run(history, name="shop", **SPEND, **COSTS)
    assert "In 3 past periods, the predicted total was between" in trained.verdict

    outcomes = quarter(5, 4000)
    today = outcomes.drop(columns=["spend", "label_end"])
    scoring = {"model": "models:/shop@champion", "control": 0.4, "output": "list.csv"}
    scored = churnflow.score(today, profit_margin=0.5, **scoring)
    listed = scored.table
    assert scored.expected_spend == pytest.approx(listed["expected_spend"].sum())
    assert scored.least_past_error == pytest.approx(-0.5, abs=0.07)
    arms = listed.dropna(subset="value_if_saved")
    np.testing.assert_allclose(arms["value_if_saved"], 0.5 * arms["value_if_retained"])

    # The offer keeps every other leaver.
    is_saved = outcomes["id"].isin(listed["id"][listed["call"]]) & (outcomes.index % 2 == 0)
    outcomes["spend"] = outcomes["spend"].mask(is_saved & (outcomes["spend"] == 0), 50.0)
    measured = churnflow.campaign(outcomes, target="spend")
    assert measured.acceptance_low < 0.5 < measured.acceptance_high
    assert measured.paid
    followed = churnflow.monitor("list.csv", outcomes)
    assert followed.campaign["profit"] == measured.profit
    assert followed.advice == "retrain"  # it learned from dearer seasons
    uncalled = listed[~listed["call"]].merge(outcomes, on="id")
    spent, expected = uncalled["spend"], uncalled["expected_spend"]
    assert followed.realised["gini"] == pytest.approx(gini(spent, expected))
    assert followed.realised["total_error"] == pytest.approx(expected.sum() / spent.sum() - 1)
    with pytest.raises(InputError, match="taken as they stand"):
        churnflow.campaign(outcomes, target="spend", profit_margin=0.2)


@pytest.mark.integration
def test_where_everyone_buys_spend_is_predicted_and_nobody_is_called(workspace):
    table = spenders(1500).query("spend > 0")
    trained = churnflow.run(table, name="shop", refit=True, by="club", **SPEND)
    assert trained.promoted
    assert trained.test["gini"] > 0.7
    assert "do not add the predictions up" in trained.verdict
    scored = churnflow.score(table, model=trained.model_uri, reasons=1, output="list.csv")
    assert scored.calls == 0
    assert "expected to spend" not in scored.summary
    assert gini(*scored.table.merge(table)[["spend", "expected_spend"]].T.to_numpy()) > 0.7
    with pytest.raises(InputError, match="cannot be monitored"):
        churnflow.monitor("list.csv", table)


@pytest.mark.integration
def test_noise_is_not_relied_on(workspace):
    trained = churnflow.run(spenders(1000)[["id", "noise", "spend"]], name="shop", **SPEND)
    assert not trained.promoted
    assert trained.verdict.startswith("Do not rely")


def test_a_latest_period_whose_spend_is_not_all_in_is_refused(workspace):
    history = pd.concat([quarter(1, 400), quarter(2, 400), quarter(3, 400, season=0.1)])
    with pytest.raises(InputError, match="not all in yet"):
        churnflow.run(history, **SPEND)


@pytest.mark.integration
def test_when_prices_double_monitor_says_so_and_a_new_model_replaces_the_champion(workspace):
    options = SPEND | COSTS | {"name": "shop"}
    churnflow.run(pd.concat([quarter(1), quarter(2)]), **options)
    dearer = [quarter(number, 4000, season=2) for number in (3, 4)]
    today = dearer[0].drop(columns=["spend", "label_end"])
    listed = churnflow.score(today, model="models:/shop@champion").table
    assert churnflow.monitor(listed, outcomes=quarter(3, 4000)).advice == "keep"
    assert churnflow.monitor(listed, outcomes=dearer[0]).advice == "retrain"
    retrained = churnflow.run(pd.concat(dearer), **options)
    assert retrained.gate["p_value"] > 0.05
    assert retrained.promoted


@pytest.mark.integration
def test_those_who_have_lapsed_are_expected_to_spend_nothing(workspace):
    log = {"id": "customer_id", "date": "day", "amount": "paid", "horizon": 60}
    cutoffs = "2025-02-01,2025-04-01,2025-06-01,2025-08-01"
    past = churnflow.snapshot(demo_purchases(), **log, label="spend", cutoffs=cutoffs).table
    model = churnflow.run(past, **SPEND | {"id": "customer_id"}).model_uri
    everyone, active = (
        churnflow.score(
            churnflow.snapshot(demo_purchases(), **log, label="none", active=days).table,
            model=model,
        )
        for days in (999, 60)
    )
    assert everyone.expected_spend == pytest.approx(active.expected_spend)
    assert everyone.table["value_if_retained"].count() == active.listed < everyone.listed
