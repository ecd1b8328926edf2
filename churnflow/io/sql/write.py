"""Writing a table to a database: all or nothing."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any
from uuid import UUID, uuid4

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from churnflow.errors import InputError
from churnflow.io.sql.connection import connect, file_of, table_named, url_of
from churnflow.options.source import Database

BLOCK_CELLS = 500_000
TYPES = {"b": sa.Boolean, "i": sa.BigInteger, "u": sa.BigInteger, "f": sa.Double, "M": sa.DateTime}
HELD_BY: dict[type, tuple[type, ...]] = {
    sa.Boolean: (sa.Boolean,),
    sa.BigInteger: (sa.Integer, sa.Numeric, sa.Float),
    sa.Double: (sa.Numeric, sa.Float),
    sa.DateTime: (sa.DateTime,),
    sa.Text: (sa.String, sa.Date, sa.DateTime, sa.Uuid),
}
"""The types of an existing column that can take each of ours."""
OUR_COLUMNS = {"cutoff", "scored_on"}
"""A table with one of them is a snapshot or a list."""


def check_table(output: Database, inputs: Iterable[Database]) -> None:
    """Refuse, before any work is done, a table that cannot be written or that is being read."""
    if not output.table:
        raise InputError(f"--output {output} is a database. Name the table in --output-table.")
    word = _as_word(output.table.rpartition(".")[2])
    for source in inputs:
        if re.search(word, source.query or source.name) and _address(source) == _address(output):
            raise InputError(
                f"--output-table {output.table} would replace a table that is being read. "
                "Name another."
            )
    with connect(output, writing=True) as connection:
        schema, name = table_named(connection, output.table)
        _check_names(connection, [name])
        inspector = sa.inspect(connection)
        if name in inspector.get_view_names(schema):
            raise InputError(f"--output-table {output.table} is a view. Name a table.")
        if _is_the_companys(inspector, name, schema):
            raise InputError(
                f"--output-table {output.table} holds other data, and has keys or views. Name "
                "another table, or drop that one yourself."
            )


def write_database(chunks: Iterable[pd.DataFrame], output: Database) -> None:
    """The rows go to a staging table, and from there to theirs in one transaction."""
    remaining = iter(chunks)
    first = next(remaining)
    with connect(output, writing=True) as connection:
        schema, name = table_named(connection, output.table or "")
        _check_names(connection, first.columns)
        staging = _table(f"churnflow_{uuid4().hex[:12]}", schema, first)
        staging.create(connection)
        try:
            for chunk in chain([first], remaining):
                rows = pa.Table.from_pandas(_plain(chunk), preserve_index=False, nthreads=1)
                keyed = rows.rename_columns(staging.columns.keys())
                for block in filter(len, keyed.to_batches(BLOCK_CELLS // len(first.columns))):
                    connection.execute(staging.insert(), block.to_pylist())
            table = _emptied(connection, name, schema, first)
            pairs = zip(staging.columns, table.columns, strict=True)
            values = sa.select(*(_converted(connection, *pair) for pair in pairs))
            connection.execute(table.insert().from_select(table.columns.keys(), values))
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


def _emptied(
    connection: sa.Connection, name: str, schema: str | None, like: pd.DataFrame
) -> sa.Table:
    """A table that can take the rows is not dropped, and so keeps its grants, keys and views."""
    table, old = _table(name, schema, like), _types(sa.inspect(connection), name, schema)
    fits = old.keys() == set(like.columns) and all(
        isinstance(old[column.name], HELD_BY[type(column.type)]) for column in table.columns
    )
    for column, (_, cells) in zip(table.columns, like.items(), strict=True):
        if fits:
            column.type = old[column.name]
        elif cells.dtype == object and connection.dialect.supports_native_uuid:
            column.type = sa.Uuid() if UUID in set(map(type, cells)) else column.type
    if fits:
        connection.execute(table.delete())
    else:
        table.drop(connection, checkfirst=True)
        table.create(connection)
    return table


def _converted(
    connection: sa.Connection, staged: sa.Column[Any], column: sa.Column[Any]
) -> sa.ColumnElement[Any]:
    """SQLite keeps a day as text, and would cast it to its year."""
    is_parsed = isinstance(staged.type, sa.Text) and not isinstance(column.type, sa.String)
    return staged.cast(column.type) if is_parsed and connection.dialect.name != "sqlite" else staged


def _types(inspector: sa.Inspector, name: str, schema: str | None) -> dict[str, Any]:
    columns = inspector.get_columns(name, schema) if inspector.has_table(name, schema) else []
    return {column["name"]: column["type"] for column in columns}


def _is_the_companys(inspector: sa.Inspector, name: str, schema: str | None) -> bool:
    if not (columns := _types(inspector, name, schema)) or OUR_COLUMNS & columns.keys():
        return False
    views = (inspector.get_view_definition(v, schema) for v in inspector.get_view_names(schema))
    return bool(
        inspector.get_pk_constraint(name, schema)["constrained_columns"]
        or inspector.get_foreign_keys(name, schema)
        or any(re.search(_as_word(name), view or "") for view in views)
    )


def _as_word(name: str) -> str:
    return rf"(?i)(?<!\w){re.escape(name)}(?!\w)"
