"""A table that is to be written: whether it can be, and what it holds now."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import blake2b

import sqlalchemy as sa

from churnflow.errors import InputError, StorageError
from churnflow.io.atomic import check_writable
from churnflow.io.existing import Existing
from churnflow.io.read import read_chunks
from churnflow.io.sql.catalog import StoredTable, mentions
from churnflow.io.sql.connection import (
    LOCK_SECONDS,
    backend_of,
    connect,
    file_of,
    table_named,
    url_of,
    views_in,
)
from churnflow.io.sql.staging import scratch_beside
from churnflow.options.files import FileOptions
from churnflow.options.source import Database


def check_table(output: Database, inputs: Iterable[Database]) -> None:
    """Refuse, before any work is done, a table that cannot be written or that is being read."""
    if not output.table:
        raise InputError(f"--output {output} is a database. Name the table in --output-table.")
    if (file := file_of(url_of(output))) and not file.exists():
        check_writable(file)  # Connecting would make it, though the command may yet fail.
        return
    with connect(output, writing=True) as connection:
        table = awaited_table(connection, output)
        check_names(connection, [table.name])
        if table.name in views_in(connection, table.schema):
            raise InputError(f"--output-table {output.table} is a view. Name a table.")
        if any(_is_same_database(source, output) and _reads(source, table) for source in inputs):
            raise InputError(
                f"--output-table {output.table} would replace a table that is being read. "
                "Name another."
            )
        # These statements show whether the user may write, and are never committed.
        if table.columns:
            table.check_replaceable()
            connection.execute(table.clause.delete().where(sa.false()))
        elif backend_of(connection) == "postgresql":
            probe, column = scratch_beside(table).name, sa.Column("id", sa.Integer)
            sa.Table(probe, sa.MetaData(), column, schema=table.schema).create(connection)


def existing_table(output: Database) -> Existing | None:
    """Describe a table. Returns None if there is none, or if it has no rows."""
    if (file := file_of(url_of(output))) and not file.exists():
        return None
    with connect(output) as connection:
        table = StoredTable.of(connection, output)
        if not table.columns or not table.has_rows():
            return None
    # Rows that were read are kept for each `Database`. A copy sees the table as it stands now.
    name, read = f"The table {output.table}", partial(read_chunks, replace(output), FileOptions())
    return Existing(name, list(table.columns), read, partial(_is_unused, output))


def awaited_table(connection: sa.Connection, output: Database) -> StoredTable:
    """Return the table once any other writer has finished. On SQLite, connecting has waited."""
    backend, table = backend_of(connection), StoredTable.of(connection, output)
    # It may not exist yet, so writers queue for its name.
    name = f"{table.schema or connection.dialect.default_schema_name}.{table.name}".casefold()
    key = int.from_bytes(blake2b(name.encode(), digest_size=7).digest())
    if backend == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
    elif backend == "mysql" and not connection.scalar(sa.func.get_lock(str(key), LOCK_SECONDS)):
        raise StorageError(f"Another process is still writing {output.table}. Try again later.")
    return StoredTable.of(connection, output)


def check_names(connection: sa.Connection, names: Iterable[str]) -> None:
    """PostgreSQL would cut a long name short in silence."""
    most = connection.dialect.max_identifier_length
    for name in names:
        if len(name.encode()) > most:
            raise InputError(
                f"The name {name!r} is longer than this database allows ({most} bytes). "
                "Shorten it, or write a file."
            )


def _is_unused(output: Database, column: str) -> bool:
    with connect(output) as connection:
        return StoredTable.of(connection, output).is_unused(column)


def _is_same_database(first: Database, second: Database) -> bool:
    """A server has many names, so hosts are not compared."""
    one, other = url_of(first), url_of(second)
    if backend_of(one) != backend_of(other):
        return False
    if (file := file_of(one)) and (other_file := file_of(other)):
        return file.exists() and other_file.exists() and file.samefile(other_file)
    # MySQL's databases are schemas, which any connection can name.
    return one.database == other.database or backend_of(one) == "mysql"


def _reads(source: Database, table: StoredTable) -> bool:
    """Whether a source reads the table, directly or through any number of views."""
    with connect(source) as connection:
        inspector, schema, texts = sa.inspect(connection), None, [source.query or ""]
        if source.table:
            schema, name = table_named(connection, source.table)
            own_schema = table.schema or table.connection.dialect.default_schema_name
            if name not in inspector.get_view_names(schema):
                return (schema or inspector.default_schema_name, name) == (own_schema, table.name)
            texts = [name]
        views = set(inspector.get_view_names(schema))
        for text in texts:  # which grows by the definition of each view that is met
            met = {view for view in views if mentions(text, view)}
            with suppress(NotImplementedError):  # Databricks' dialect shows no definitions.
                texts += [inspector.get_view_definition(view, schema) for view in met]
            views -= met
    return any(mentions(text, table.name) for text in texts)
