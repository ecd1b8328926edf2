"""Replacing a table's rows in a warehouse, where only a single statement is all or nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import pandas as pd
import sqlalchemy as sa

from churnflow.io.sql.bulk import Columns, insert_rows
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.connection import backend_of, publishing

OVERWRITING = {
    "bigquery": (
        "MERGE INTO {table} AS old_rows USING {staged} AS new_rows ON FALSE "
        "WHEN NOT MATCHED BY SOURCE THEN DELETE "
        "WHEN NOT MATCHED BY TARGET THEN INSERT ({columns}) VALUES ({new_values})"
    ),
    "databricks": "INSERT OVERWRITE {table} ({columns}) SELECT {columns} FROM {staged}",
    "snowflake": "INSERT OVERWRITE INTO {table} ({columns}) SELECT {columns} FROM {staged}",
}
"""The statement that makes a staged table's rows those of another, which keeps its grants."""


def overwrite(table: StoredTable, columns: Columns, chunks: Iterable[pd.DataFrame]) -> None:
    """Gather the rows in a table of their own, and then put them in place at once."""
    connection = table.connection
    names = [connection.dialect.identifier_preparer.quote(column.name) for column in columns]
    listed, new_values = ", ".join(names), ", ".join(f"new_rows.{name}" for name in names)
    staged = scratch_beside(table)
    with dropped_on_failure(staged):
        empty = f"SELECT {listed} FROM {table.quoted} WHERE FALSE"  # which has the same types
        connection.exec_driver_sql(f"CREATE TABLE {staged.quoted} AS {empty}", ())
        insert_rows(staged, columns, chunks)
        statement = OVERWRITING[backend_of(connection)].format(
            table=table.quoted, staged=staged.quoted, columns=listed, new_values=new_values
        )
        with publishing(connection):
            connection.exec_driver_sql(statement, ())
    # Snowflake commits here.
    connection.exec_driver_sql(f"DROP TABLE {staged.quoted}", ())


def scratch_beside(table: StoredTable) -> StoredTable:
    """Return a table in the same schema, with a name that no other has."""
    return StoredTable(table.connection, table.schema, f"churnflow_{uuid4().hex}")


@contextmanager
def dropped_on_failure(table: StoredTable) -> Iterator[None]:
    """Remove a table that the block makes, where a rollback would leave it."""
    try:
        yield
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):  # the first error says more
            table.connection.rollback()
            table.connection.exec_driver_sql(f"DROP TABLE {table.quoted}", ())
        raise
