"""Replacing a table's rows, all or nothing.

The table itself stays, and with it its grants, policies, indexes, triggers and views. Its columns
are altered as far as the new rows need.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

import pandas as pd
import sqlalchemy as sa

from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.io.spool import Spool
from churnflow.io.sql.bulk import Columns, insert_rows
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.column_types import takes_any, type_for, values_for, wider_type
from churnflow.io.sql.connection import WAREHOUSES, backend_of, connect, publishing
from churnflow.io.sql.destination import awaited_table, check_names
from churnflow.io.sql.staging import dropped_on_failure, overwrite, scratch_beside
from churnflow.options.source import Database

MYSQL_TABLE: dict[str, Any] = {
    f"{dialect}_{setting}": value
    for dialect in ("mysql", "mariadb")
    for setting, value in {"engine": "InnoDB", "charset": "utf8mb4"}.items()
}
"""The defaults of a server may have no transactions, or no letters but Latin ones."""

WIDENING = {
    "postgresql": ["ALTER COLUMN {name} TYPE {type} USING CAST({name} AS {type})"],
    "duckdb": ["ALTER COLUMN {name} TYPE {type}"],
    "mysql": ["MODIFY {name} {type}"],
}
"""Other databases make the column anew, in the transaction that replaces its values."""


def write_database(
    chunks: Iterable[pd.DataFrame],
    output: Database,
    *,
    obsolete: Collection[str] = (),
    anew: bool = False,
    last_check: Callable[[], object] = lambda: None,
) -> None:
    """Make `chunks`, which have the same columns, the rows of a table.

    An existing column that they lack stays, unless it is `obsolete` and nothing needs it. With
    `anew` none stays. `last_check` may raise, and runs once nobody else can change the table.
    """
    rows = Spool()  # so that nobody waits for the table while the rows are being made
    for chunk in chunks:
        rows.append(chunk)
    with connect(output, writing=True) as connection:
        check_names(connection, rows[0].columns)
        old = _locked(connection, output)
        last_check()
        if old.columns:
            old.check_replaceable()
        replace_rows(old, rows, obsolete, anew)
        with publishing(connection):
            connection.commit()


def replace_rows(old: StoredTable, rows: Spool, obsolete: Collection[str], anew: bool) -> None:
    """Send the statements that suit the table's database. The caller commits."""
    backend = backend_of(old.connection)
    if backend in WAREHOUSES:
        _overwrite(old, rows)
    elif old.columns and not anew:
        _refill(old, rows, obsolete)
    elif old.columns and backend == "mssql":  # which forgets a dropped table's grants
        _refill(old, rows, obsolete=old.columns)
    elif backend == "mysql":
        _swap_in(old, rows)
    else:
        _make_anew(old, rows)


def _locked(connection: sa.Connection, output: Database) -> StoredTable:
    """Return the table, which nobody else can change from now on."""
    backend, table = backend_of(connection), awaited_table(connection, output)
    if table.columns and backend == "postgresql":
        connection.exec_driver_sql(f"LOCK TABLE {table.quoted} IN EXCLUSIVE MODE", ())
    elif table.columns and backend == "mysql":
        connection.execute(sa.select(sa.func.count()).select_from(table.clause).with_for_update())
    elif table.columns and backend == "mssql":
        connection.exec_driver_sql(f"SELECT TOP 1 1 FROM {table.quoted} WITH (TABLOCKX, HOLDLOCK)")
    return table


def _refill(old: StoredTable, rows: Spool, obsolete: Collection[str]) -> None:
    """Replace the rows of a table that stays.

    MySQL commits at each change of columns. So columns are added and widened while the old rows
    are still whole, and dropped when the new ones are.
    """
    connection = old.connection
    columns = [_column_for(old, name, rows) for name in rows[0].columns]
    added = [column for column in columns if column.name not in old.columns]
    unwanted = set(obsolete) & old.columns.keys() - {column.name for column in columns}
    unwanted -= old.used_by_others(unwanted) if unwanted else set()
    try:
        _add(old, added)
        for column in columns:
            if column.name in old.columns and column.type is not old.columns[column.name]["type"]:
                _widen(old, column)
        connection.execute(old.clause.delete().where(sa.true()))
        insert_rows(old, columns, rows)
    except BaseException:
        if backend_of(connection) == "mysql":
            with suppress(sa.exc.SQLAlchemyError):  # the first error says more
                connection.rollback()
                _drop(old, [column.name for column in added])
        raise
    if unwanted and backend_of(connection) == "mysql":
        with publishing(connection):
            connection.commit()
    _drop(old, sorted(unwanted))


def _make_anew(old: StoredTable, rows: Spool) -> None:
    columns = _new_columns(old, rows)
    if old.columns and backend_of(old.connection) == "postgresql":  # which would forget its grants
        old.connection.execute(old.clause.delete())
        _drop(old, old.columns)
        _add(old, columns)
    else:
        table = sa.Table(old.name, sa.MetaData(), *columns, schema=old.schema)
        table.drop(old.connection, checkfirst=True)
        table.create(old.connection)
    insert_rows(old, columns, rows)


def _swap_in(old: StoredTable, rows: Spool) -> None:
    """MySQL cannot undo a DROP, but renames two tables at once. Its grants go by name."""
    connection, columns = old.connection, _new_columns(old, rows)
    new, spare = scratch_beside(old) if old.columns else old, scratch_beside(old)
    sa.Table(new.name, sa.MetaData(), *columns, schema=new.schema, **MYSQL_TABLE).create(connection)
    with dropped_on_failure(new):
        insert_rows(new, columns, rows)
        if not old.columns:
            return
        renaming = f"RENAME TABLE {old.quoted} TO {spare.quoted}, {new.quoted} TO {old.quoted}"
        with publishing(connection):
            connection.exec_driver_sql(renaming, ())
    connection.exec_driver_sql(f"DROP TABLE {spare.quoted}", ())


def _overwrite(old: StoredTable, rows: Spool) -> None:
    """A warehouse cannot undo a change of columns, so the only change is to add some."""
    columns = [_column_for(old, name, rows) for name in rows[0].columns]
    if old.columns:
        _add(old, [column for column in columns if column.name not in old.columns])
    else:
        sa.Table(old.name, sa.MetaData(), *columns, schema=old.schema).create(old.connection)
    overwrite(old, columns, rows)


def _new_columns(table: StoredTable, rows: Spool) -> Columns:
    dialect = table.connection.dialect
    return [sa.Column(name, type_for(cells, dialect)) for name, cells in rows[0].items()]


def _column_for(old: StoredTable, name: str, rows: Spool) -> sa.Column[Any]:
    """Return a new column for these values, or the table's own, widened if it must be."""
    dialect, first = old.connection.dialect, rows[0][name]
    own = headers.find(name, old.columns)
    if own is None or (own != name and own in rows[0]):
        return sa.Column(name, type_for(first, dialect))
    kind = old.columns[own]["type"]
    if takes_any(kind, first):
        return sa.Column(own, kind)
    try:
        for chunk in rows:
            values_for(chunk[name], kind, dialect)
    except ValueError:
        wider = wider_type(kind, first)
        if wider is None or backend_of(old.connection) in WAREHOUSES:
            raise InputError(
                f"The column {own!r} of {old.name} is {kind.compile(dialect)}, which would round "
                f"or change its values. Make it {type_for(first, dialect).compile(dialect)}, or "
                "name another --output-table."
            ) from None
        return sa.Column(own, wider)
    return sa.Column(own, kind)


def _add(table: StoredTable, columns: Columns) -> None:
    dialect = table.connection.dialect
    quote = dialect.identifier_preparer.quote
    add = "ADD" if backend_of(table.connection) == "mssql" else "ADD COLUMN"
    _alter(table, [f"{add} {quote(each.name)} {each.type.compile(dialect)}" for each in columns])


def _drop(table: StoredTable, names: Iterable[str]) -> None:
    quote = table.connection.dialect.identifier_preparer.quote
    _alter(table, [f"DROP COLUMN {quote(name)}" for name in names])


def _widen(table: StoredTable, column: sa.Column[Any]) -> None:
    dialect = table.connection.dialect
    name, kind = dialect.identifier_preparer.quote(column.name), column.type.compile(dialect)
    steps = WIDENING.get(backend_of(table.connection), ["DROP COLUMN {name}", "ADD {name} {type}"])
    _alter(table, [step.format(name=name, type=kind) for step in steps])


def _alter(table: StoredTable, changes: list[str]) -> None:
    # One statement is all or nothing, and BigQuery allows a table only five in ten seconds.
    if changes and backend_of(table.connection) in ("bigquery", "mysql"):
        changes = [", ".join(changes)]
    for change in changes:
        table.connection.exec_driver_sql(f"ALTER TABLE {table.quoted} {change}", ())
