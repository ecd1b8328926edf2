"""What one command knew, the next knows: the label, the period, the terms and the churn rate."""

import pandas as pd
import pytest

import churnflow
from churnflow.datasets import demo_purchases
from churnflow.errors import InputError
from churnflow.tracking.opening import open_model
from tests.tables import after_calls, called, controls, month, unlabelled
from tests.workspace import PLAIN, TERMS

CHAMPION = "models:/churn@champion"
RUN = PLAIN | {"name": "churn"}
WITH_C = {"slopes": (1.0, 0.6, 0.8)}


def listed(table, **options):
    return churnflow.score(unlabelled(table), model=CHAMPION, jobs=1, **options).table


def history(*numbers, **options):
    return pd.concat([month(number, **options) for number in numbers], ignore_index=True)


@pytest.fixture(scope="module")
def champion(shared_workspace):
    table = history(1, 2).assign(label_definition="no purchase; horizon 28 days")
    assert churnflow.run(table, **RUN, **TERMS).promoted


@pytest.mark.parametrize("command", [churnflow.monitor, churnflow.recalibrate])
@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (month(4), "is of 2025-03-01, and the outcomes table has no row"),
        (month(3, shift=1.3, days=90), "over 90 days, not over 28 days"),
        (month(3).assign(label_definition="spends less; horizon 28 days"), "is defined as"),
    ],
    ids=["period", "horizon", "definition"],
)
def test_outcomes_that_do_not_fit_the_list_are_refused(champion, command, outcomes, cause):
    with pytest.raises(InputError, match=cause):
        command(listed(month(3)), outcomes)


def test_a_list_of_training_rows_shows_nothing(champion):
    replay = listed(month(1))
    told = churnflow.monitor(replay, history(1, 2), exit_code=True)
    assert (told.advice, told.conclusive, told.exit_status) == ("keep", False, 6)
    assert not churnflow.recalibrate(replay, month(1, shift=1)).promoted


def test_an_older_list_undoes_neither_a_recalibration_nor_an_alarm(champion, shared_workspace):
    march, june = listed(month(3)), listed(month(6))
    assert churnflow.monitor(june, month(6, shift=1)).advice == "recalibrate"
    assert churnflow.recalibrate(june, month(6, shift=1)).promoted
    try:
        told = churnflow.monitor(march, month(3, shift=-1), exit_code=True)
        assert (told.advice, told.exit_status) == ("keep", 0)
        assert not churnflow.recalibrate(march, month(3)).promoted
        rate = month(7, shift=1)["churn"].mean()
        assert listed(month(7))["probability"].mean() == pytest.approx(rate, abs=0.02)
        tags = shared_workspace.client.get_model_version("churn", "1").tags
        assert (tags["monitor.period"], tags["monitor.advice"]) == ("2025-06-01", "recalibrate")
    finally:
        churnflow.rollback("churn")


def test_the_gate_refuses_a_file_of_another_horizon(champion):
    churnflow.recalibrate(listed(month(3)), month(3))
    with pytest.raises(InputError, match="over 90 days"):
        churnflow.promote("churn", version=2, data=month(5, days=90))


@pytest.mark.integration
def test_a_list_without_a_period_finds_its_own_by_its_probabilities(champion):
    bare = listed(month(4).drop(columns="cutoff"))
    found = churnflow.monitor(bare, history(3, 4, 5))
    assert found.realised == churnflow.monitor(listed(month(4)), month(4)).realised
    with pytest.raises(InputError, match="as they were scored"):
        churnflow.monitor(bare, month(5))


@pytest.mark.integration
def test_offers_do_not_hide_a_rise_of_the_churn_rate(champion):
    table = month(4, 12_000, shift=0.5)
    calls = listed(table)
    outcomes = after_calls(table, calls, 0.5)
    assert not churnflow.monitor(calls, outcomes).conclusive
    with pytest.raises(InputError, match="--offered call"):
        churnflow.recalibrate(calls, outcomes)
    assert churnflow.monitor(calls, outcomes, offered="call").advice == "recalibrate"


@pytest.mark.integration
def test_a_challenger_keeps_the_champions_terms_and_its_newer_churn_rate(workspace):
    churnflow.run(history(1, 2, **WITH_C), **RUN, **TERMS, budget=1700, drop="c")
    assert churnflow.recalibrate(listed(month(6)), month(6, shift=1, **WITH_C)).promoted
    retrained = churnflow.run(history(1, 2, 3, **WITH_C), **RUN, offer_cost=32)
    assert retrained.promoted
    assert not retrained.warnings
    calls, rate = listed(month(7)), month(7, shift=1, **WITH_C)["churn"].mean()
    assert calls["call"].sum() == 1700 // 34
    assert calls["probability"].mean() == pytest.approx(rate, abs=0.02)


@pytest.mark.integration
def test_a_version_is_refused_for_another_label_or_for_lacking_the_terms(workspace):
    churnflow.run(history(1, 2, **WITH_C), **RUN)
    assert churnflow.run(history(1, 2, **WITH_C), **RUN, **TERMS, drop="c", force=True).promoted
    longer = churnflow.run(history(1, 5, days=90, shift=1, **WITH_C), **RUN)
    assert "over 28 days, not over 90 days" in longer.gate["reason"]
    bare = churnflow.promote("churn", version=1, data=month(4, **WITH_C))
    assert "lacks the champion's --value 400" in bare.gate["reason"]
    assert [longer.promoted, bare.promoted] == [False, False]


@pytest.mark.integration
def test_an_over_sampled_table_keeps_the_champions_base_rate(workspace):
    churnflow.run(month(1, shift=2, **WITH_C), **RUN, base_rate=0.05, drop="c")
    assert churnflow.run(month(3, shift=2, **WITH_C), **RUN).test["churn_rate"] == 0.05


@pytest.mark.integration
def test_a_refit_with_a_test_file_knows_when_its_labels_end(workspace):
    train, test = (month(number).drop(columns="label_end") for number in (1, 5))
    uri = churnflow.run(train, test=test, time="cutoff", horizon=90, refit=True, **PLAIN).model_uri
    end = pd.Timestamp(open_model(uri).model.fingerprints.labels_end, unit="D")
    assert end == pd.Timestamp("2025-07-30")


@pytest.mark.integration
def test_retraining_leaves_out_the_called_and_believes_what_their_offer_did(workspace):
    churnflow.run(history(1, 2), **RUN, **TERMS)
    march, april = month(3, 12_000), month(4, 12_000)
    worked = after_calls(march, listed(march, control=0.3), 0.9)
    retrained = churnflow.run(pd.concat([worked, month(6)]), **PLAIN, **TERMS)
    again = churnflow.score(unlabelled(march), model=retrained.model_uri, contacts="none").table
    riskiest = march["churn"][march["id"].isin(again["id"][:1000])].mean()
    assert again["probability"][:1000].mean() == pytest.approx(riskiest, abs=0.06)
    assert retrained.test["profit"] > 0

    placebo = listed(april, control=0.3)
    assert churnflow.monitor(placebo, april).campaign["stop_offer"]
    table = pd.concat([april, month(6)])
    assert churnflow.run(table, **RUN, force=True).test["calls"] < 50
    assert "--acceptance 0.3" in churnflow.run(table, **RUN, offer_cost=5).verdict, "another offer"


@pytest.mark.integration
def test_the_training_table_itself_is_no_follow_up_and_no_campaign(workspace):
    table = month(1).drop(columns=["cutoff", "label_end"])
    first = churnflow.run(table, **RUN, **TERMS)
    assert not churnflow.monitor(listed(table), table).conclusive
    churnflow.score(table, model=CHAMPION, control=0.2)
    assert churnflow.run(table, **PLAIN, **TERMS).test == first.test


@pytest.mark.integration
def test_a_model_no_better_than_guessing_calls_nobody(workspace):
    noise = month(1, 600, shift=1, slopes=(0, 0, 0))
    uri = churnflow.run(noise, **PLAIN, **TERMS).model_uri
    assert not called(churnflow.score(unlabelled(month(2)), model=uri, value=5000).table)


@pytest.mark.integration
def test_calls_that_lost_money_on_the_holdout_are_not_advised(workspace):
    later = month(3, shift=-0.5, slopes=(0.25, 0.15, 0))
    found = churnflow.run(pd.concat([month(1), later]), **PLAIN, **TERMS | {"value": 170})
    assert (found.test["calls"], found.test["profit"]) == (0, 0)
    assert "would have lost" in found.verdict
    assert not called(churnflow.score(unlabelled(month(4)), model=found.model_uri).table)


@pytest.mark.integration
def test_a_value_in_another_unit_stops_the_list_though_the_model_ignores_it(workspace):
    table = month(1).assign(fee=lambda table: 400 + 50 * table["c"])
    uri = churnflow.run(table, **PLAIN, **TERMS | {"value": "fee"}, drop="fee").model_uri
    cents = unlabelled(table).assign(fee=100 * table["fee"])
    with pytest.raises(InputError, match="--allow-drift"):
        churnflow.score(cents, model=uri)
    assert churnflow.score(cents, model=uri, allow_drift="fee").calls > 2900


@pytest.mark.integration
def test_an_uplift_model_of_the_listed_calls_only_customers_like_them(workspace):
    churnflow.run(history(1, 2), **RUN, **TERMS)
    march = month(3, 30_000)
    calls = listed(march, control=0.5, top=5000)
    outcomes = after_calls(march, calls[calls["id"].isin(march["id"][march["c"] > 0])], 0.8)
    costs = {"value": 400, "offer_cost": 1, "contact_cost": 1}
    uplift = churnflow.run(outcomes, treatment="call", **PLAIN, **costs).model_uri
    later = unlabelled(month(6, 6000))
    risk = listed(later).set_index("id")["probability"]
    chosen = called(churnflow.score(later, model=uplift).table)
    assert len(chosen) > 300
    assert (risk[list(chosen)] > calls["probability"].min() - 0.02).mean() > 0.98


@pytest.mark.integration
def test_numbered_periods_have_windows_too_and_a_challenger_keeps_the_horizon(workspace):
    def numbered(*numbers):
        table = history(*numbers, **WITH_C).drop(columns="label_end")
        return table.assign(cutoff=table["cutoff"].dt.month).rename(columns={"cutoff": "period"})

    churnflow.run(numbered(1, 3), time="period", horizon=2, drop="c", **RUN, **TERMS)
    assert churnflow.run(numbered(1, 3), time="period", **RUN).promoted
    with pytest.raises(InputError, match="lacks that column"):
        listed(numbered(5).drop(columns="period"), control=0.2)
    held_out = controls(listed(numbered(5), control=0.2))
    assert [bool(held_out & called(listed(numbered(n)))) for n in (6, 7)] == [False, True]


def test_a_few_days_are_no_horizon_for_whole_months(workspace):
    table = history(1, 2).drop(columns="label_end")
    table["cutoff"] = table["cutoff"].dt.strftime("%Y%m")
    with pytest.raises(InputError, match="'3 months'"):
        churnflow.run(table, time="cutoff", horizon=3, **PLAIN)


@pytest.mark.integration
def test_another_models_campaign_bars_its_customers_if_they_are_the_same_people(workspace):
    for name, slopes in ("churn", (1, 0, 0)), ("alike", (1, 0.3, 0)), ("other", (0, 0, 1)):
        churnflow.run(month(1, slopes=slopes), **RUN | {"name": name}, **TERMS)
    first, today = listed(month(3), control=0.2), unlabelled(month(3))
    alike = churnflow.score(today, model="models:/alike@champion").table
    assert not called(alike) & (called(first) | controls(first))
    with pytest.raises(InputError, match="a history of its own"):
        churnflow.score(today, model="models:/other@champion")


@pytest.mark.integration
def test_without_periods_a_table_is_placed_by_who_is_in_it(workspace):
    january = month(1, 6000).drop(columns=["cutoff", "label_end"])
    churnflow.run(month(9).drop(columns=["cutoff", "label_end"]), **RUN, **TERMS)
    first = listed(january, control=0.3, as_of="2025-01-01")
    january = after_calls(january, first, 0.5)
    february = month(2, 6000).drop(columns=["cutoff", "label_end"])[january["churn"] == 0]
    second = churnflow.score(february, model=CHAMPION, control=0.3, as_of="2025-02-01").table

    codes = {notice.code: notice for notice in churnflow.run(january, **PLAIN).warnings}
    assert "list 1 of" in codes["history_used"]
    plain = churnflow.score(unlabelled(january), model=CHAMPION, contacts="none").table
    assert not churnflow.monitor(plain, february, contacts="none").conclusive
    with pytest.raises(InputError, match="from before the campaign"):
        churnflow.campaign(february, target="churn", lists=second)
    assert not churnflow.recalibrate(second, february).promoted


def test_outcomes_are_refused_while_the_window_is_open(champion):
    table = month(3).drop(columns="label_end").assign(cutoff=pd.Timestamp.today().normalize())
    calls = listed(table, control=0.2, contacts="none")
    with pytest.raises(InputError, match="Wait until then"):
        churnflow.recalibrate(calls, table)
    with pytest.raises(InputError, match="Wait until then"):
        churnflow.campaign(table, target="churn", lists=calls)


@pytest.mark.integration
def test_todays_snapshot_of_a_log_need_not_know_the_models_horizon(workspace):
    log = {"log": demo_purchases(1500), "id": "customer_id", "date": "day", "amount": "paid"}
    table = churnflow.snapshot(**log, horizon=45, cutoffs=["2025-03-01", "2025-06-01"]).table
    uri = churnflow.run(table, **PLAIN | {"id": "customer_id"}, **TERMS).model_uri

    def top(**options):
        today = churnflow.snapshot(**log, label="none", cutoffs="2025-09-01", **options).table
        return churnflow.score(today, model=uri, top=100).table["customer_id"].tolist()

    assert top() == top(horizon=45)
    with pytest.raises(InputError, match="--horizon '45 days'"):
        top(horizon=20)
