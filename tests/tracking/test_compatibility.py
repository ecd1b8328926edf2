"""Other versions of MLflow than the tested one. These need a package index."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.services import free_port, installed, running
from tests.tables import churners
from tests.workspace import PROJECT, QUICK, activated

pytestmark = pytest.mark.install


def call(*command, cwd=None, **environment):
    """The exit status, and all that was printed."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=activated(PYTHONPATH="", PYTHONDONTWRITEBYTECODE="", **environment),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def environment_with(folder, *requirements):
    """The Python of a new virtual environment."""
    uv = installed("uv", shutil.which("uv", path=activated()["PATH"]))
    python = folder / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *requirements], check=True)
    return python


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newest")
    return environment_with(folder, "--requirements", PROJECT / "pyproject.toml", "pytest")


def test_one_environment_serves_callers_with_the_newest_and_the_tested_mlflow(newest, tmp_path):
    call("git", "clone", "--quiet", PROJECT, tmp_path / "clone")

    def mlflow_run(python, folder, *arguments):
        folder.mkdir(exist_ok=True)
        command = [python, "-m", "mlflow", "run", f"file://{tmp_path}/clone", "--env-manager=uv"]
        places = {"MLFLOW_ENV_ROOT": f"{tmp_path}/envs", "CHURNFLOW_CACHE": f"{tmp_path}/cache"}
        return call(*command, *arguments, cwd=folder, **places).stdout

    churners(900).to_csv(tmp_path / "data.csv", index=False)
    given = "data=data.csv target=churn name=churn families=LR trials=0 jobs=1 json=true"
    output = mlflow_run(newest, tmp_path, *(f"-P{each}" for each in given.split()))
    answers = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert [answer["champion"] for answer in answers] == [1], output

    output = mlflow_run(sys.executable, tmp_path / "other", "-e", "rollback", "-Pname=churn")
    assert "No model is registered as 'churn'." in output
    assert len(list((tmp_path / "envs").iterdir())) == 1


@pytest.mark.slow
def test_the_tests_of_the_registry_pass_on_the_newest_mlflow(newest, tmp_path):
    files = [f"tests/tracking/test_{name}.py" for name in ("registry", "fingerprints")]
    done = call(newest, "-m", "pytest", "-x", f"--basetemp={tmp_path}/runs", *files, cwd=PROJECT)
    assert done.returncode == 0, done.stdout


def test_a_server_of_mlflow_2_is_refused_before_training(workspace, tmp_path_factory, monkeypatch):
    folder, port = tmp_path_factory.mktemp("old"), free_port()
    python = environment_with(folder, "mlflow==2.22.2", "sqlalchemy<2.1", "setuptools<80")
    server = [python, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    address = f"http://127.0.0.1:{port}"
    own = {"PATH": f"{python.parent}:{activated()['PATH']}", "PYTHONDONTWRITEBYTECODE": ""}
    workspace.write("data.csv", churners(300))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    with running(
        [*server, "--backend-store-uri=old", "--gunicorn-opts=--timeout=300"],
        f"{address}/health",
        **own,
    ):
        assert "MLflow 3" in workspace.error(f"run data.csv --target churn {QUICK}")
    assert not (workspace.folder / "cache").exists()
