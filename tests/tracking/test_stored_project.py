"""A project folder that release 0.1.0 made in another place must work as it did there.

It has a config, a store with two promoted versions, and a list that the second one wrote. The
models' bundled code and the runs' reports were taken out.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from churnflow.tracking.folders import open_model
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
    for report in ("churnflow-run.html", f"mlruns/1/{answer['run_id']}/artifacts/report.html"):
        assert "was forced in as champion" in Path(report).read_text()
    shutil.rmtree(project.folder)
    assert open_model("models:/churn@champion").uri == answer["model_uri"]
