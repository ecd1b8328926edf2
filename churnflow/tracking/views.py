"""Links that open the MLflow UI on a sorted leaderboard, and a light UI to open them in.

A saved view is an experiment tag in a format that MLflow does not document, so a browser test
guards it.
"""

import atexit
import json
import os
import sys
import time
from subprocess import Popen

from mlflow import MlflowClient

from churnflow.tracking.redaction import without_secrets
from churnflow.tracking.runs import Run
from churnflow.tracking.store import is_server, registry_uri, tracking_uri

VIEW_TAG = "mlflow.sharedViewState."

DEFAULT_PORT = 5000


def save_leaderboard(run: Run, name: str, metrics: list[str]) -> str:
    """Save a view of the run's candidates, sorted on the first of `metrics`. Returns its link."""
    columns = [*(f"{metric}_mean" for metric in metrics), "auc_std", "p_value"]
    state = {
        "searchFilter": f"tags.mlflow.parentRunId = '{run.id}'",
        "orderByKey": f"metrics.`{columns[0]}`",
        "orderByAsc": False,
        "selectedColumns": [*(f"metrics.`{each}`" for each in columns), "tags.`as_good_as_best`"],
    }
    view = {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    run.client.set_experiment_tag(run.experiment_id, VIEW_TAG + run.id, json.dumps(view))
    return _link(run.experiment_id, run.id, DEFAULT_PORT)


def newest_leaderboard(client: MlflowClient, port: int) -> str:
    """The link to the leaderboard that was saved last, else to the UI's front page."""
    views = [
        (json.loads(view)["createdAt"], experiment.experiment_id, key.removeprefix(VIEW_TAG))
        for experiment in client.search_experiments()
        for key, view in experiment.tags.items()
        if key.startswith(VIEW_TAG) and "as_good_as_best" in view
    ]
    return _link(*max(views)[1:], port) if views else _address(port)


def has_own_ui() -> bool:
    return is_server(tracking_uri())


def start_ui(port: int) -> Popen[bytes]:
    """MLflow's UI, which ends with this process. One worker and no job runners keep it light."""
    command = [sys.executable, "-m", "mlflow", "ui", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts=--log-level=warning"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if not is_server(registry_uri()):
        settings["MLFLOW_REGISTRY_STORE_URI"] = registry_uri()
    process = Popen(command, env=os.environ | settings)
    atexit.register(process.terminate)
    return process


def _address(port: int) -> str:
    if not has_own_ui():
        return f"http://127.0.0.1:{port}"
    return without_secrets(tracking_uri(), tracking_uri()).rstrip("/")


def _link(experiment_id: str, key: str, port: int) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={key}"
    return f"{_address(port)}/#/experiments/{experiment_id}/runs?{query}"
