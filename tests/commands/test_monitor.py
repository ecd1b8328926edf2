import shutil

import numpy as np
import pandas as pd
import pytest

from churnflow.tracking.opening import open_model
from churnflow.tracking.pyfunc import save_pyfunc
from tests.tables import churners
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

TODAY = churners(4000, seed=1, strength=1.5, first_id=5000)
SHUFFLED = TODAY.assign(churn=churners(4000, seed=2, strength=1.5)["churn"])


@pytest.fixture(scope="module")
def models(shared_workspace):
    """Version 1, which knows little, and version 2, the champion."""
    shared_workspace.write("train.csv", churners(2500, strength=1.5))
    shared_workspace.write("today.csv", TODAY.drop(columns="churn"))
    run = f"run train.csv --target churn --id id --name churn {QUICK}"
    return [shared_workspace.json(f"{run} {more}")["model_uri"] for more in ("--drop tenure", "")]


@pytest.fixture(scope="module")
def listed(shared_workspace, models):
    shared_workspace.json("score today.csv --model models:/churn@champion --output whole.csv")
    return pd.read_csv("whole.csv", dtype={"id": str})


@pytest.fixture(scope="module")
def called(listed):
    return TODAY["id"].isin(listed.query("call")["id"])


@pytest.fixture
def monitor(shared_workspace, listed):
    def monitor(outcomes=TODAY, options="", table=listed, fails=False):
        shared_workspace.write("list.csv", table)
        shared_workspace.write("outcomes.csv", outcomes[["id", "churn"]])
        run = shared_workspace.error if fails else shared_workspace.json
        return run(f"monitor list.csv outcomes.csv {options}")

    return monitor


def verdict(answer):
    return answer["verdict"] if answer["conclusive"] else f"{answer['verdict']}?"


def test_a_model_that_holds_is_kept_and_unmatched_ids_are_counted(
    shared_workspace, models, monitor
):
    answer = monitor(pd.concat([TODAY[10:], churners(7, first_id=90_000), TODAY[-3:]]))
    assert (verdict(answer), answer["model"]) == ("keep", models[1])
    assert answer["ids"] == {"matched": 3990, "without_outcome": 10, "not_listed": 7, "offered": 0}
    logged = shared_workspace.client.get_logged_model(models[1].removeprefix("models:/"))
    metrics = {metric.key: metric.value for metric in logged.metrics}
    assert metrics["promised/auc"] == metrics["test/auc"] != metrics["realised/auc"]


@pytest.mark.parametrize("label", ["No", "Yes"])
def test_a_churn_rate_that_has_moved_means_retrain(monitor, label):
    moved = TODAY["churn"].where(TODAY.index % 5 < (2 if label == "No" else 4), label)
    assert verdict(monitor(TODAY.assign(churn=moved))) == "retrain"


def test_a_lost_ranking_means_retrain_even_among_the_uncalled(monitor):
    assert verdict(monitor(SHUFFLED)) == verdict(monitor(SHUFFLED, "--offered call")) == "retrain"


def test_a_part_of_the_list_is_judged_as_a_part(monitor, listed, called):
    top = listed[:600]
    for answer in (
        monitor(TODAY[called]),
        monitor(TODAY, table=top),
        monitor(TODAY[TODAY["id"].isin(top["id"])], table=top),
    ):
        assert verdict(answer) == "keep?"
        assert answer["promised"]["auc"] == pytest.approx(answer["realised"]["auc"], abs=0.04)
        assert answer["warnings"][-1].startswith("Cannot tell")
    uncalled = monitor(TODAY[~called])
    assert uncalled["verdict"] == "keep"
    assert f"rests on {(~called).sum():,} of 4,000 customers" in uncalled["reason"]


@pytest.mark.parametrize("gone", [slice(0), slice(280)])
def test_a_model_gone_half_blind_is_not_excused_by_a_few_unmatched_customers(monitor, listed, gone):
    by_contract = (TODAY["churn"] == "Yes").groupby(TODAY["contract"]).transform("mean")
    blind = listed.assign(id=TODAY["id"], probability=by_contract, call=False)
    outcomes = pd.concat([TODAY.drop(TODAY.index[gone]), churners(250, first_id=90_000)])
    answer = monitor(outcomes, table=blind)
    assert verdict(answer) == "keep?"
    assert "tells these customers apart much less" in answer["reason"]


def test_a_campaign_that_worked_is_not_blamed_on_the_model(monitor, called):
    outcomes = TODAY.assign(churn=TODAY["churn"].mask(called & (TODAY.index % 2 == 0), "No"))
    forgotten, told = monitor(outcomes), monitor(outcomes, "--offered call")
    assert verdict(forgotten) == "keep?"
    assert "--offered call" in forgotten["reason"]
    assert (told["verdict"], told["ids"]["offered"]) == ("keep", called.sum())


@pytest.mark.parametrize(("dropped", "fate"), [("Yes", "left"), ("No", "stayed")])
def test_outcomes_that_lack_many_of_one_class_are_not_blamed_either(monitor, dropped, fate):
    answer = monitor(TODAY[(TODAY["churn"] != dropped) | (TODAY.index % 3 == 0)])
    assert verdict(answer) == "keep?"
    assert f"if most of them {fate}" in answer["reason"]


def test_the_model_that_wrote_the_list_is_judged_and_tagged(shared_workspace, models, monitor):
    shared_workspace.json("score today.csv --model models:/churn/1 --output old.csv")
    old, versions = pd.read_csv("old.csv", dtype={"id": str}), shared_workspace.client
    before = versions.get_model_version("churn", "2").tags
    answer = monitor(table=old)
    assert (answer["verdict"], answer["model"], set(old["model"])) == (
        "keep",
        models[0],
        {models[0]},
    )
    assert versions.get_model_version("churn", "1").tags["monitor.run_id"] == answer["run_id"]
    assert versions.get_model_version("churn", "2").tags == before
    refusal = monitor(table=old, options="--model models:/churn@champion", fails=True)
    assert f"was written by {models[0]}" in refusal


def test_a_list_that_names_no_model_needs_one(monitor, listed):
    old = listed.drop(columns=["model", "scored_on"])
    assert "--model" in monitor(table=old, fails=True)
    assert verdict(monitor(table=old, options="--model models:/churn@champion")) == "keep"


def test_a_folder_that_now_holds_another_model_is_not_taken_for_it(
    shared_workspace, models, monitor
):
    save_pyfunc(open_model(models[0]).model, shared_workspace.folder / "live")
    shared_workspace.json("score today.csv --model live --output old.csv")
    old = pd.read_csv("old.csv", dtype={"id": str})
    shutil.move("live", "retired")
    save_pyfunc(open_model(models[1]).model, shared_workspace.folder / "live")
    assert "give --model" in monitor(table=old, fails=True)
    assert monitor(table=old, options="--model retired")["verdict"] == "keep"


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (TODAY.query("churn == 'Yes'"), "Every outcome in it is 'Yes'"),
        (TODAY.assign(id=np.arange(5000, 9000)), "leading zeros"),
        (TODAY[:12], "Only 12 listed customers"),
        (pd.concat([TODAY, SHUFFLED]), "has another outcome"),
    ],
)
def test_outcomes_that_cannot_serve_are_refused_for_their_own_cause(monitor, outcomes, message):
    assert message in monitor(outcomes, fails=True)


def test_an_offer_in_any_of_a_customers_rows_counts(shared_workspace, listed, called):
    contacts = pd.concat([TODAY.assign(offer="No"), TODAY[called].assign(offer="Yes")])
    shared_workspace.write("contacts.csv", contacts)
    shared_workspace.write("later.csv", TODAY)
    shared_workspace.write("log.csv", pd.concat([listed.assign(call=False), listed]))
    for files in ("whole.csv contacts.csv --offered offer", "log.csv later.csv --offered call"):
        assert shared_workspace.json(f"monitor {files}")["ids"]["offered"] == called.sum()
