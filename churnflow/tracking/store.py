"""The MLflow store: MLFLOW_TRACKING_URI, else SQLite in the working directory."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Timer

import mlflow
from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, make_url

from churnflow.errors import InputError, StorageError
from churnflow.io.atomic import atomic
from churnflow.redaction import without_secrets
from churnflow.tracking.compatibility import require_same_schema
from churnflow.tracking.failures import EXISTS, explained, ignoring
from churnflow.tracking.locations import beside, follow_move, spelled

SQLITE = "sqlite:///"

DEFAULT_EXPERIMENT = "churnflow"

QUIETER_DEFAULTS = {
    # MLflow would retry a server that has gone for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # PostgreSQL's driver would wait for ever.
    "PGCONNECT_TIMEOUT": "10",
    # MLflow would also print to stdout, which belongs to --json.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

PATIENT_SECONDS = 10
"""A longer wait is announced."""

CREATION_SECONDS = 120

logger = logging.getLogger(__name__)


class NoStoreError(InputError):
    """A command that creates no store has found none."""


def tracking_uri() -> str:
    return _absolute(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db")


def registry_uri() -> str:
    """As MLflow chooses it. On Databricks, that is Unity Catalog."""
    default = tracking_uri()
    if on_databricks():
        default = default.replace("databricks", "databricks-uc", 1)
    return _absolute(os.environ.get("MLFLOW_REGISTRY_URI") or default)


def on_databricks() -> bool:
    return tracking_uri().partition(":")[0] == "databricks"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def database_file(uri: str) -> Path | None:
    """The file of a SQLite store."""
    name = make_url(uri).database if uri.startswith(SQLITE) else None
    return Path(name).resolve() if name and not name.startswith(("file:", ":memory:")) else None


def present_location(client: MlflowClient, location: str) -> str:
    """Where artifacts are now. A read-only project folder that has moved names its old place."""
    database = database_file(client.tracking_uri)
    return str((database and beside(database, location)) or location)


@contextmanager
def open_store(*, create: bool = False) -> Iterator[MlflowClient]:
    """A client. Whatever goes wrong with the store inside the block becomes a StorageError."""
    tracking, registry = tracking_uri(), registry_uri()
    if not create and _is_absent(tracking):
        tracking = registry  # which, if it is another store, knows where its models are
    with quietened(), explained(tracking, registry), _as_default(tracking):
        for uri in dict.fromkeys([tracking, registry]):
            _prepare(uri, create)
        with announced(f"the MLflow store at {without_secrets(tracking, tracking)}"):
            client = _connect(tracking, registry)
        if (database := database_file(tracking)) and _is_writable(database):
            follow_move(database)
        yield client


@contextmanager
def quietened() -> Iterator[None]:
    """The libraries' logs are silenced, since their errors are raised as well."""
    added = {name: value for name, value in QUIETER_DEFAULTS.items() if name not in os.environ}
    loggers = map(logging.getLogger, ("mlflow", "alembic", "urllib3"))
    with ExitStack() as undo:
        for name, value in added.items():
            os.environ[name] = value
            undo.callback(os.environ.pop, name, None)
        for each in loggers:
            undo.callback(each.setLevel, each.level)
            each.setLevel(logging.CRITICAL)
        yield


@contextmanager
def announced(awaited: str) -> Iterator[None]:
    """Say what the block is waiting for, if it takes long."""
    timer = Timer(PATIENT_SECONDS, logger.warning, ["Waiting for %s.", awaited])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def experiment_name(given: str | None) -> str | None:
    """None where MLFLOW_EXPERIMENT_ID names the experiment."""
    name = given or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return None
    name = name or DEFAULT_EXPERIMENT
    if on_databricks() and not name.startswith("/"):
        raise InputError(
            f"On Databricks an experiment is a path: give --experiment /Shared/{name}, or the like."
        )
    return name


def experiment_id(client: MlflowClient, name: str | None) -> str:
    """The experiment's id. It is created if it is new."""
    if not (name := experiment_name(name)):
        return os.environ["MLFLOW_EXPERIMENT_ID"]
    if (experiment := client.get_experiment_by_name(name)) is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        with ignoring(EXISTS):
            client.create_experiment(name, _artifact_location(), tags)
        experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment {name!r} was deleted. Restore it, or give --experiment.")
    return str(experiment.experiment_id)


def _artifact_location() -> str | None:
    """None leaves it to the server, or to MLflow where it reads the working folder's name right."""
    home = spelled(Path.cwd())
    if is_server(tracking_uri()) or on_databricks() or home == str(Path.cwd()):
        return None
    return f"{home}/mlruns/{time.time_ns() // 1000}"


def _absolute(uri: str) -> str:
    database = database_file(uri)
    return make_url(uri).set(database=database.as_posix()).render_as_string() if database else uri


def _is_absent(uri: str) -> bool:
    database = database_file(uri)
    return database is not None and not (database.exists() and database.stat().st_size)


def _is_writable(database: Path) -> bool:
    return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)


def _prepare(uri: str, create: bool) -> None:
    if not (database := database_file(uri)) or not _is_absent(uri):
        return
    if not create:
        raise NoStoreError(
            f"There is no MLflow store at {database}. Work in the folder where `run` or a study"
            " was given, or set MLFLOW_TRACKING_URI."
        )
    database.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{database}.lock", timeout=CREATION_SECONDS)
    try:
        with announced(f"a new store at {database}"), lock:
            if _is_absent(uri):
                _create(database)
    except Timeout as error:
        raise StorageError(
            f"Another process has held {lock.lock_file} for {CREATION_SECONDS} seconds without"
            " creating the store. Stop it, and run the same command."
        ) from error


def _create(database: Path) -> None:
    """It appears whole, so neither a reader nor an interruption can meet half of its tables."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built = Path(folder, database.name)
        MlflowClient(URL.create("sqlite", database=built.as_posix()).render_as_string())
        with atomic(database) as draft:
            shutil.copyfile(built, draft)


def _connect(tracking: str, registry: str) -> MlflowClient:
    try:
        require_same_schema(tracking)
        client = MlflowClient(tracking, registry)
        client.search_experiments(max_results=1)
    except InputError:
        raise
    except ValueError as error:  # a URI that cannot be parsed
        raise MlflowException(str(error)) from error
    return client


@contextmanager
def _as_default(uri: str) -> Iterator[None]:
    """Parts of MLflow make a client of their own, for the process's default store."""
    variable = os.environ.pop("MLFLOW_TRACKING_URI", None)
    set_in_code = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(set_in_code)  # type: ignore[arg-type]
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        if variable:
            os.environ["MLFLOW_TRACKING_URI"] = variable
