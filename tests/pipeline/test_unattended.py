"""What befalls a job that nobody watches. The gym's lists of October and November are written."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from tests.pipeline.gym import CALLS, RECIPE, RUN, Gym, tables

pytestmark = pytest.mark.integration

DECEMBER = "2024-12-01"


def called(listed):
    return set(listed["member"][listed["call"]])


def test_a_period_is_done_once_and_in_the_files_folder(gym, workspace):
    done = workspace.json(f"pipeline gym/gym.yaml --as-of {DECEMBER}")
    assert (done["steps"], done["advice"], done["champion"]) == (["monitor", "score"], "keep", 1)
    assert done["output"] == str(gym.folder / "lists" / f"{DECEMBER}.csv")
    assert done["calls"] == len(called(gym.list_of(DECEMBER))) == CALLS
    november = gym.list_of("2024-11-01")
    assert not called(gym.list_of(DECEMBER)) & {*november["member"][november["control"]]}
    assert not workspace.runs()

    with Path(done["output"]).open("a") as listed:
        listed.write("an agent's note\n")
    again = workspace.json("pipeline gym/gym.yaml --as-of 2024-12-19")
    assert again == done | {"steps": [], "warnings": []}
    assert Path(done["output"]).read_text().endswith("note\n")
    assert gym.on("2024-11-05").steps == []
    with pytest.raises(InputError, match="is over"):
        gym.on("2024-09-01")

    kept_by_mlflow = [gym.folder / "mlflow.db", *(gym.folder / "mlruns").rglob("*.*")]
    for file in [Path(done["report"]), *filter(Path.is_file, kept_by_mlflow)]:
        assert not any(member.encode() in file.read_bytes() for member in called(november)), file


def test_a_late_run_follows_up_all_that_is_due_and_calls_nobody_who_has_left(gym):
    result = gym.on("2025-02-25")
    assert (result.as_of, result.steps[0]) == ("2025-02-01", "monitor")
    assert result.campaigns["treated"] == 2 * CALLS
    ends = tables()["contracts"].set_index("member")["ends"]
    listed = gym.list_of("2025-02-01")
    has_left = listed["member"].map(ends) < "2025-02-24"
    assert not listed["call"][has_left].any()
    assert result.calls == listed["call"].sum() < CALLS


def test_a_stopped_export_writes_no_list_and_the_next_run_does(gym):
    whole = tables()
    gym.export({"visits": whole["visits"].query("day < '2024-11-10'")})
    with pytest.raises(InputError, match="2024-11-09"):
        gym.on(DECEMBER)
    assert len(gym.contacts()) == 2
    gym.export(whole)
    assert gym.on(DECEMBER).steps == ["monitor", "score"]


def test_the_champion_writes_the_list_when_training_fails(gym, workspace):
    gym.plan(run=RUN | {"drop": "absent"})
    failed = workspace.json(f"pipeline gym/gym.yaml --as-of {DECEMBER}", status=1)
    assert (failed["steps"], failed["failed"]) == (["monitor", "score"], ["run"])
    assert "absent" in failed["warnings"][0]
    written = Path(failed["output"]).stat().st_mtime_ns

    # Mended, it is tried again. The gate keeps the champion, which is no failure.
    gym.plan(run=RUN | {"drop": "contracts_count"})
    mended = workspace.json(f"pipeline gym/gym.yaml --as-of {DECEMBER}")
    assert (mended["steps"], mended["champion"]) == (["run"], 1)
    assert Path(failed["output"]).stat().st_mtime_ns == written


@pytest.mark.slow
def test_without_a_champion_a_refusal_leaves_no_list(new_gym, workspace):
    new_gym.export(tables(members=150))
    refused = workspace.json("pipeline gym.yaml --as-of 2024-10-01", status=3)
    assert (refused["steps"], refused["champion"], refused["output"]) == (["run"], None, None)


@pytest.mark.slow
def test_a_new_label_needs_a_new_name_and_new_columns_a_new_model(gym):
    gym.describe(horizon="2 months")
    with pytest.raises(InputError, match="another `name`"):
        gym.on(DECEMBER)
    renamed = {"contracts": RECIPE["tables"]["contracts"]}
    gym.describe(tables=renamed | {"entries": {"date": "day", "source": "visits.parquet"}})
    result = gym.on(DECEMBER)
    assert (result.steps, result.champion) == (["monitor", "run", "score"], 2)


def test_a_file_of_the_users_stops_the_job_before_any_step(gym):
    own = gym.folder / "lists" / f"{DECEMBER}.csv"
    own.write_text("member,note\nM00001,call after six\n")
    with pytest.raises(InputError, match="not a list"):
        gym.on(DECEMBER)
    assert own.read_text().endswith("six\n")
    assert not (gym.folder / "churnflow-pipeline" / "gym" / "2024-10-01" / "monitor.html").exists()


@pytest.mark.slow
def test_a_short_list_without_controls_in_a_database_is_remembered(gym):
    output = {"output": "sqlite:///crm.db", "output_table": "calls"}
    gym.plan(run=RUN | {"offer_cost": 18}, score={"top": 30, "budget": 400} | output)
    called_in = {}
    for month in DECEMBER, "2025-01-01":
        assert gym.on(month).calls == 400 // 20
        with closing(sqlite3.connect(gym.folder / "crm.db")) as database:
            called_in[month] = called(
                pd.read_sql("SELECT * FROM calls", database).astype({"call": bool})
            )
    assert not called_in[DECEMBER] & called_in["2025-01-01"]
    assert gym.on("2025-01-02").steps == []


def test_a_lost_journal_loses_no_campaign(gym):
    shutil.rmtree(gym.folder / "churnflow-pipeline")
    result = gym.on(DECEMBER)
    assert (result.steps, result.advice) == (["monitor", "score"], "keep")
    assert result.campaigns["treated"] == CALLS


def test_cron_without_the_stores_variable_does_not_start_afresh(gym, workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    with pytest.raises(InputError, match="Set MLFLOW_TRACKING_URI"):
        gym.on(DECEMBER)


@pytest.mark.slow
def test_an_offer_that_does_nothing_is_stopped_and_another_may_be_tried(new_gym):
    new_gym.export(tables(members=40_000))
    terms = RUN | {"offer_cost": 60, "contact_cost": 10, "acceptance": 0.9}
    new_gym.plan(run=terms, score={"control": 0.5})
    first, later = new_gym.on("2024-10-01"), new_gym.on(DECEMBER)
    assert first.calls > 50
    assert (later.stop_offer, later.calls) == (True, 0)
    assert later.campaigns["profit_high"] < 0
    new_gym.plan(run=terms | {"offer_cost": 20}, score={"control": 0.5})
    another = new_gym.on("2025-01-01")
    assert (another.stop_offer, another.measured_acceptance) == (False, None)
    assert another.calls > 50


@pytest.mark.parametrize(
    ("every", "horizon", "days"),
    [
        ("week", 21, ["2024-10-07", "2024-11-04"]),
        ("quarter", "1 month", ["2025-01-01", "2025-04-01"]),
    ],
)
@pytest.mark.slow
def test_weekly_and_quarterly_jobs(new_gym, every, horizon, days):
    new_gym.describe(cutoffs={"from": "2024-04-01", "every": every}, horizon=horizon)
    first, second = map(new_gym.on, days)
    assert first.steps == ["run", "score"]
    assert (second.steps[0], second.campaigns["treated"]) == ("monitor", first.calls)


@pytest.mark.slow
def test_two_at_once_do_the_work_once(gym, workspace):
    jobs = [workspace.start(f"pipeline gym/gym.yaml --as-of {DECEMBER} --json") for _ in range(2)]
    steps = sorted(json.loads(job.communicate()[0])["steps"] for job in jobs)
    assert steps == [[], ["monitor", "score"]]
    assert [job.returncode for job in jobs] == [0, 0]
    assert len(gym.contacts()) == 3


@pytest.mark.slow
def test_a_job_for_the_next_product(workspace):
    churnflow.datasets.demo_purchases(800).to_parquet("purchases.parquet")
    label = {"table": "purchases", "kind": "next", "amount": "paid", "category": "category"}
    shop = Gym(workspace.folder)
    cutoffs = {"from": "2025-01-01", "every": "month"}
    shop.describe(
        id="customer_id", cutoffs=cutoffs, label=label, tables={"purchases": {"date": "day"}}
    )
    shop.plan(run={"families": "LR", "trials": 0, "jobs": 1}, score={})
    first, second = shop.on("2025-05-01"), shop.on("2025-06-01")
    assert (first.steps, first.calls, second.advice) == (["run", "score"], None, "keep")
    assert "prediction" in shop.list_of("2025-06-01")
    replayed = churnflow.backtest(shop.file, periods=1)
    assert (replayed.periods["auc"][0] > 0.55, replayed.profit) == (True, None)


def test_another_pipelines_list_is_not_replaced(gym):
    gym.on(DECEMBER)
    gym.plan(name="other")
    with pytest.raises(InputError, match="another pipeline"):
        gym.on(DECEMBER)
