"""A project folder that release 0.1.0 made in another place must work as it did there.

It has a config, a store with two promoted versions, and a list that the second one wrote. The
models' bundled code and the runs' reports were taken out.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from churnflow.tracking.opening import open_model
from tests.tables import called, controls
from tests.workspace import Workspace

pytestmark = pytest.mark.integration

SCORE = "score later.csv --model models:/churn@champion --output again.csv"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "moved? 50%25 #2"
    shutil.unpack_archive(Path(__file__).parent / "stored" / "project_0.1.0.zip", folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CHURNFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return Workspace(folder)


def assert_scores_as_it_did(project):
    project.json(SCORE)
    old, new = (
        pd.read_csv(name, index_col="id").sort_index() for name in ("list.csv", "again.csv")
    )
    old["call"] &= ~new["already_churned"]
    columns = ["probability", "expected_profit", "call"]
    pd.testing.assert_frame_equal(new[columns], old[columns], rtol=1e-5)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_its_models_list_and_history_work(project):
    assert_scores_as_it_did(project)
    watched = project.json("monitor list.csv later.csv --model models:/churn@champion")
    assert watched["ids"]["matched"] == 400
    assert watched["verdict"] == "keep"
    assert project.json("rollback churn")["champion"] == 1
    assert project.json("promote churn --version 2 --data later.csv")["promoted"]
    assert open_model("models:/churn/latest").uri == open_model("models:/churn/2").uri


def test_a_store_that_cannot_be_written_is_read(project, monkeypatch):
    """Permissions do not bind root, but another connection's claim on the right to write does."""
    database, before = project.folder / "mlflow.db", contents(project.folder)
    allowed = os.access
    monkeypatch.setattr(os, "access", lambda path, *how: path != database and allowed(path, *how))
    with closing(sqlite3.connect(database)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert_scores_as_it_did(project)
    Path("again.csv").unlink()
    assert contents(project.folder) == before


def test_a_copy_runs_its_config_and_leaves_the_original_alone(project, monkeypatch):
    assert_scores_as_it_did(project)
    before = contents(project.folder)
    monkeypatch.chdir(shutil.copytree(project.folder, project.folder.with_name("copy")))
    answer = project.json("run --config run.yaml --force")
    assert (answer["version"], answer["champion"]) == (3, 3)
    assert contents(project.folder) == before
    copy = Workspace(Path.cwd())
    for report in (Path(answer["report"]), copy.artifact(answer["run_id"], "report.html")):
        assert "was forced in as champion" in report.read_text()
    shutil.rmtree(project.folder)
    assert open_model("models:/churn@champion").uri == answer["model_uri"]


@pytest.fixture
def project_of_format_3(tmp_path, monkeypatch):
    """A model of each task, their lists, and what `monitor` said of the one with controls."""
    shutil.unpack_archive(Path(__file__).parent / "stored" / "project_format_3.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHURNFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return Workspace(tmp_path)


def test_each_tasks_model_writes_the_list_that_it_did(project_of_format_3):
    olds = {"today": pd.read_parquet("plain.parquet")}
    olds |= {
        name: pd.read_csv(f"{name}_list.csv", dtype={"id": str}) for name in ("next", "uplift")
    }
    for (table, old), name in zip(olds.items(), ["churn", "next", "uplift"], strict=True):
        new = churnflow.score(f"{table}.csv", model=f"models:/{name}@champion").table
        same = old.columns.drop(["scored_on", "why_not_called"], errors="ignore")
        pd.testing.assert_frame_equal(new[same], old[same], check_dtype=False)


@pytest.mark.parametrize("listed", ["calls.csv", "calls.xlsx", "sqlite:///lists.db --table calls"])
def test_a_list_with_controls_is_measured_as_it_was(project_of_format_3, listed):
    then = json.loads(Path("monitor.json").read_text())
    source, *table = listed.split(maxsplit=1)
    now = project_of_format_3.json(f"monitor {source} outcomes.csv {' '.join(table)}")
    figures = {key: value for key, value in then["campaign"].items() if isinstance(value, float)}
    assert {key: now["campaign"][key] for key in figures} == pytest.approx(figures)
    assert (now["advice"], now["ids"]) == (then["advice"], then["ids"])


def test_its_controls_and_its_horizon_are_kept_from_now_on(project_of_format_3):
    old = pd.read_csv("calls.csv", dtype={"id": str})
    terms = {"control": 0.3, "value": 500, "acceptance": 0.4, "contacts": "none"}
    again = churnflow.score("today.csv", model="models:/churn@champion", **terms).table
    assert controls(again) == controls(old)
    project_of_format_3.json("contacts --add calls.csv")
    new = churnflow.score("today.csv", model="models:/churn@champion", output="calls.csv").table
    assert (called(new), controls(new)) == (called(old), controls(old))
    longer = pd.read_csv("outcomes.csv", dtype=str, na_filter=False).assign(label_end="2025-05-30")
    with pytest.raises(InputError, match="not over 28 days"):
        churnflow.recalibrate("plain.parquet", longer)
