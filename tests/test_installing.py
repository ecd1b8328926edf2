"""The main job outside the checkout, from the committed code. These need a package index."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from churnflow.datasets import demo_purchases
from churnflow.tracking.environment import OLDEST
from tests.services import installed
from tests.tables import churners
from tests.workspace import PROJECT, QUICK, activated

pytestmark = pytest.mark.install

MAIN = ["run", "data.csv", "--target", "churn", "--json", *QUICK.split()]


def call(*command, **environment):
    return subprocess.check_output(command, env=activated(PYTHONPATH="", **environment), text=True)


def need(program):
    installed(program, shutil.which(program, path=activated()["PATH"]))


@pytest.fixture
def clone(workspace):
    workspace.write("data.csv", churners(500))
    call("git", "clone", "--quiet", PROJECT, workspace.folder / "clone")
    return workspace.folder / "clone"


def answer_of(output):
    answer = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    assert answer["test"]["auc"] > 0.65
    return answer


def test_a_read_only_wheel_does_a_whole_round_on_the_lowest_bounds(clone, workspace):
    need("uv")
    call("uv", "build", "--quiet", "--wheel", "--out-dir", "dist", clone)
    call("uv", "venv", "--quiet", "--python", sys.executable, "venv")
    # To uv, only what a file of requirements names is direct.
    lowest = ["--resolution", "lowest-direct", "--requirements", clone / "pyproject.toml"]
    (wheel,) = Path("dist").glob("*.whl")
    call("uv", "pip", "install", "--quiet", "--python", "venv", *lowest, wheel)
    shutil.rmtree(clone)
    Path("mlflow.db").unlink()  # a newer MLflow made it
    (packages,) = Path("venv").glob("lib/*/site-packages")
    assert (packages / f"mlflow-{OLDEST}.0.dist-info").exists()

    # Permissions do not bind root, but a file in the place of each __pycache__ folder does.
    for init in (packages / "churnflow").rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    call("chmod", "-R", "a-w", packages / "churnflow")

    def churnflow(command):
        own = {"XDG_CACHE_HOME": str(workspace.folder / "home"), "PYTHONDONTWRITEBYTECODE": ""}
        return json.loads(call("venv/bin/churnflow", *command.split(), "--json", **own))

    workspace.write("log.csv", demo_purchases(600))
    snapshot = "snapshot log.csv --id customer_id --date day --amount paid --horizon 60 --cutoffs"
    churnflow(f"{snapshot} 2025-04-01,2025-06-01,2025-08-01 --output past.parquet")
    churnflow(f"{snapshot} 2025-10-01 --output later.csv")
    pd.read_csv("later.csv").drop(columns=["churn", "label_end"]).to_csv("today.csv", index=False)
    trained = churnflow("run past.parquet --target churn --name shop --trees 15 --trials 3")
    assert trained["champion"] == 1
    listed = churnflow("score today.csv --model models:/shop@champion --output calls.xlsx")
    assert listed["listed"] == len(pd.read_csv("today.csv"))
    assert churnflow("monitor calls.xlsx later.csv")["realised"]["auc"] > 0.65


@pytest.mark.slow
def test_pip_installs_a_clone_by_its_url(clone):
    call(sys.executable, "-m", "venv", "venv")
    call("venv/bin/pip", "install", "--quiet", "--no-compile", f"git+file://{clone}")
    Path("mlflow.db").unlink()  # pip may have taken a newer MLflow than made it
    answer_of(call("venv/bin/churnflow", *MAIN))


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["local", "conda"])
def test_mlflow_runs_a_clone_by_its_url(clone, manager):
    need("python" if manager == "local" else manager)
    parameters = ["-Pdata=data.csv", "-Ptarget=churn", "-Ptrees=15", "-Ptrials=0", "-Pjson=true"]
    answer_of(call("mlflow", "run", f"file://{clone}", *parameters, "--env-manager", manager))


def test_a_model_loads_in_an_environment_built_from_its_own_requirements(clone, workspace):
    need("uv")
    uri = workspace.json(f"run data.csv --target churn {QUICK}")["model_uri"]
    predict = ["mlflow", "models", "predict", "-m", uri, "-i", "data.csv", "-t", "csv"]
    call(*predict, "-o", "out.json", "--env-manager", "uv", MLFLOW_TRACKING_URI=workspace.uri)
    assert len(json.loads((workspace.folder / "out.json").read_text())["predictions"]) == 500
