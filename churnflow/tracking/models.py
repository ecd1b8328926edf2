"""Logging a model to the store, and loading one by its URI."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel

from churnflow.errors import InputError
from churnflow.model.deployable import Model
from churnflow.tracking.pyfunc import ARTIFACT, save_pyfunc
from churnflow.tracking.runs import Run
from churnflow.tracking.store import is_missing


@dataclass(frozen=True, eq=False)
class LoggedModel:
    model: Model
    id: str | None


def log_model(run: Run, model: Model) -> str:
    """Returns the logged model's id."""
    logged = run.client.create_logged_model(run.experiment_id, "model", run.id)
    with tempfile.TemporaryDirectory() as temporary:
        described = MlflowModel(run_id=run.id, model_id=logged.model_id)
        save_pyfunc(model, Path(temporary) / "pyfunc", described)
        run.client.log_model_artifacts(logged.model_id, str(Path(temporary) / "pyfunc"))
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [mlflow.entities.LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_id)


def load_model(client: MlflowClient, uri: str) -> LoggedModel:
    """Read a stored model's data with the installed code. The bundled code is not even fetched."""
    with tempfile.TemporaryDirectory() as temporary:
        described = MlflowModel.load(_download(client, uri, "MLmodel", temporary))
        if "churnflow_format" not in (described.metadata or {}):
            raise InputError(f"{uri} is not a model that churnflow made.")
        model = Model.load(_download(client, uri, f"artifacts/{ARTIFACT}", temporary))
    return LoggedModel(model, described.model_id)


def _download(client: MlflowClient, uri: str, part: str, folder: str) -> Path:
    try:
        # MLflow would take a path after a model's id for a version of a registered model.
        by_id = re.fullmatch(r"models:/(m-\w+)/?", uri)
        root = client.get_logged_model(by_id[1]).artifact_location if by_id else uri.rstrip("/")
        source = f"{root}/{part}"
        return Path(download_artifacts(source, dst_path=folder, tracking_uri=client.tracking_uri))
    except MlflowException as error:
        if not is_missing(error):
            raise
        cause = error.message.splitlines()[-1].rstrip(".")
        raise InputError(
            f"There is no model at {uri} ({cause}). Give the URI that `run` printed or"
            " models:/NAME@champion, with the same working directory or MLFLOW_TRACKING_URI."
        ) from error
