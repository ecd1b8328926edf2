"""Logging a model to the store, and loading one by its URI."""

import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.store.artifact.utils.models import get_model_name_and_version

from churnflow.errors import InputError, StorageError
from churnflow.model.deployable import Model
from churnflow.model.fingerprints import Fingerprints
from churnflow.model.formats import UNREADABLE
from churnflow.redaction import without_secrets
from churnflow.tracking.failures import MISSING, explained
from churnflow.tracking.folders import (
    DATA,
    LoggedModel,
    digest_of,
    is_ours,
    no_model,
    read_folder,
    unpinned,
)
from churnflow.tracking.locations import local_path
from churnflow.tracking.pyfunc import save_pyfunc
from churnflow.tracking.runs import DESCRIPTION, Run, markdown_text
from churnflow.tracking.store import (
    NoStoreError,
    database_file,
    open_store,
    present_location,
    quietened,
    registry_uri,
)

LONGEST_NAME = 200

FINGERPRINTS = "fingerprints"
"""The hashes of a model's training rows are an artifact of its run, outside the model's folder."""

IN_THE_STORE = ("models:/", "runs:/", "mlflow-artifacts:/")


def log_model(run: Run, model: Model, name: str) -> str:
    """Log the model and its fingerprints, and return its id."""
    allowed = re.sub(r"\W+", "-", name.replace("%", " percent"))
    # A run that ends with a verdict puts that in this description's place.
    tags = {DESCRIPTION: markdown_text(f"{name}, a model of {model.schema.target!r}.")}
    logged = run.client.create_logged_model(
        run.experiment_id, allowed[-LONGEST_NAME:], run.id, tags
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "pyfunc"
        save_pyfunc(model, folder, MlflowModel(run_id=run.id, model_id=logged.model_id))
        _log_fingerprints(run, model.fingerprints, digest_of(folder))
        run.client.log_model_artifacts(logged.model_id, str(folder))
        run.client.log_artifacts(run.id, str(folder), "model")  # for runs:/RUN/model
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_id)


def open_remote(uri: str) -> LoggedModel:
    """Return the model at a URI. The store is opened only if the URI is one of its own."""
    if uri.startswith(IN_THE_STORE):
        try:
            with open_store() as client:
                return load_model(client, uri)
        except NoStoreError as error:
            raise InputError(f"There is no model at {uri}. {error}") from error
    root, digest = unpinned(uri)
    with quietened(), explained(root):
        return _fetch(root, root).checked(digest)


def load_model(client: MlflowClient, uri: str) -> LoggedModel:
    """Read a stored model's data with the installed code. The bundled code is not even fetched."""
    if not uri.startswith(IN_THE_STORE):
        return _with_fingerprints(client, open_remote(uri))
    root, digest = unpinned(uri)
    with _found(root):
        location = _location(client, root)
    logged = _with_fingerprints(client, _fetch(location, root).checked(digest))
    if logged.id and is_logged(client, logged.id):
        return replace(logged, uri=f"models:/{logged.id}")
    return logged


def download_model(client: MlflowClient, uri: str, folder: Path) -> Path:
    """Fetch all of a model's files into `folder`, unless they are local. Return where they are."""
    with _found(uri):
        location = _location(client, uri)
        return local_path(location) or Path(download_artifacts(location, dst_path=str(folder)))


def _location(client: MlflowClient, uri: str) -> str:
    """Return where the model's files are now."""
    if not uri.startswith("models:/"):
        return uri
    # An alias is read once, since it may move between the downloads of two files.
    name, *version = get_model_name_and_version(client, uri)
    if not version:
        return present_location(client, client.get_logged_model(name).artifact_location)
    if database_file(registry_uri()):
        return present_location(client, client.get_model_version_download_uri(name, version[0]))
    return f"models:/{name}/{version[0]}"


def _fetch(location: str, asked_for: str) -> LoggedModel:
    """Return the model at `location`. Of a remote one, only the data files are downloaded."""
    if folder := local_path(location):
        return read_folder(folder, asked_for)
    with tempfile.TemporaryDirectory() as temporary, _found(asked_for):
        folder = Path(temporary)
        download_artifacts(f"{location.rstrip('/')}/MLmodel", dst_path=temporary)
        if is_ours(folder):
            # How much of the remote path a download keeps depends on the kind of store.
            fetched = download_artifacts(f"{location.rstrip('/')}/{DATA}", dst_path=f"{folder}/new")
            (folder / DATA).parent.mkdir()
            Path(fetched).rename(folder / DATA)
        return read_folder(folder, asked_for, without_secrets(asked_for, asked_for))


def is_logged(client: MlflowClient, model_id: str) -> bool:
    """Return whether this store has the model, which may have come from another one."""
    with suppress(MlflowException):
        return bool(client.get_logged_model(model_id))
    return False


@contextmanager
def _found(uri: str) -> Iterator[None]:
    """Turn MLflow's many ways of saying that `uri` does not exist into one."""
    try:
        yield
    except MlflowException as error:
        cause = error.message.splitlines()[-1].rstrip(".")
        # An S3 store and a server's artifact proxy give no code of their own.
        if error.error_code not in MISSING and not re.search(r"\(404\)|^404 ", cause):
            raise
        raise no_model(uri, cause) from error


def _log_fingerprints(run: Run, fingerprints: Fingerprints, digest: str) -> None:
    """Log the hashes under the model's digest, so that they are never taken for another's."""
    if not fingerprints.known:
        return
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, f"{digest}.npz")
        fingerprints.save_hashes(path)
        # A local store copies the mode. Only those who may write there can apply the gate.
        path.chmod(0o660 if path.stat().st_mode & stat.S_IWGRP else 0o600)
        run.client.log_artifact(run.id, str(path), FINGERPRINTS)


def _with_fingerprints(client: MlflowClient, logged: LoggedModel) -> LoggedModel:
    """Return the model with its hashes, if this user can read them from this store.

    If not, it still predicts, and takes no row for fresh that it might have seen.
    """
    fingerprints = logged.model.fingerprints
    if fingerprints.known or logged.run_id is None:
        return logged
    with tempfile.TemporaryDirectory() as folder, suppress(StorageError, *UNREADABLE), explained():
        root = present_location(client, client.get_run(logged.run_id).info.artifact_uri)
        location = f"{root}/{FINGERPRINTS}/{logged.digest}.npz"
        path = local_path(location) or Path(download_artifacts(location, dst_path=folder))
        fingerprints = fingerprints.with_hashes(path)
    return replace(logged, model=replace(logged.model, fingerprints=fingerprints))
