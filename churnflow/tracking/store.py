"""The MLflow store: MLFLOW_TRACKING_URI, else SQLite in the working directory."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Timer

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, make_url

from churnflow.errors import InputError
from churnflow.io.atomic import atomic
from churnflow.redaction import without_secrets
from churnflow.tracking.compatibility import own_revision, require_same_schema
from churnflow.tracking.failures import explained
from churnflow.tracking.locations import beside, follow_move

SQLITE = "sqlite:///"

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

EMPTY_STORE = Path(__file__).with_name("empty_store.sql")
"""What the migrations of the tested MLflow make of an empty database."""

logger = logging.getLogger(__name__)


class NoStoreError(InputError):
    """A command that creates no store has found none."""


def tracking_uri() -> str:
    return _absolute(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db")


def registry_uri() -> str:
    """Return the registry that MLflow would choose. On Databricks, that is Unity Catalog."""
    default = tracking_uri()
    if on_databricks():
        default = default.replace("databricks", "databricks-uc", 1)
    return _absolute(os.environ.get("MLFLOW_REGISTRY_URI") or default)


def on_databricks() -> bool:
    return tracking_uri().partition(":")[0] == "databricks"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def database_file(uri: str) -> Path | None:
    """Return the file of a SQLite store, or None for any other store."""
    name = make_url(uri).database if uri.startswith(SQLITE) else None
    return Path(name).resolve() if name and not name.startswith(("file:", ":memory:")) else None


def present_location(client: MlflowClient, location: str) -> str:
    """Return where artifacts are now. A read-only folder that has moved names its old place."""
    database = database_file(client.tracking_uri)
    return str((database and beside(database, location)) or location)


@contextmanager
def open_store(*, create: bool = False) -> Iterator[MlflowClient]:
    """Yield a client. Whatever goes wrong with the store in the block becomes a StorageError."""
    tracking, registry = tracking_uri(), registry_uri()
    if not create and _is_absent(database_file(tracking)):
        tracking = registry  # which, if it is another store, knows where its models are
    with quietened(), explained(tracking, registry), _as_default(tracking):
        databases = filter(None, map(database_file, [tracking, registry]))
        for database in filter(_is_absent, databases):
            if not create:
                raise NoStoreError(
                    f"There is no MLflow store at {database}. Work in the folder where `run` or a"
                    " study was given, or set MLFLOW_TRACKING_URI."
                )
            _create(database)
        with announced(f"the MLflow store at {without_secrets(tracking, tracking)}"):
            client = _connect(tracking, registry)
        if database_of_runs := database_file(tracking):
            follow_move(database_of_runs)
        yield client


@contextmanager
def quietened() -> Iterator[None]:
    """Silence the libraries' logs, since their errors are raised as well."""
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


def _absolute(uri: str) -> str:
    """Name a SQLite file in full, since MLflow caches each store under its URI."""
    database = database_file(uri)
    return make_url(uri).set(database=database.as_posix()).render_as_string() if database else uri


def _is_absent(database: Path | None) -> bool:
    return database is not None and not (database.exists() and database.stat().st_size)


def _create(database: Path) -> None:
    """Create a SQLite store. It appears whole, so nobody can meet half of its tables."""
    database.parent.mkdir(parents=True, exist_ok=True)
    # MLflow crashes if two processes create one store.
    lock = FileLock(f"{database}.lock", timeout=CREATION_SECONDS)
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with scratch as folder, announced(f"a new store at {database}"), lock:
        if _is_absent(database):
            built = Path(folder, database.name)
            _add_tables(built)
            MlflowClient(URL.create("sqlite", database=built.as_posix()).render_as_string())
            with atomic(database) as draft:
                shutil.copyfile(built, draft)


def _add_tables(database: Path) -> None:
    """Spare MLflow the seconds of its seventy migrations, if it is known what they would make."""
    script = EMPTY_STORE.read_text(encoding="utf-8")
    if own_revision() in script:
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(script)


def _connect(tracking: str, registry: str) -> MlflowClient:
    try:
        require_same_schema(tracking)
        client = MlflowClient(tracking, registry)
        client.search_experiments(max_results=1)  # a client connects at its first request
    except InputError:
        raise
    except ValueError as error:  # a URI that cannot be parsed
        raise MlflowException(str(error)) from error
    return client


@contextmanager
def _as_default(uri: str) -> Iterator[None]:
    """Make `uri` the process's default store, for which parts of MLflow make their own client."""
    # The caller may have set a store in the environment, in code, or both. Each is put back.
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
