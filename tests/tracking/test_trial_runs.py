"""The search as MLflow stores it."""

import json
import re
from dataclasses import replace
from html import unescape
from pathlib import Path
from threading import Event

import mlflow
import pandas as pd
import pytest

import churnflow
from churnflow.errors import StorageError
from churnflow.evaluation import workers
from churnflow.tracking import studies
from churnflow.tracking.views import VIEW_TAG, newest_view
from tests.tables import churners, shoppers
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

DATA = "data.csv --target churn --id id"
SETTINGS = ("sampling_rate", "churner_weight", "mtry", "m")


def children(workspace, answer, level):
    return workspace.runs(
        f"tags.mlflow.parentRunId = '{answer['run_id']}' AND tags.level = '{level}'"
    )


def test_every_trial_is_a_run_with_the_papers_names(workspace):
    workspace.write("data.csv", churners(400))
    answer = workspace.json(f"tune {DATA} --trees 5 --trials 16 --families RF,RMNL")
    table = pd.read_csv(workspace.artifact(answer["run_id"], "tables/trials.csv"), index_col="name")
    trials = {run.info.run_name: run for run in children(workspace, answer, "trial")}
    assert set(trials) == set(table.index)
    assert set(table["state"]) == {"complete", "pruned"}
    for name, run in trials.items():
        row, data = table.loc[name], run.data
        assert (run.info.status, data.tags["state"]) == ("FINISHED", row["state"])
        assert data.params["family"] == row["family"]
        logged = {key: float(data.params[key]) for key in SETTINGS if key in data.params}
        assert logged == row[list(SETTINGS)].dropna().to_dict()
        assert {"sampling_rate", "churner_weight"} <= set(logged)
        assert data.metrics["search_auc"] == pytest.approx(row["search_auc"])
        assert data.metrics[f"{row['family']}/search_auc"] == data.metrics["search_auc"]
        assert {key: data.metrics[key] for key in logged} == logged
        for metric in "auc", "lift", "error":
            steps = workspace.client.get_metric_history(run.info.run_id, f"fold/{metric}")
            assert len(steps) == (5 if row["state"] == "complete" else 2)
            mean = sum(step.value for step in steps) / len(steps)
            assert data.metrics[f"{metric}_mean"] == pytest.approx(mean)

    history = workspace.client.get_metric_history(answer["run_id"], "search/value")
    assert [step.value for step in history] == pytest.approx(table["search_auc"].tolist())
    (chosen,) = workspace.runs("tags.chosen = 'true'")
    assert chosen.info.run_name == table["search_auc"].idxmax()


def test_the_best_is_the_one_that_the_verdict_names_and_cut_charts_say_so(workspace, monkeypatch):
    monkeypatch.setattr("churnflow.tracking.study_views.PAGE_RUNS", 3)
    workspace.write("data.csv", churners(400))
    answer = workspace.json(f"tune {DATA} --trees 5 --trials 0 --families RF,RNB --metric lift")
    parent = workspace.client.get_run(answer["run_id"]).data
    board = pd.DataFrame(answer["leaderboard"]).set_index("name")
    assert parent.tags["best"] != board.index[0], "this table no longer tells lift from AUC"
    assert f"{parent.tags['best']} is the best" in answer["verdict"]
    assert parent.metrics["best/lift"] == board["lift"].max()
    tags = workspace.client.get_experiment_by_name("churnflow").tags
    assert "RF trials in the best 3 of 7" in tags[f"{VIEW_TAG}{answer['run_id']}-charts"]


def test_trials_are_logged_while_the_search_goes_on(workspace, monkeypatch):
    workspace.write("data.csv", churners(300))
    fit_fold, log_trial = workers.fit_fold, studies.log_trial
    tuning, logged, waits = Event(), Event(), []

    def slow_store(*arguments):
        waits.append(tuning.wait(60))
        log_trial(*arguments)
        logged.set()

    def watching(rows, fit, threads):
        if "trial" in fit.candidates[0].name:  # which comes after the initial ones
            tuning.set()
            waits.append(logged.wait(60))
        return fit_fold(rows, fit, threads)

    monkeypatch.setattr(studies, "log_trial", slow_store)
    monkeypatch.setattr(workers, "fit_fold", watching)
    printed = workspace.invoke(f"tune {DATA} --trees 5 --trials 2 --families RF --jobs 1")
    assert all(waits)
    assert len(workspace.runs("tags.level = 'trial' AND status = 'FINISHED'")) == 8
    assert "Watch the trials" in printed.stderr


@pytest.mark.parametrize("failing", [0, 7])
def test_a_trial_that_cannot_be_logged_fails_the_study(workspace, monkeypatch, failing):
    workspace.write("data.csv", churners(300))
    log_trial = studies.log_trial

    def refusing(run, objective, trial):
        is_failing = trial.params["trial"] == failing
        log_trial(replace(run, experiment_id="99") if is_failing else run, objective, trial)

    monkeypatch.setattr(studies, "log_trial", refusing)
    with pytest.raises(StorageError, match="99"):
        churnflow.tune(data="data.csv", target="churn", id="id", trees=5, trials=2, families="RF")
    (study,) = workspace.runs("tags.level = 'study'")
    assert study.info.status == "FAILED"


def test_multiclass_logs_each_m_with_its_out_of_bag_figures(workspace):
    workspace.write("data.csv", shoppers(200))
    answer = workspace.json("multiclass data.csv --target bought --trees 9 --members 10 --trials 1")
    trials = [run.data for run in children(workspace, answer, "trial")]
    assert sorted(each.params["family"] for each in trials) == sorted(["RF", "RMNL", "RNB"] * 2)
    assert all(("mtry" in each.params) != ("m" in each.params) for each in trials)
    tested = set(children(workspace, answer, "config")[0].data.metrics)
    assert tested & set(trials[0].metrics) == {"fit_seconds"}
    table = pd.read_csv(workspace.artifact(answer["run_id"], "tables/table_2.csv"), index_col="m")
    logged = {
        int(each.params["m"]): each.metrics["out_of_bag/wpcc"]
        for each in trials
        if each.params["family"] == "RMNL"
    }
    tags = workspace.client.get_experiment_by_name("churnflow").tags
    view = json.loads(json.loads(tags[f"{VIEW_TAG}{answer['run_id']}-charts"])["state"])
    axes = {(chart["xaxis"]["key"], chart["yaxis"]["key"]) for chart in view["compareRunCharts"]}
    assert axes == {("mtry", "RF/search_wpcc"), ("m", "RMNL/search_wpcc"), ("m", "RNB/search_wpcc")}
    assert logged == pytest.approx(table["RMNL_100 wPCC"].to_dict())


def test_run_marks_and_names_its_model_and_says_how_to_score(workspace):
    churners(600).to_csv("data.csv", sep=";", index=False)
    answer = workspace.json(f"run {DATA} {QUICK} --name loyalty --separator ';'")
    (chosen,) = workspace.runs("tags.chosen = 'true'")
    assert chosen.info.run_name == answer["winner"]
    model = workspace.client.get_logged_model(answer["model_uri"].removeprefix("models:/"))
    assert model.name.startswith(f"loyalty-{answer['winner'][:2]}")

    command = "score today.csv --model models:/loyalty@champion '--separator=;' --output list.csv"
    assert command in unescape(re.sub("<[^>]*>", "", Path(answer["report"]).read_text()))
    refused = workspace.json(f"run {DATA} {QUICK} --name loyalty --separator ';' --families RNB")
    assert "go on using the champion" in refused["verdict"]
    assert refused["model_uri"] not in Path(refused["report"]).read_text()
    Path("data.csv").rename("today.csv")
    assert workspace.json(command)["rows"] == 600
    as_released = f"runs:/{answer['run_id']}/model"
    listed = workspace.json(f"score today.csv --model {as_released} --output list.csv")
    assert listed["model"] == answer["model_uri"]
    mlflow.set_tracking_uri(workspace.uri)
    try:
        assert len(mlflow.pyfunc.load_model(as_released).predict(churners(3))) == 3
    finally:
        mlflow.set_tracking_uri(None)


def test_the_ui_passes_over_a_deleted_study(workspace):
    workspace.write("data.csv", churners(200))
    first, second = (workspace.json(f"learners {DATA} --learners LR") for _ in range(2))
    assert newest_view(workspace.client, 5000) == second["link"]
    workspace.client.delete_run(second["run_id"])
    assert newest_view(workspace.client, 5000) == first["link"]
