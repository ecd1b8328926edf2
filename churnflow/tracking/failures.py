"""What MLflow, a database or an artifact store raised, as a message with a cause and a cure."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from churnflow.errors import InputError, StorageError
from churnflow.redaction import without_secrets

STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)

PACKAGES = {
    **dict.fromkeys(["boto3", "botocore", "s3transfer"], "boto3"),
    **{name: name for name in ("paramiko", "pg8000", "psycopg", "pymssql", "pymysql", "pyodbc")},
    "azure": "azure-storage-blob azure-identity",
    "google": "google-cloud-storage",
    "MySQLdb": "mysqlclient",
    "psycopg2": "psycopg2-binary",
    "pysftp": "pysftp",
}
"""What to install for each module that MLflow imports on demand. It lets their errors through."""

EXISTS = ("RESOURCE_ALREADY_EXISTS",)
MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
"""MLflow reports an unknown alias as an invalid parameter."""
DENIED = ("PERMISSION_DENIED", "UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED")


@contextmanager
def explained(*uris: str) -> Iterator[None]:
    """Turn whatever goes wrong with the stores at `uris` into a ChurnflowError."""
    place = without_secrets(" and ".join(dict.fromkeys(uris)), *uris)
    try:
        yield
    except ImportError as error:
        package = PACKAGES.get((error.name or "").partition(".")[0])
        if package is None:
            raise
        raise InputError(
            f"The MLflow store at {place}, or the place of its artifacts, needs a package that is"
            f" not installed: pip install {package}"
        ) from error
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if not isinstance(error, STORE_ERRORS) and library not in PACKAGES:
            raise
        first, *more = without_secrets(str(_root_of(error)), *uris).strip().split("\n")
        # A failed download has a heading, and then a line for each file with its cause.
        cause = more[-1] if more and first.endswith(":") else first
        raise StorageError(
            f"Could not use the MLflow store at {place}: {cause[:400]}\n{_cure(error)}"
        ) from error


@contextmanager
def ignoring(codes: tuple[str, ...]) -> Iterator[None]:
    """Suppress MLflow's errors that have one of these codes."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


def _cure(error: Exception) -> str:
    if isinstance(error, MlflowException) and error.error_code in DENIED:
        return (
            "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD. To write, that user needs"
            " the EDIT permission on the experiment and on the registered model."
        )
    return "No finished work is lost: run the same command once the store is back."


def _root_of(error: BaseException) -> BaseException:
    """Return the first cause: MLflow wraps SQLAlchemy, which wraps the driver's "disk is full"."""
    return _root_of(error.__cause__) if error.__cause__ else error
