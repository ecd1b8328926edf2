"""Connecting to a database, and telling of its failures without its password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import sqlalchemy as sa

from churnflow.errors import (
    ChurnflowError,
    InputError,
    StorageError,
    UnconfirmedWriteError,
    did_you_mean,
)
from churnflow.io.headers import find, listing
from churnflow.options.source import Database
from churnflow.redaction import without_secrets

VARIABLE = re.compile(r"\$\{(\w+)\}")
PACKAGES = {
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
    "trino": "trino",
}
"""What to install, by the module or the dialect that is missing."""

IN_A_FILE = ("duckdb", "sqlite")
WAREHOUSES = ("bigquery", "databricks", "snowflake")
"""These undo no change of a table's columns, and enforce no key."""
WRITABLE = (*IN_A_FILE, *WAREHOUSES, "mssql", "mysql", "postgresql")

CROSS_CATALOG = ("mssql", "snowflake")
"""The dialects that take `catalog.schema` for a schema."""

LOCK_SECONDS = 600
"""How long to wait for another writer."""

READING = {"sqlite": "PRAGMA query_only = ON", "mysql": "SET SESSION TRANSACTION READ ONLY"}
WRITING = {
    # Python's driver would leave CREATE and DROP outside the transaction.
    "sqlite": "BEGIN IMMEDIATE",
    # Or a writer who has waited for another would not see that one's rows.
    "postgresql": "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
    # Or a value that does not fit would be cut short.
    "mysql": "SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')",
}
"""A connection's first statement."""

MAY_HAVE_WRITTEN = "churnflow_may_have_written"
"""An execution option, since a connection keeps these when it is lost."""

sa.dialects.registry.register(
    "duckdb.churnflow", "churnflow.io.sql.duckdb_dialect", "DuckDBDialect"
)


class TableName(NamedTuple):
    schema: str | None
    name: str


@contextmanager
def connect(database: Database, *, writing: bool = False) -> Iterator[sa.Connection]:
    """Open a connection whose work is undone unless it is committed. A reader's cannot write."""
    url = url_of(database)
    if not writing and (file := file_of(url)) and not file.is_file():
        raise InputError(f"{database}: {file} does not exist.")
    if writing and backend_of(url) not in WRITABLE:
        raise InputError(
            f"Cannot write to {database}: churnflow has no way to replace a table in "
            f"{backend_of(url)!r} safely. Write a Parquet or CSV file, and load that."
        )
    engine = _engine(database, url, writing)
    # Failing to connect is no fault of the input, but a query that fails afterwards is.
    kind: type[ChurnflowError] = StorageError
    connection = None
    try:
        with engine.connect() as connection:
            connection.execution_options(postgresql_readonly=not writing)
            if statement := (WRITING if writing else READING).get(backend_of(url)):
                connection.exec_driver_sql(statement)
            if connection.dialect.driver == "psycopg":
                _blank_infinite_dates(connection.connection.driver_connection)
            kind = StorageError if writing else InputError
            yield connection
    # Not every driver's errors are wrapped, nor are those of a result that is read as Arrow.
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        # Only the first line, since the rest may quote a customer's row.
        reason = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        reason = without_secrets(reason, database.url, url.render_as_string(hide_password=False))
        if getattr(error, "connection_invalidated", False):
            kind, reason = StorageError, f"the connection was lost ({reason}). Try again."
        if connection and connection.get_execution_options().get(MAY_HAVE_WRITTEN):
            kind = UnconfirmedWriteError
        raise kind(f"Cannot {'write to' if writing else 'read'} {database}: {reason}") from None


@contextmanager
def publishing(connection: sa.Connection) -> Iterator[None]:
    """Surround a statement that shows new rows to others. Failures from now on are unconfirmed."""
    earlier = connection.get_execution_options().get(MAY_HAVE_WRITTEN)
    connection.execution_options(**{MAY_HAVE_WRITTEN: True})
    try:
        yield
    except sa.exc.DBAPIError as error:
        # A refusal is an answer. But a warehouse's driver does not tell one from a time-out.
        if not error.connection_invalidated and backend_of(connection) not in WAREHOUSES:
            connection.execution_options(**{MAY_HAVE_WRITTEN: earlier})
        raise


def _blank_infinite_dates(driver: Any) -> None:
    """PostgreSQL's `infinity` means "no end yet", and psycopg refuses it."""
    for kind in ("date", "timestamp", "timestamptz"):
        loader = getattr(import_module("psycopg.types.datetime"), f"{kind.capitalize()}Loader")

        def load(self: Any, data: bytes, finite: Any = loader.load) -> Any:
            return None if bytes(data).endswith(b"infinity") else finite(self, data)

        driver.adapters.register_loader(kind, type("Loader", (loader,), {"load": load}))


def url_of(database: Database) -> sa.URL:
    """Return the URL, with each ${NAME} taken from the environment."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise InputError(f"{database} needs the environment variable {found[1]}. Set it.")
        text = os.environ[found[1]]
        return text if database.url.startswith(IN_A_FILE) else quote(text, safe="")

    # The password runs to the last @, as it does when it is hidden.
    text = re.sub(r"@(?=.*@)", "%40", database.url) if ":///" not in database.url else database.url
    try:
        return sa.make_url(re.sub("^postgres:", "postgresql:", VARIABLE.sub(value, text)))
    except InputError:
        raise
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "That is no database's URL. Write it as postgresql://user:${PASSWORD}@host:5432/crm "
            "or sqlite:///crm.db."
        ) from None


def backend_of(where: sa.URL | sa.Connection) -> str:
    """Return SQLAlchemy's name for the kind of database. MariaDB counts as MySQL."""
    url = where if isinstance(where, sa.URL) else where.engine.url
    return url.get_backend_name().replace("mariadb", "mysql")


def file_of(url: sa.URL) -> Path | None:
    """Return the file of an SQLite or DuckDB database, and None for any other."""
    is_file = url.get_backend_name() in IN_A_FILE and "uri" not in url.query
    return Path(url.database or "").resolve() if is_file else None


def _engine(database: Database, url: sa.URL, writing: bool) -> sa.Engine:
    """PostgreSQL is reached by either of its usual drivers, unless the URL names one."""
    if url.drivername == "postgresql" and find_spec("psycopg2") and not find_spec("psycopg"):
        url = url.set(drivername="postgresql+psycopg2")
    if backend_of(url) == "sqlite" and "timeout" not in url.query:
        url = url.update_query_dict({"timeout": str(LOCK_SECONDS)})
    arguments = {}
    if backend_of(url) == "duckdb":  # A full path, or DuckDB may take it for a service's address.
        url = sa.URL.create("duckdb+churnflow", database=str(file_of(url.set(query={}))))
        arguments["writing"] = writing
    try:
        # Hidden parameters keep customers' rows out of error messages.
        return sa.create_engine(
            url, poolclass=sa.NullPool, hide_parameters=True, connect_args=arguments
        )
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        package = PACKAGES.get(module, module)
        raise InputError(f"{database} needs a driver: pip install '{package}'.") from None
    except sa.exc.NoSuchModuleError:
        dialect = None if url.drivername.startswith("mysql") else url.get_backend_name()
        cure = f"pip install '{PACKAGES[dialect]}'" if dialect in PACKAGES else "check its spelling"
        raise InputError(
            f"{database}: SQLAlchemy has no dialect {url.drivername!r}. If this is a database, "
            f"{cure}. If it is a file, download it first."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"{database} is not a URL that {url.drivername} accepts.") from None


def table_named(connection: sa.Connection, name: str) -> TableName:
    """Split a name such as crm.customers, and spell its parts as the database does.

    A dot may be part of an existing table's name, but never makes a new one's.
    """
    qualifier, dot, table = name.rpartition(".")
    schema = None
    if dot:
        schemas = sa.inspect(connection).get_schema_names()
        first, _, rest = name.partition(".")
        schema = find(first, schemas)
        if schema and ("." not in rest or rest in tables_in(connection, schema)):
            table = rest
        elif name in tables_in(connection):
            return TableName(None, name)
        else:
            schema = _in_catalog(connection, qualifier, schemas)
    return TableName(schema, find(table, tables_in(connection, schema)) or table)


def _in_catalog(connection: sa.Connection, qualifier: str, schemas: list[str]) -> str:
    """Return the schema that `catalog.schema` means."""
    catalog, dot, schema = qualifier.partition(".")
    url = connection.engine.url
    elsewhere = {"bigquery": url.host, "databricks": url.query.get("catalog")}
    own_catalog = str(elsewhere.get(backend_of(url)) or url.database or "").partition("/")[0]
    if dot and find(catalog, [own_catalog]) and (spelled := find(schema, schemas)):
        return spelled
    if dot and backend_of(connection) in CROSS_CATALOG:
        return qualifier
    raise InputError(
        f"The database has no schema {qualifier!r}."
        + (did_you_mean(qualifier, schemas) or f" It has {listing(schemas, 20)}.")
    )


def tables_in(connection: sa.Connection, schema: str | None = None) -> list[str]:
    return [*sa.inspect(connection).get_table_names(schema), *views_in(connection, schema)]


def views_in(connection: sa.Connection, schema: str | None) -> list[str]:
    inspector = sa.inspect(connection)
    views = inspector.get_view_names(schema)
    with suppress(NotImplementedError):
        views += inspector.get_materialized_view_names(schema)
    return views
