"""The experiment that a command logs to."""

import os
import time
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment

from churnflow.errors import InputError
from churnflow.tracking.failures import EXISTS, ignoring
from churnflow.tracking.locations import as_location
from churnflow.tracking.store import is_server, on_databricks, tracking_uri


def experiment_name(given: str | None) -> str | None:
    """Return the experiment's name, or None where MLFLOW_EXPERIMENT_ID says which it is."""
    name = given or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return None
    name = name or "churnflow"
    if on_databricks() and not name.startswith("/"):
        raise InputError(
            f"On Databricks an experiment is a path: give --experiment /Shared/{name}, or the like."
        )
    return name


def open_experiment(client: MlflowClient, name: str | None) -> Experiment:
    """Return the experiment of that name, which is created if it is new."""
    if name is None:
        return client.get_experiment(os.environ["MLFLOW_EXPERIMENT_ID"])
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        with ignoring(EXISTS):  # another command was quicker
            client.create_experiment(name, _artifact_location(), tags)
        experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment {name!r} was deleted. Restore it, or give --experiment.")
    return experiment


def _artifact_location() -> str | None:
    """Return None to leave the choice to MLflow, unless it would misread this folder's name."""
    home = as_location(Path.cwd())
    if is_server(tracking_uri()) or on_databricks() or home == str(Path.cwd()):
        return None
    return f"{home}/mlruns/{time.time_ns() // 1000}"
