"""The lifetime task through whole commands, on subscribers whose true hazards are known."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.datasets.subscribers import Subscribers
from churnflow.errors import InputError
from churnflow.stats import kaplan_meier
from churnflow.terms import Terms
from tests.pipeline import gym

pytestmark = pytest.mark.integration

COMPANY, HORIZON = Subscribers(8000), 3
COSTS = {"offer_cost": 15, "contact_cost": 2, "acceptance": 0.3}
QUICK = {"target": "churn", "id": "customer_id", "trials": 0, "jobs": 1}
TABLE = COMPANY.table()
TODAY = TABLE[TABLE["churn"] == 0].drop(columns="churn")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lifetime")


@pytest.fixture(scope="module")
def trained(folder):
    options = {"duration": "months", "revenue": "monthly_fee", "horizon": HORIZON} | COSTS
    return churnflow.run(
        TABLE, **QUICK, **options, profit_margin=0.5, name="life", by="plan", directory=folder
    )


def listed(folder, trained, table=TODAY, **options):
    result = churnflow.score(table, model=trained.model_uri, jobs=1, directory=folder, **options)
    return result.table.set_index("customer_id").loc[table["customer_id"]]


def truth(months):
    """Each present customer's chance to be still there after each of the next months."""
    ahead = TODAY["months"].to_numpy()[:, None] + np.arange(months)
    return np.cumprod(1 - np.take_along_axis(COMPANY.hazards[TODAY.index], ahead, axis=1), axis=1)


def test_it_is_tested_against_a_linear_hazard_and_kaplan_meier_and_becomes_champion(trained):
    test = trained.test
    assert test["concordance_low"] > 0.6
    assert test["concordance"] > test["baseline_concordance"] - 0.01
    assert test["brier"] < test["kaplan_meier_brier"]
    assert trained.promoted
    assert set(trained.segments["value"]) == {"Monthly", "Yearly"}
    assert all(trained.groups["rate_low"] < trained.groups["rate_high"])
    assert len(trained.groups) > 1


def test_new_customers_leave_as_kaplan_meier_says(folder, trained):
    curve = kaplan_meier(TABLE["months"], TABLE["churn"])
    for horizon in 1, 11, 12, 30:
        risks = listed(folder, trained, TABLE.assign(months=0), horizon=horizon)["probability"]
        assert risks.mean() == pytest.approx(1 - curve.at([horizon]).survival[0], rel=0.08)


def test_risks_and_lives_are_those_from_each_customers_tenure(folder, trained):
    table, staying = listed(folder, trained), truth(int(trained.test["lifetime_limit"]))
    assert np.corrcoef(table["probability"], 1 - staying[:, HORIZON - 1])[0, 1] > 0.85
    assert table["expected_lifetime"].mean() == pytest.approx(staying.sum(axis=1).mean(), rel=0.1)
    value = table["expected_lifetime"] * TODAY["monthly_fee"].to_numpy()
    np.testing.assert_allclose(table["lifetime_value"], value)
    np.testing.assert_allclose(table["value_at_risk"], table["probability"] * value)


def test_the_list_earns_nearly_what_the_truth_would_and_more_than_a_churn_list(folder, trained):
    staying = truth(int(trained.test["lifetime_limit"]))
    values = 0.5 * TODAY["monthly_fee"].to_numpy() * staying.sum(axis=1)
    gains = Terms(values, **COSTS).profit_at_risk(1 - staying[:, HORIZON - 1])
    earlier = COMPANY.table(-HORIZON).query("churn == 0").assign(churn=TABLE["churn"])
    plain = churnflow.run(
        earlier, **QUICK, **COSTS, value=values.mean(), families="GBM", directory=folder
    )
    own, its = (gains[listed(folder, each)["call"]].sum() for each in (trained, plain))
    assert own >= 0.9 * gains.clip(min=0).sum()
    assert own > its


def test_a_served_model_gives_what_the_list_has(folder, trained):
    stored = next(folder.glob(f"mlruns/*/models/{trained.model_uri.removeprefix('models:/')}/*"))
    served = mlflow.pyfunc.load_model(str(stored)).predict(TODAY)
    table, shared = (
        listed(folder, trained, reasons=2, top=len(TODAY)),
        ["probability", "lifetime_value"],
    )
    np.testing.assert_allclose(served[shared], table[shared])
    renewing = (TODAY["plan"] == "Yearly") & (TODAY["months"] == 11)
    is_plan = (table["reason_1"] + table["reason_2"]).str.contains("plan is Yearly").to_numpy()
    assert is_plan[renewing].mean() > 0.5
    assert not is_plan[TODAY["months"] == 2].any()


def test_a_table_without_tenures_is_refused_and_a_blank_fee_is_the_typical_one(folder, trained):
    with pytest.raises(InputError, match="0 for a new customer"):
        listed(folder, trained, TODAY.drop(columns="months"))
    blank = TODAY.assign(monthly_fee=TODAY["monthly_fee"].mask(TODAY.index == TODAY.index[0]))
    first = listed(folder, trained, blank).iloc[0]
    assert first["lifetime_value"] == pytest.approx(
        first["expected_lifetime"] * TABLE["monthly_fee"].median()
    )


def test_the_report_expects_the_risk_and_the_calls_of_todays_customers(folder, trained):
    table = listed(folder, trained)
    assert trained.test["predicted_rate"] == pytest.approx(table["probability"].mean(), rel=0.05)
    assert trained.test["calls"] == pytest.approx(table["call"].sum(), rel=0.1)


@pytest.mark.parametrize("factor", [30.4, 1 / 12])
def test_tenures_in_another_unit_are_refused(folder, trained, factor):
    table = TODAY.assign(months=factor * TODAY["months"])
    with pytest.raises(InputError, match="seems to have another unit"):
        listed(folder, trained, table)
    assert len(listed(folder, trained, table, allow_drift="months")) == len(TODAY)


def test_survivors_are_no_drift_and_one_who_came_back_can_be_called(folder, trained):
    earlier_stays = TODAY.assign(months=1, churn=1)
    table = pd.concat([earlier_stays, TODAY.assign(churn=0)])
    scored = churnflow.score(table, model=trained.model_uri, jobs=1, directory=folder)
    assert scored.calls == listed(folder, trained)["call"].sum()
    assert "drift" not in [each.code for each in scored.warnings]


def test_those_who_have_left_are_worth_nothing_more_and_come_last(folder, trained):
    table = listed(folder, trained, TABLE).sort_values("rank")
    future = ["expected_lifetime", "lifetime_value", "value_at_risk", "expected_profit"]
    assert table[future][len(TODAY) :].isna().all(axis=None)
    present = listed(folder, trained).sort_values("rank")
    pd.testing.assert_frame_equal(table[future][: len(TODAY)], present[future])


@pytest.mark.parametrize(
    ("name", "stayed", "left"),
    [
        ("churned", 0, 1),
        ("Has Left", "No", "Yes"),
        ("event", False, True),
        ("is_active", 1, 0),
        ("status", "Active", "Cancelled"),
        ("cancel_date", "", "2024-03-31"),
        ("Date of leaving", "31/12/9999", "31/03/24"),
    ],
)
def test_leavers_under_another_name_are_not_taken_for_customers(
    folder, trained, name, stayed, left
):
    renamed = TABLE.drop(columns="churn").assign(**{name: np.where(TABLE["churn"], left, stayed)})
    with pytest.raises(InputError, match=f"no column 'churn', but '{name}'"):
        listed(folder, trained, renamed)
    present = renamed.loc[TODAY.index].assign(auto_renew=TODAY.index % 2)
    assert len(listed(folder, trained, present)) == len(TODAY)


def test_monitor_allows_for_rounded_tenures_and_doubts_outcomes_without_any(tmp_path):
    random = np.random.default_rng(0)
    usage, age = random.normal(size=20_000).round(2), random.uniform(0, 60, 20_000)
    life = random.exponential(1 / (0.04 * np.exp(-0.6 * usage)))

    def export(later):
        months, churn = np.minimum(life, age + later).astype(int), life <= age + later
        return pd.DataFrame({"usage": usage, "months": months, "churn": churn}).reset_index(
            names="customer_id"
        )

    options = {"duration": "months", "horizon": 1, "families": "LR", "directory": tmp_path}
    trained = churnflow.run(export(0), **QUICK, **options)
    table = listed(tmp_path, trained, export(0).query("not churn")).reset_index()
    by_tenure = table.groupby("duration_so_far")["probability"].mean()
    assert by_tenure[0] == pytest.approx(by_tenure[1], rel=0.2)
    followed = churnflow.monitor(table, outcomes=export(3), directory=tmp_path)
    left = life[life > age] <= age[life > age] + 1
    assert followed.realised["churn_rate"] == pytest.approx(left.mean(), rel=0.1)
    assert (followed.advice, followed.conclusive) == ("keep", True)
    undated = churnflow.monitor(
        table, outcomes=export(3).drop(columns="months"), directory=tmp_path
    )
    assert not undated.conclusive


def test_monitor_counts_only_those_who_left_within_the_lists_horizon(folder, trained):
    table = listed(folder, trained).reset_index()

    def monitored(outcomes):
        return churnflow.monitor(table, outcomes=outcomes, directory=folder)

    just, long_after = (monitored(COMPANY.table(later)) for later in (HORIZON, 12))
    assert (just.advice, just.conclusive) == ("keep", True)
    assert long_after.realised == just.realised
    assert just.realised["churn_rate"] == COMPANY.table(HORIZON).loc[TODAY.index, "churn"].mean()
    with pytest.raises(InputError, match="later export"):
        monitored(COMPANY.table(1))
    shuffled = COMPANY.table(HORIZON).loc[TODAY.index]
    left = np.random.default_rng(0).permutation(shuffled["churn"])
    assert (
        monitored(shuffled.assign(churn=left, months=TODAY["months"] + HORIZON)).advice == "retrain"
    )


def test_a_challenger_with_other_bands_meets_the_champion_and_inherits_from_it(folder, trained):
    later = COMPANY.table(12)
    result = churnflow.run(
        later, **QUICK, duration="months", families="LR", name="life", directory=folder
    )
    assert "champion_concordance" in result.gate
    assert listed(folder, result)["horizon"].iloc[0] == HORIZON
    assert "lifetime_value" in result.test


def test_a_pipeline_lists_follows_up_and_is_replayed(tmp_path):
    tables, club = gym.tables(members=1500), gym.Gym(tmp_path)
    tables["contracts"]["fee"] = np.random.default_rng(1).choice([50, 150], 1500)
    contracts = gym.RECIPE["tables"]["contracts"] | {"keep": "distance,fee"}
    club.export(tables)
    club.describe(
        label={"table": "contracts", "kind": "duration", "revenue": "fee"},
        tables={"contracts": contracts},
    )
    club.plan(run={key: each for key, each in gym.RUN.items() if key != "value"})
    assert club.on("2025-04-02").steps == ["run", "score"]
    assert club.on("2025-06-02").steps[0] == "monitor"
    table = club.list_of("2025-06-01").merge(tables["contracts"])
    months = table["expected_lifetime"] * 12 / 365.25
    np.testing.assert_allclose(table["lifetime_value"], table["fee"] * months)
    assert table["call"].sum() == gym.CALLS
    periods = pd.DataFrame(churnflow.backtest(club.file, periods=1).periods)
    assert periods[["auc", "concordance"]].gt(0.65).all(axis=None)
    assert periods["calls"].iloc[0] > 0
