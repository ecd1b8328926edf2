"""The MLflow store: MLFLOW_TRACKING_URI, else SQLite in the working directory."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from churnflow.errors import InputError, StorageError

SQLITE = "sqlite:///"

DEFAULT_EXPERIMENT = "churnflow"

QUIETER_DEFAULTS = {
    # MLflow would retry a server that has gone for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # It would also print to stdout, which belongs to --json.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    return (
        SQLITE + str(Path(uri.removeprefix(SQLITE)).absolute()) if uri.startswith(SQLITE) else uri
    )


@contextmanager
def open_store() -> Iterator[MlflowClient]:
    """A client. Whatever goes wrong with the store inside the block becomes a StorageError."""
    for name, value in QUIETER_DEFAULTS.items():
        os.environ.setdefault(name, value)
    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # their errors are raised as well
    uri = tracking_uri()
    try:
        # Two processes that create a SQLite store at once would both fail.
        with (
            FileLock(f"{uri.removeprefix(SQLITE)}.lock")
            if uri.startswith(SQLITE)
            else nullcontext()
        ):
            mlflow.set_tracking_uri(uri)
            client = MlflowClient()
        yield client
    except STORE_ERRORS as error:
        cause = without_secrets(str(_root_of(error)).strip().partition("\n")[0])
        raise StorageError(
            f"Could not use the MLflow store at {without_secrets(uri)}: {cause[:400]}\n"
            "No finished work is lost: run the same command once the store is back."
        ) from error


def experiment_id(client: MlflowClient, name: str | None) -> str:
    """The experiment's id. It is created if it is new."""
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and (given := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return given
    name = name or DEFAULT_EXPERIMENT
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        with unless_it_exists():
            client.create_experiment(name, tags=tags)
        return experiment_id(client, name)
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment {name!r} was deleted. Restore it, or give --experiment.")
    return str(experiment.experiment_id)


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Create something that another process may just have created."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def is_missing(error: MlflowException) -> bool:
    """MLflow reports an unknown alias as an invalid parameter."""
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def _root_of(error: BaseException) -> BaseException:
    """MLflow wraps SQLAlchemy, which wraps the driver's "disk is full"."""
    return _root_of(error.__cause__) if error.__cause__ else error


def without_secrets(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
