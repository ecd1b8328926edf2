"""Where a job's commands work: in its file's folder, whichever folder cron started in."""

import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

from churnflow.tracking import ADOPTED_RUN
from churnflow.tracking.store import registry_uri, tracking_uri


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """The default store is then that folder's. One that the caller has named stays the same."""
    absolute = {"MLFLOW_TRACKING_URI": tracking_uri(), "MLFLOW_REGISTRY_URI": registry_uri()}
    named = {name: uri for name, uri in absolute.items() if os.environ.get(name)}
    with _variables(named), chdir(folder):
        yield


@contextmanager
def apart_in(folder: Path) -> Iterator[None]:
    """Work with a new store in that folder, out of reach of the caller's."""
    names = ["TRACKING_URI", "REGISTRY_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME"]
    unset = dict.fromkeys(f"MLFLOW_{name}" for name in names)
    with _variables(unset), chdir(folder), runs_of_their_own():
        yield


@contextmanager
def runs_of_their_own() -> Iterator[None]:
    """Keep the run that `mlflow run` made from the steps, since it is the whole command's."""
    token = ADOPTED_RUN.set(None)
    try:
        yield
    finally:
        ADOPTED_RUN.reset(token)


@contextmanager
def _variables(values: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    _set(values)
    try:
        yield
    finally:
        _set(before)


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
