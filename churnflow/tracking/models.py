"""A model as an MLflow pyfunc, and back."""

import re
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import AnyType

import churnflow
from churnflow.errors import InputError
from churnflow.model.deployable import FORMAT_VERSION, Model
from churnflow.tracking.runs import Run
from churnflow.tracking.store import is_missing

ARTIFACT = "model"

REQUIREMENTS = (
    *("mlflow", "babel", "charset-normalizer", "clevercsv", "joblib", "lightgbm", "numba", "numpy"),
    *("pandas", "pyarrow", "pydantic", "python-calamine", "scikit-learn", "scipy", "xlsxwriter"),
)
"""What the bundled code imports in order to predict."""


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


def save_pyfunc(model: Model, folder: Path, described: MlflowModel | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would be a customer's row
        model.save(Path(temporary) / ARTIFACT)
        mlflow.pyfunc.save_model(
            folder,
            # MLflow records where the script was, and a copy keeps the install's path out of that.
            python_model=str(shutil.copy(Path(__file__).with_name("served.py"), temporary)),
            artifacts={ARTIFACT: str(Path(temporary) / ARTIFACT)},
            code_paths=[str(Path(churnflow.__file__).parent)],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            signature=_signature(model),
            metadata={"churnflow_format": FORMAT_VERSION},
            mlflow_model=described,
        )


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


def _signature(model: Model) -> ModelSignature:
    """Any type is let in, since MLflow's own types refuse blanks in whole numbers, and more."""
    inputs = [ColSpec(AnyType(), name) for name in model.schema.features]
    outputs = [ColSpec(DataType.double, name) for name in model.probability_columns]
    outputs += [
        ColSpec(DataType.long, "rank") if model.churn else ColSpec(DataType.string, "prediction")
    ]
    if model.schema.id:
        inputs.append(ColSpec(AnyType(), model.schema.id, required=False))
        outputs.insert(0, inputs[-1])
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))
