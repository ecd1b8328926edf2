"""Adding many rows to a table, in the quickest way that its database has."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.column_types import arrow_of, takes_any, values_for
from churnflow.io.sql.connection import backend_of
from churnflow.threads import in_threads

BLOCK_CELLS = 500_000
MOST_PARAMETERS = {"bigquery": 10_000, "mssql": 2_000, "postgresql": 10_000, "snowflake": 10_000}
"""How many values one INSERT takes. BigQuery refuses more, and SQL Server 2,100."""
MOST_ROWS = 1_000
"""SQL Server refuses more rows in one VALUES."""
MOST_JSON = 1_000_000
"""The characters that Databricks takes in a statement's parameters."""

Columns: TypeAlias = list[sa.Column[Any]]


def insert_rows(table: StoredTable, columns: Columns, chunks: Iterable[pd.DataFrame]) -> None:
    """Add the chunks' rows. Their columns go into these, in order."""
    connection, size = table.connection, BLOCK_CELLS // len(columns)
    blocks = (each.iloc[at : at + size] for each in chunks for at in range(0, len(each), size))
    # COPY refuses a table with row security, and other drivers offer it in other ways.
    if connection.dialect.driver in ("psycopg", "psycopg2") and not table.has_row_security():
        # The next blocks are spelled while the server takes one.
        for lines in in_threads(partial(_csv_lines, table, columns), blocks, 2):
            _copy(table, columns, lines)
        return
    write = {"duckdb": _from_arrow, "databricks": _from_json}.get(backend_of(connection), _insert)
    for block in blocks:
        write(table, columns, block)


def _insert(table: StoredTable, columns: Columns, block: pd.DataFrame) -> None:
    connection = table.connection
    # Parameters are numbered, since a column's name may hold any character.
    keyed = [sa.Column(each.name, each.type, key=f"c{n}") for n, each in enumerate(columns)]
    target = sa.Table(table.name, sa.MetaData(), *keyed, schema=table.schema)
    keys = target.columns.keys()
    records = [dict(zip(keys, row, strict=True)) for row in _rows(table, columns, block)]
    if most := MOST_PARAMETERS.get(backend_of(connection)):
        size = min(max(most // len(columns), 1), MOST_ROWS)
        for start in range(0, len(records), size):
            connection.execute(target.insert().values(records[start : start + size]))
    else:  # SQLite has no network to cross, and MySQL's drivers join the rows themselves.
        connection.execute(target.insert(), records)


def _csv_lines(table: StoredTable, columns: Columns, block: pd.DataFrame) -> BytesIO:
    """Arrow quotes every text and no null, which is how COPY tells an empty text from none."""
    lines, options = BytesIO(), pa.csv.WriteOptions(include_header=False, batch_size=8192)
    pa.csv.write_csv(_arrow(table, columns, block), lines, options)
    return lines


def _copy(table: StoredTable, columns: Columns, lines: BytesIO) -> None:
    connection = table.connection
    statement = f"COPY {table.with_columns(columns)} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
    # It goes through SQLAlchemy, so that a failure or a lost connection is handled as any other.
    # Listening twice does no harm, while `event.contains` may take a new engine for a dead one.
    sa.event.listen(connection.engine, "do_execute", _send_lines)
    connection.exec_driver_sql(statement, execution_options={"copy_lines": lines})


def _send_lines(cursor: Any, statement: str, _: Any, context: Any) -> bool:
    """Run a statement if it is a COPY, and return whether it was."""
    lines = context.execution_options.get("copy_lines")
    if lines is None:
        return False
    statement = statement.replace("%%", "%")  # It has no parameters for the driver to fill in.
    if context.dialect.driver == "psycopg2":
        lines.seek(0)
        cursor.copy_expert(statement, lines, size=1 << 20)
    else:
        with cursor.copy(statement) as copy:
            copy.write(lines.getvalue())
    return True


def _from_arrow(table: StoredTable, columns: Columns, block: pd.DataFrame) -> None:
    session: Any = table.connection.connection.driver_connection
    session.register("churnflow_block", _arrow(table, columns, block))
    statement = f"INSERT INTO {table.with_columns(columns)} FROM churnflow_block"
    table.connection.exec_driver_sql(statement)


def _from_json(table: StoredTable, columns: Columns, block: pd.DataFrame) -> None:
    """Databricks takes only 256 parameters, so one holds many rows."""
    # Its dialect may report a DOUBLE as a FLOAT, which would round.
    kinds = [sa.Double() if isinstance(each.type, sa.Float) else each.type for each in columns]
    dialect = table.connection.dialect
    casts = [f"CAST(cells[{n}] AS {kind.compile(dialect)})" for n, kind in enumerate(kinds)]
    statement = (
        f"INSERT INTO {table.with_columns(columns)} SELECT {', '.join(casts)} "
        "FROM (SELECT explode(from_json(:rows, 'ARRAY<ARRAY<STRING>>')) AS cells)"
    )
    rows = [_texts(row) for row in _rows(table, columns, block)]
    for part in _as_json(rows):
        table.connection.exec_driver_sql(statement, {"rows": part})


def _as_json(rows: list[list[str | None]]) -> Iterator[str]:
    text, half = json.dumps(rows), len(rows) // 2
    if len(text) <= MOST_JSON or not half:
        yield text
    else:
        yield from _as_json(rows[:half])
        yield from _as_json(rows[half:])


def _rows(table: StoredTable, columns: Columns, block: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    pairs = zip(block.items(), columns, strict=True)
    values = [values_for(cells, to.type, table.connection.dialect) for (_, cells), to in pairs]
    return zip(*values, strict=True)


def _arrow(table: StoredTable, columns: Columns, block: pd.DataFrame) -> pa.Table:
    """Values that had to be fitted to their column go as text, which the database parses."""
    arrays = [
        arrow_of(cells)
        if takes_any(to.type, cells)
        else pa.array(_texts(values_for(cells, to.type, table.connection.dialect)), pa.string())
        for (_, cells), to in zip(block.items(), columns, strict=True)
    ]
    return pa.table(arrays, [f"c{n}" for n in range(len(arrays))])


def _texts(values: Iterable[Any]) -> list[str | None]:
    return [None if value is None else str(value) for value in values]
