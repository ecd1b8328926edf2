"""The hashes of a model's training rows: an artifact of its run, outside the model's folder."""

import stat
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from churnflow.errors import StorageError
from churnflow.model.fingerprints import Fingerprints
from churnflow.model.formats import UNREADABLE
from churnflow.tracking.failures import explained
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.locations import local_path
from churnflow.tracking.runs import Run
from churnflow.tracking.store import present_location

FOLDER = "fingerprints"


def log_fingerprints(run: Run, fingerprints: Fingerprints, digest: str) -> None:
    """They are named after the model's digest, so that they are never taken for another's."""
    if not fingerprints.known:
        return
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, f"{digest}.npz")
        fingerprints.save_hashes(path)
        # A local store copies the mode. Only those who may write there can apply the gate.
        path.chmod(0o660 if path.stat().st_mode & stat.S_IWGRP else 0o600)
        run.client.log_artifact(run.id, str(path), FOLDER)


def with_fingerprints(client: MlflowClient, logged: LoggedModel) -> LoggedModel:
    """The model with its hashes, if this user can read them from this store.

    If not, it still predicts, and takes no row for fresh that it might have seen.
    """
    fingerprints = logged.model.fingerprints
    if fingerprints.known or logged.run_id is None:
        return logged
    with tempfile.TemporaryDirectory() as folder, suppress(StorageError, *UNREADABLE), explained():
        root = present_location(client, client.get_run(logged.run_id).info.artifact_uri)
        location = f"{root}/{FOLDER}/{logged.digest}.npz"
        path = local_path(location) or Path(download_artifacts(location, dst_path=folder))
        fingerprints = fingerprints.with_hashes(path)
    return replace(logged, model=replace(logged.model, fingerprints=fingerprints))
