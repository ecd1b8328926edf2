"""As much of a SQLAlchemy dialect as a DuckDB file needs. duckdb-engine fails under 2.1."""

from contextlib import suppress
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import IdentifierPreparer
from sqlalchemy.types import NullType, TypeEngine

TYPES: dict[str, TypeEngine[Any]] = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "HUGEINT"], sa.Integer()),
    **dict.fromkeys(["UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"], sa.Integer()),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE"], sa.DateTime()),
    "BIGINT": sa.BigInteger(),
    "BOOLEAN": sa.Boolean(),
    "DATE": sa.Date(),
    "DOUBLE": sa.Double(),
    "FLOAT": sa.REAL(),
    "UUID": sa.Uuid(),
    "VARCHAR": sa.Text(),
}
HERE = "database_name = current_database() AND schema_name = coalesce(?, current_schema())"
"""Picks one schema's rows of a catalog function."""


class _Session:
    """A connection that is its own cursor. DuckDB's cursors are outside the transaction."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, begin: str) -> None:
        self.connection, self.begin = connection, begin

    def cursor(self) -> "_Session":
        return self

    def close(self) -> None:
        """End the last statement. The connection stays open, as only the cursor is meant."""
        with suppress(duckdb.InvalidInputException):  # It has ended.
            self.connection.fetchall()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.connection, name)


class _AlwaysQuoting(IdentifierPreparer):
    """Case does not count even in quotes, so no list of reserved words is needed."""

    def quote(self, ident: str, force: Any = None) -> str:
        return self.quote_identifier(ident)

    def quote_schema(self, schema: str, force: Any = None) -> str:
        """In crm.duckdb, a schema called crm would be ambiguous without the catalog."""
        dialect: Any = self.dialect
        return f"{self.quote(dialect.catalog)}.{self.quote(schema)}"


class DuckDBDialect(DefaultDialect):
    """Opens `duckdb:///crm.duckdb`."""

    name = driver = "duckdb"
    preparer = _AlwaysQuoting
    supports_statement_cache = supports_multivalues_insert = True
    supports_native_boolean = supports_native_decimal = supports_native_uuid = True
    postfetch_lastrowid = False

    @classmethod
    def import_dbapi(cls) -> Any:
        return duckdb

    def connect(self, *_: Any, **url: Any) -> Any:
        if url["writing"]:
            return _Session(duckdb.connect(url["database"]), "BEGIN")
        try:  # Other processes can then read it too.
            connection = duckdb.connect(url["database"], read_only=True)
        except (
            duckdb.ConnectionException
        ):  # This process, perhaps a notebook, has it open to write.
            connection = duckdb.connect(url["database"])
        return _Session(connection, "BEGIN TRANSACTION READ ONLY")

    def do_begin(self, dbapi_connection: Any) -> None:
        dbapi_connection.execute(dbapi_connection.begin)

    def do_rollback(self, dbapi_connection: Any) -> None:
        with suppress(duckdb.Error):  # None had begun, or it is busy. Closing undoes it too.
            dbapi_connection.rollback()

    def do_close(self, dbapi_connection: Any) -> None:
        dbapi_connection.connection.close()

    def initialize(self, connection: sa.Connection) -> None:
        own = "FROM duckdb_databases() WHERE database_name = current_database()"
        self.catalog, path = connection.exec_driver_sql(f"SELECT database_name, path {own}").one()
        self.default_schema_name = "main"
        if not path:  # DuckDB shows a CSV or Parquet file in memory, where a list would be lost.
            raise duckdb.IOException("it is no DuckDB database. Give a file by its path alone.")

    def get_schema_names(self, connection: sa.Connection, **_: Any) -> list[str]:
        query = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        return list(connection.exec_driver_sql(query).scalars())

    def get_table_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        query = f"SELECT table_name FROM duckdb_tables() WHERE {HERE} ORDER BY table_name"
        return list(connection.exec_driver_sql(query, (schema,)).scalars())

    def get_view_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return list(_views(connection, schema))

    def get_view_definition(
        self, connection: sa.Connection, view_name: str, schema: str | None = None, **_: Any
    ) -> str:
        return _views(connection, schema)[view_name]

    def has_table(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> bool:
        return bool(self.get_columns(connection, table_name, schema))

    def get_columns(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        return [
            {"name": row.column_name, "type": _type_of(row), "default": row.column_default}
            for row in _about(connection, "duckdb_columns", schema, table_name)
        ]

    def get_pk_constraint(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        rows = _about(connection, "duckdb_constraints", schema, table_name)
        keys = [row.constraint_column_names for row in rows if row.constraint_type == "PRIMARY KEY"]
        return {"constrained_columns": keys[0] if keys else []}

    def get_foreign_keys(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        return [
            {
                "name": None,
                "constrained_columns": row.constraint_column_names,
                "referred_schema": schema,
                "referred_table": row.referenced_table,
                "referred_columns": row.referenced_column_names,
            }
            for row in _about(connection, "duckdb_constraints", schema, table_name)
            if row.constraint_type == "FOREIGN KEY"
        ]

    def get_indexes(self, *_: Any, **__: Any) -> list[Any]:
        """DuckDB lists no index's columns, so `catalog.py` reads its definition."""
        return []


def _views(connection: sa.Connection, schema: str | None) -> dict[str, str]:
    query = f"SELECT view_name, sql FROM duckdb_views() WHERE {HERE} AND NOT internal"
    return {row.view_name: row.sql for row in connection.exec_driver_sql(query, (schema,))}


def _about(connection: sa.Connection, catalog: str, schema: str | None, table: str) -> list[Any]:
    query = f"FROM {catalog}() WHERE {HERE} AND table_name = ?"
    return list(connection.exec_driver_sql(query, (schema, table)))


def _type_of(column: sa.Row[Any]) -> TypeEngine[Any]:
    if column.data_type.startswith("DECIMAL"):
        return sa.Numeric(column.numeric_precision, column.numeric_scale)
    return TYPES.get(column.data_type, NullType())
