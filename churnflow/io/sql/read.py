"""The rows of a table or a query, in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import pyarrow as pa
import sqlalchemy as sa
import sqlparse

from churnflow.errors import InputError, did_you_mean
from churnflow.io import headers
from churnflow.io.raw_column import text_of
from churnflow.io.selection import EVERYTHING, Selection
from churnflow.io.spool import Spool
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.connection import connect, tables_in
from churnflow.io.table import RawTable
from churnflow.io.typed_files import numbered
from churnflow.options.source import Database

BLOCK_CELLS = 500_000
STREAMING = {"stream_results": True}


@dataclass
class _Fetched:
    """All rows of a table or a query."""

    blocks: Spool = field(default_factory=Spool)
    uuid_columns: set[str] = field(default_factory=set)


_fetched: WeakKeyDictionary[Database, _Fetched] = WeakKeyDictionary()
"""A command may read its input several times, and must find the same rows in the same order. A
database promises neither, so it is asked once."""


def read_database(database: Database, selection: Selection = EVERYTHING) -> Iterator[RawTable]:
    """Yield the rows of a table or a query, the same ones each time."""
    blocks = _fetched[database].blocks if database in _fetched else _fetch(database)
    source = " ".join(filter(None, [str(database), database.table]))
    return (replace(block, source=source) for block in numbered(blocks, database.name))


def holds_uuids(database: Database, column: str) -> bool:
    """Whether a column of a table that has been read held UUIDs, which became text."""
    return headers.find(column, _fetched[database].uuid_columns) is not None


def _fetch(database: Database) -> Iterator[pa.Table]:
    # A COMMIT would end the read-only transaction, and let the next statement write.
    if len(sqlparse.split(sqlparse.format(database.query or "", strip_comments=True))) > 1:
        raise InputError("The query has several statements. Give one SELECT.")
    fetched = _Fetched()
    with connect(database) as connection:
        if connection.dialect.driver == "psycopg":
            _blank_infinite_dates(connection.connection.driver_connection)
        if database.query:
            verbatim = STREAMING | {"no_parameters": True}  # A % in it is the user's own.
            result = connection.exec_driver_sql(database.query, execution_options=verbatim)
        else:
            everything = sa.select(sa.text("*")).select_from(_table(connection, database).clause)
            result = connection.execute(everything, execution_options=STREAMING)
        names = headers.column_names(list(result.keys()), database.name)
        for rows in result.partitions(BLOCK_CELLS // len(names)):
            first = zip(names, rows[0], strict=True)
            fetched.uuid_columns.update(name for name, cell in first if type(cell) is UUID)
            block = pa.table([_column(cells) for cells in zip(*rows, strict=True)], names)
            fetched.blocks.append(block)
            yield block
    _fetched[database] = fetched  # Not before: a reading that stopped early must not count.


def _blank_infinite_dates(driver: Any) -> None:
    """PostgreSQL's `infinity` means "no end yet", and psycopg refuses it."""
    for kind in ("date", "timestamp", "timestamptz"):
        loader = getattr(import_module("psycopg.types.datetime"), f"{kind.capitalize()}Loader")

        def load(self: Any, data: bytes, finite: Any = loader.load) -> Any:
            return None if bytes(data).endswith(b"infinity") else finite(self, data)

        driver.adapters.register_loader(kind, type("Loader", (loader,), {"load": load}))


def _table(connection: sa.Connection, database: Database) -> StoredTable:
    table = StoredTable.of(connection, database)
    name = table.name
    if not name or not sa.inspect(connection).has_table(name, table.schema):
        known = tables_in(connection, table.schema)
        advice = did_you_mean(name, known) or f" It has {headers.listing(known, 20) or 'none'}."
        problem = f"has no table {database.table!r}" if name else "needs --table or --query"
        raise InputError(f"{database} {problem}.{advice}")
    return table


def _column(cells: Sequence[Any]) -> pa.Array:
    """Keep cells of one plain type typed, and make others text, as they would be in a file."""
    try:
        values = pa.array(cells)
    except (pa.ArrowException, OverflowError, TypeError):
        return _texts(cells)
    kind = values.type
    if pa.types.is_decimal(kind):  # a whole number may be an id, which must keep every digit
        return _column(
            [cell if cell is None else (float if kind.scale else int)(cell) for cell in cells]
        )
    if pa.types.is_binary(kind) and set(cells) <= {b"\0", b"\1", None}:  # MySQL's BIT(1)
        return pa.array([cell and cell[0] for cell in cells])
    if pa.types.is_timestamp(kind) and kind.tz:  # the time on the clock of the database's zone
        return pa.array([cell and cell.replace(tzinfo=None) for cell in cells])
    return _texts(cells) if pa.types.is_nested(kind) or hasattr(kind, "storage_type") else values


def _texts(cells: Sequence[Any]) -> pa.Array:
    return pa.array(map(text_of, cells), pa.string())
