"""Whether the installed MLflow can share a store. It opens a database of its own schema only.

As a program, this prints how the schema of the store at MLFLOW_TRACKING_URI stands to it.
"""

import os
import shlex
from functools import cache
from pathlib import Path
from typing import Literal

import mlflow
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store import db_migrations
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.db.utils import create_sqlalchemy_engine

from churnflow.errors import InputError
from churnflow.redaction import without_secrets


def schema_of(uri: str) -> Literal["older", "same", "newer"]:
    """Compare the store's schema with MLflow's own. A server or an empty database is the same."""
    if uri.partition(":")[0].partition("+")[0] not in DATABASE_ENGINES:
        return "same"
    engine = create_sqlalchemy_engine(uri)
    try:
        with engine.connect() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
    finally:
        engine.dispose()
    if found in (None, own_revision()):
        return "same"
    return "older" if found in _revisions() else "newer"


def require_same_schema(uri: str) -> None:
    """Stop before MLflow opens a store of another schema, and perhaps migrates it for good."""
    schema, place = schema_of(uri), without_secrets(uri, uri)
    if schema == "newer":
        raise InputError(
            f"The store at {place} was made by a newer MLflow than this one, {mlflow.__version__}."
            " Install that version here (`pip install --upgrade mlflow` for the newest), or serve"
            " the store with it and set MLFLOW_TRACKING_URI to the server."
        )
    if schema == "older":
        raise InputError(
            f"The store at {place} was made by an older MLflow than this one, {mlflow.__version__}."
            f" Back it up, and give `mlflow db upgrade {shlex.quote(place)}` with this version,"
            " which all who open it then need. Or leave it as it is, serve it with the older"
            " version if that is 3 or later, and set MLFLOW_TRACKING_URI to the server."
        )


def require_logged_models(client: MlflowClient, experiment_id: str) -> None:
    """Fail now, if a model could not be logged later."""
    try:
        client.search_logged_models([experiment_id], max_results=1)
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        place = without_secrets(client.tracking_uri, client.tracking_uri)
        raise InputError(
            f"The server at {place} cannot store logged models, which came with MLflow 3. Upgrade"
            " it, or unset MLFLOW_TRACKING_URI to use a store in this folder."
        ) from None


def own_revision() -> str:
    """Return the name of the schema that the installed MLflow makes and opens."""
    return _revisions()[0]


@cache
def _revisions() -> list[str]:
    """Return all schemas that the installed MLflow knows, its own first."""
    scripts = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    return [script.revision for script in scripts.walk_revisions()]


if __name__ == "__main__":
    print(schema_of(os.environ["MLFLOW_TRACKING_URI"]))
