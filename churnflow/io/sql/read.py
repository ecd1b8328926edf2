"""The rows of a table or a query, in blocks."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias
from uuid import UUID
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
import sqlparse

from churnflow.arrays import Ints
from churnflow.errors import InputError, did_you_mean
from churnflow.io import headers
from churnflow.io.raw_column import text_of
from churnflow.io.selection import EVERYTHING, Selection
from churnflow.io.spool import Spool
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.connection import backend_of, connect, tables_in, url_of
from churnflow.io.sql.queries import Queries
from churnflow.io.table import RawTable
from churnflow.io.typed_files import numbered
from churnflow.options.source import Database

BLOCK_CELLS = 500_000
STREAMING = {"stream_results": True}
PLAIN = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_string)

Query: TypeAlias = sa.Select[Any] | str


@dataclass
class _Fetched:
    """All rows that one query gave."""

    blocks: Spool = field(default_factory=Spool)
    uuid_columns: set[str] = field(default_factory=set)


_fetched: WeakKeyDictionary[Database, dict[Selection, _Fetched]] = WeakKeyDictionary()
"""A command may read its input several times, and must find the same rows in the same order. A
database promises neither, so it is asked once."""


def read_database(database: Database, selection: Selection = EVERYTHING) -> Iterator[RawTable]:
    """Yield the rows of a table or a query, the same ones each time.

    A column that the selection does not take may come blank. A query is sent as it is written.
    """
    earlier = _fetched.setdefault(database, {})
    if database.query or (EVERYTHING in earlier and selection not in earlier):
        selection = EVERYTHING
    if selection not in earlier and backend_of(url_of(database)) == "duckdb":
        # A reading that paused or stopped early would keep the file from being written.
        deque(_fetch(database, selection), maxlen=0)
    blocks = earlier[selection].blocks if selection in earlier else _fetch(database, selection)
    source = " ".join(filter(None, [str(database), database.table]))
    return (replace(block, source=source) for block in numbered(blocks, database.name))


def fetched_with(database: Database, column: str) -> Selection:
    """Return the selection under which a column was last fetched, or else that column alone."""
    earlier = [each for each in _fetched.get(database, {}) if each.takes(column) and not each.cells]
    return earlier[-1] if earlier else Selection(only=frozenset([column]))


def holds_uuids(database: Database, column: str) -> bool:
    """Whether a column of a table that has been read held UUIDs, which became text."""
    return any(headers.find(column, each.uuid_columns) for each in _fetched[database].values())


def value_counts(database: Database, column: str) -> tuple[RawTable, Ints] | None:
    """Return a column's distinct values or days, and their rows, if the database can count them."""
    with connect(database) as connection:
        query = Queries(_table(connection, database)).counts(column)
        if query is None:
            return None
        cells, rows = zip(*connection.execute(query), strict=True)
    return next(numbered([pa.table({column: _column(cells)})], database.name)), np.array(rows)


def _fetch(database: Database, selection: Selection) -> Iterator[pa.Table]:
    # A COMMIT would end the read-only transaction, and let the next statement write.
    if len(sqlparse.split(sqlparse.format(database.query or "", strip_comments=True))) > 1:
        raise InputError("The query has several statements. Give one SELECT.")
    fetched = _Fetched()
    with connect(database) as connection:
        read = _duckdb_blocks if backend_of(connection) == "duckdb" else _blocks
        if database.query:
            blocks = read(connection, database.query, fetched.uuid_columns)
        else:
            queries = Queries(_table(connection, database))
            sent = read(connection, queries.select(selection), fetched.uuid_columns)
            taken = queries.taken(selection)
            blocks = (_with_blanks(each.rename_columns(taken), queries.columns) for each in sent)
        for block in blocks:
            fetched.blocks.append(block)
            yield block
    _fetched[database][selection] = fetched  # Not before: a reading that stopped must not count.


def _with_blanks(block: pa.Table, names: Collection[str]) -> pa.Table:
    sent, blank = dict(zip(block.column_names, block.columns, strict=True)), pa.nulls(len(block))
    return pa.table({name: sent.get(name, blank) for name in names})


def _blocks(connection: sa.Connection, query: Query, uuid_columns: set[str]) -> Iterator[pa.Table]:
    if isinstance(query, str):
        verbatim = STREAMING | {"no_parameters": True}  # A % in it is the user's own.
        result = connection.exec_driver_sql(query, execution_options=verbatim)
    else:
        result = connection.execute(query, execution_options=STREAMING)
    names, cursor = list(result.keys()), result.cursor
    try:
        for rows in result.partitions(BLOCK_CELLS // len(names)):
            first = zip(names, rows[0], strict=True)
            uuid_columns.update(name for name, cell in first if type(cell) is UUID)
            yield pa.table([_column(cells) for cells in zip(*rows, strict=True)], names)
    finally:
        # PyMySQL would wait for the other rows, and print a traceback beside our message.
        if connection.invalidated and connection.dialect.driver == "pymysql":
            cursor._result.unbuffered_active = False


def _duckdb_blocks(
    connection: sa.Connection, query: Query, uuid_columns: set[str]
) -> Iterator[pa.Table]:
    """DuckDB gives columns, which need not pass through Python."""
    session: Any = connection.connection.driver_connection
    if not isinstance(query, str):
        query = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
    # Even a read-only connection would let a COPY write a file.
    if [each.type.name for each in session.extract_statements(query)] != ["SELECT"]:
        raise InputError("Cannot read the query, as it is no SELECT. Give one.")
    result = session.sql(query)
    kinds = zip(result.columns, map(str, result.types), strict=True)
    uuid_columns.update(name for name, kind in kinds if kind == "UUID")
    for batch in result.to_arrow_reader(BLOCK_CELLS // len(result.columns)):
        yield pa.table([_plain(values) for values in batch.columns], result.columns)


def _plain(values: pa.Array) -> pa.Array:
    """Give DuckDB's column the type that it would have from any other database."""
    kind = values.type
    if not (pa.types.is_date32(kind) or pa.types.is_timestamp(kind)):
        is_plain = any(test(kind) for test in PLAIN)
        return values if is_plain else _column(values.to_pylist())
    ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    is_infinite = pc.equal(pc.abs(ticks), 2 ** (kind.bit_width - 1) - 1)
    finite = pc.if_else(is_infinite, None, values)
    is_local = getattr(kind, "tz", None) not in (None, "UTC", "Etc/UTC")
    return pc.local_timestamp(finite) if is_local else finite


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
    # A zone that somebody set is the company's, so its clock counts. UTC is only the default, and
    # stays on the times, so that local midnights are recognised as they are in a file.
    if getattr(kind, "tz", None) and any(cell and cell.utcoffset() for cell in cells):
        return pa.array([cell and cell.replace(tzinfo=None) for cell in cells])
    return _texts(cells) if pa.types.is_nested(kind) or hasattr(kind, "storage_type") else values


def _texts(cells: Sequence[Any]) -> pa.Array:
    return pa.array(map(text_of, cells), pa.string())
