"""Logging a model to the store, and loading one by its URI."""

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel

from churnflow.errors import InputError
from churnflow.model.deployable import ARRAYS, DESCRIPTION, Model
from churnflow.tracking.pyfunc import ARTIFACT, save_pyfunc
from churnflow.tracking.runs import Run
from churnflow.tracking.store import is_missing, open_store, without_secrets

PINNED = re.compile(r"(.+)#([0-9a-f]{12})")
"""ROOT#DIGEST: the model at ROOT, provided that it is still the one with that digest."""

DATA = f"artifacts/{ARTIFACT}"


@dataclass(frozen=True, eq=False)
class LoggedModel:
    model: Model
    id: str | None
    digest: str
    """A short hash of the model's two data files."""
    uri: str
    """It can never mean another model, as an alias or a folder may."""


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


def open_model(uri: str) -> LoggedModel:
    """The model in a folder, which needs no store, or else in the store."""
    root, digest = _unpinned(uri)
    if folder := _folder(root):
        return _checked(_read(folder, folder.as_uri()), digest)
    with open_store() as client:
        return load_model(client, uri)


def load_model(client: MlflowClient, uri: str) -> LoggedModel:
    """Read a stored model's data with the installed code. The bundled code is not even fetched."""
    root, digest = _unpinned(uri)
    if folder := _folder(root):
        return _checked(_read(folder, folder.as_uri()), digest)
    with tempfile.TemporaryDirectory() as temporary:
        fetched = Path(temporary, "fetched")
        (fetched / DATA).parent.mkdir(parents=True)
        _download(client, root, "MLmodel", temporary).rename(fetched / "MLmodel")
        if _is_ours(fetched):
            _download(client, root, DATA, temporary).rename(fetched / DATA)
        logged = _checked(_read(fetched, without_secrets(root)), digest)
    if logged.id and root.startswith(("models:", "runs:")) and _is_logged(client, logged.id):
        return replace(logged, uri=f"models:/{logged.id}")
    return logged


def _unpinned(uri: str) -> tuple[str, str | None]:
    pinned = None if Path(uri).is_dir() else PINNED.fullmatch(uri)
    return (pinned[1], pinned[2]) if pinned else (uri, None)


def _folder(root: str) -> Path | None:
    """None for a URI of another scheme. A scheme of one letter would be a Windows drive."""
    if root.startswith("file:"):
        folder = Path(url2pathname(urlsplit(root).path))
    elif re.match(r"[A-Za-z][\w+.-]+:/", root):
        return None
    else:
        folder = Path(root).expanduser()
    if not (folder / "MLmodel").is_file():
        raise _no_model(root, "it is not a folder with an MLmodel file")
    return folder.resolve()


def _read(folder: Path, root: str) -> LoggedModel:
    if not _is_ours(folder):
        raise InputError(f"{root} is not a model that churnflow made.")
    try:
        contents = b"".join((folder / DATA / name).read_bytes() for name in (DESCRIPTION, ARRAYS))
    except OSError as error:
        raise InputError(f"The model at {root} is not whole: {error}.") from error
    digest = blake2b(contents, digest_size=6).hexdigest()
    return LoggedModel(
        Model.load(folder / DATA), _described(folder).model_id, digest, f"{root}#{digest}"
    )


def _checked(logged: LoggedModel, digest: str | None) -> LoggedModel:
    if digest not in (None, logged.digest):
        raise InputError(
            f"{logged.uri.rpartition('#')[0]} now holds another model: its digest is"
            f" {logged.digest}, not {digest}. Name the place where that model is now."
        )
    return logged


def _described(folder: Path) -> MlflowModel:
    return MlflowModel.from_dict(yaml.safe_load((folder / "MLmodel").read_bytes()))


def _is_ours(folder: Path) -> bool:
    return "churnflow_format" in (_described(folder).metadata or {})


def _is_logged(client: MlflowClient, model_id: str) -> bool:
    """A registered model may be a copy of one that was logged to another store."""
    with suppress(MlflowException):
        return bool(client.get_logged_model(model_id))
    return False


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
        raise _no_model(uri, error.message.splitlines()[-1].rstrip(".")) from error


def _no_model(uri: str, cause: str) -> InputError:
    return InputError(
        without_secrets(f"There is no model at {uri} ({cause}).")
        + " Give the URI that `run` printed or models:/NAME@champion, with the same working"
        " directory or MLFLOW_TRACKING_URI."
    )
