"""Running churnflow as a user does, in a folder with a real store."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from typer.testing import CliRunner

from churnflow.cli.app import build_app
from churnflow.cli.arguments import plain_flags

PROJECT = Path(__file__).parent.parent

QUICK = "--trees 15 --trials 0"

PLAIN = {"target": "churn", "id": "id", "families": ["LR"], "trials": 0, "jobs": 1}
"""The cheapest `run` of a table from tests.tables."""

TERMS = {"value": 400, "offer_cost": 15, "contact_cost": 2, "acceptance": 0.3}


def activated(**more):
    """The environment with this Python first on the path, as `mlflow run` needs it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path} | more


@dataclass
class Workspace:
    folder: Path

    @property
    def uri(self):
        return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.folder}/mlflow.db"

    @property
    def client(self):
        return MlflowClient(self.uri, self.uri)

    def write(self, name, frame):
        frame.to_csv(self.folder / name, index=False)

    def invoke(self, command, status=0):
        """Run a command in this process, which saves the imports."""
        words = plain_flags(shlex.split(command))
        result = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, command, status=0):
        return json.loads(self.invoke(f"{command} --json", status).stdout)

    def error(self, command):
        return self.invoke(command, status=2).stderr

    def start(self, command, **environment):
        """Run a command in a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "churnflow", *shlex.split(command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=activated(**environment),
        )

    def runs(self, query=""):
        experiments = [each.experiment_id for each in self.client.search_experiments()]
        return self.client.search_runs(experiments, query)

    def children(self, run_id):
        return {r.info.run_name: r for r in self.runs(f"tags.mlflow.parentRunId = '{run_id}'")}

    def artifact(self, run_id, path):
        return Path(self.client.download_artifacts(run_id, path, str(self.folder)))
