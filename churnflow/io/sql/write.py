"""Writing a table to a database: all or nothing."""

import re
from collections.abc import Iterable
from itertools import chain
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from churnflow.errors import InputError
from churnflow.io.sql.connection import connect, file_of, table_named, url_of
from churnflow.options.source import Database

BLOCK_CELLS = 500_000
TYPES = {"b": sa.Boolean, "i": sa.BigInteger, "u": sa.BigInteger, "f": sa.Double, "M": sa.DateTime}


def check_table(output: Database, inputs: Iterable[Database]) -> None:
    """Refuse, before any work is done, a table that cannot be written or that is being read."""
    if not output.table:
        raise InputError(f"--output {output} is a database. Name the table in --output-table.")
    word = rf"(?i)(?<!\w){re.escape(output.table.rpartition('.')[2])}(?!\w)"
    for source in inputs:
        if re.search(word, source.query or source.name) and _address(source) == _address(output):
            raise InputError(
                f"--output-table {output.table} would replace a table that is being read. "
                "Name another."
            )
    with connect(output, writing=True) as connection:
        schema, name = table_named(connection, output.table)
        _check_names(connection, [name])
        if name in sa.inspect(connection).get_view_names(schema):
            raise InputError(f"--output-table {output.table} is a view. Name a table.")


def write_database(chunks: Iterable[pd.DataFrame], output: Database) -> None:
    """The rows go to a staging table, and from there to theirs in one transaction.

    A table that has the same columns is emptied and not dropped, to keep its grants and views.
    """
    remaining = iter(chunks)
    first = next(remaining)
    with connect(output, writing=True) as connection:
        schema, name = table_named(connection, output.table or "")
        _check_names(connection, first.columns)
        staging = _table(f"churnflow_{uuid4().hex[:12]}", schema, first)
        table = _table(name, schema, first)
        staging.create(connection)
        try:
            for chunk in chain([first], remaining):
                rows = pa.Table.from_pandas(_plain(chunk), preserve_index=False, nthreads=1)
                keyed = rows.rename_columns(staging.columns.keys())
                for block in filter(len, keyed.to_batches(BLOCK_CELLS // len(first.columns))):
                    connection.execute(staging.insert(), block.to_pylist())
            if _has_columns(connection, table):
                connection.execute(table.delete())
            else:
                table.drop(connection, checkfirst=True)
                table.create(connection)
            connection.execute(table.insert().from_select(table.columns.keys(), staging.select()))
            staging.drop(connection)
            connection.commit()
        except BaseException:
            connection.rollback()
            staging.drop(connection, checkfirst=True)  # where CREATE cannot be undone, as in MySQL
            raise


def _address(database: Database) -> object:
    url = url_of(database)
    return file_of(url) or (url.get_backend_name().removesuffix("ql"), url.database)


def _check_names(connection: sa.Connection, names: Iterable[str]) -> None:
    """PostgreSQL would cut a long name short in silence."""
    most = connection.dialect.max_identifier_length
    for name in names:
        if len(name.encode()) > most:
            raise InputError(
                f"The name {name!r} is longer than this database allows ({most} bytes). "
                "Shorten it, or write a file."
            )


def _table(name: str, schema: str | None, like: pd.DataFrame) -> sa.Table:
    columns: list[sa.Column[object]] = [
        sa.Column(column, TYPES.get(dtype.kind, sa.Text), key=f"c{position}")
        for position, (column, dtype) in enumerate(like.dtypes.items())
    ]
    return sa.Table(name, sa.MetaData(), *columns, schema=schema)


def _plain(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk.astype(
        {name: "str" for name, kind in chunk.dtypes.items() if kind.kind not in TYPES}
    )


def _has_columns(connection: sa.Connection, table: sa.Table) -> bool:
    inspector = sa.inspect(connection)
    if not inspector.has_table(table.name, table.schema):
        return False
    found = inspector.get_columns(table.name, table.schema)
    return len(found) == len(table.columns) and all(
        old["name"] == new.name and isinstance(old["type"], type(new.type))
        for old, new in zip(found, table.columns, strict=True)
    )
