"""Looking at a database from outside."""

from contextlib import contextmanager

import sqlalchemy as sa

from churnflow.io.read import read_file
from churnflow.io.sql.write import write_database
from churnflow.options.files import FileOptions
from churnflow.options.source import Database


def engine(url):
    if url.startswith("duckdb"):
        ours = url.replace("duckdb:", "duckdb+churnflow:")
        return sa.create_engine(ours, poolclass=sa.NullPool, connect_args={"writing": True})
    return sa.create_engine(url, poolclass=sa.NullPool)


def execute(url, *statements):
    """Returns the names of the tables."""
    with engine(url).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
        return sorted(sa.inspect(connection).get_table_names())


def upload(url, frames):
    """Make a table of each DataFrame."""
    for name, frame in frames.items():
        write_database([frame], Database(url, name))


@contextmanager
def after_each_statement(action):
    """Call `action` with each of SQLAlchemy's connections and the statement that it has run."""

    def listener(connection, cursor, statement, *_):
        action(connection, " ".join(statement.split()))

    sa.event.listen(sa.Engine, "after_cursor_execute", listener)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", listener)


def cells(url, table=None, query=None):
    found = read_file(Database(url, table, query), FileOptions(), []).cells
    return found.astype(object).where(found.notna(), None).to_dict("list")
