"""The tables, in DuckDB, which joins and counts them beyond memory.

No user's text is ever part of a statement: relations and columns have names that are made here.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from tempfile import gettempdir
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from churnflow.errors import StorageError
from churnflow.io.scratch import scratch_folder
from churnflow.notices import Notice
from churnflow.snapshots.recipe.model import TableRecipe
from churnflow.snapshots.tables.texts import Texts

SETTINGS = {
    "memory_limit": "2GB",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
MOST_THREADS = 4
"""Each needs memory of its own to sort."""


@dataclass(frozen=True)
class Field:
    """A number, date, category or id that features can be made of. A date is days since 1970."""

    name: str
    kind: str
    column: str
    """Its name in the store."""
    texts: Texts = field(default_factory=Texts, compare=False)
    """What a category's codes stand for."""
    vouched: bool = False
    """The user says that it does not change."""
    undated: bool = False
    """It may be written after its row's date, whatever its table."""


@dataclass(frozen=True)
class Table:
    """Beside its fields, the relation has `line` and `time`, and whichever of `id`, `key`, a
    contract's ends and the foreign keys the recipe gives it.

    A row is `rejected` by a table's `where`, and `counts` by the label's.
    """

    name: str
    recipe: TableRecipe
    relation: str
    fields: tuple[Field, ...]
    rows: int
    dated: bool
    unit: str = "row"
    """What `line` counts."""
    roles: dict[str, Field] = field(default_factory=dict)
    """The label's `amount`, `quantity` and `category`."""
    repeats: int = 0
    """Rows that were another version of one that is kept."""
    unfiltered: str = ""
    """Once it is joined, the relation lacks the rejected rows, and this one has them too."""

    def of_kind(self, kind: str) -> list[Field]:
        return [each for each in self.fields if each.kind == kind]


class Store:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self._names = connection, count()
        self.warnings: list[Notice] = []

    def new_name(self) -> str:
        return f"n{next(self._names)}"

    def run(self, statement: str, **tables: pa.Table) -> None:
        for name, table in tables.items():
            self._connection.register(name, table)
        self._connection.execute(statement)
        for name in tables:
            self._connection.unregister(name)

    def create(self, kind: str, query: str, **tables: pa.Table) -> str:
        """The name of a new TABLE or VIEW."""
        self.run(f"CREATE {kind} {(name := self.new_name())} AS {query}", **tables)
        return name

    def row(self, query: str) -> tuple[Any, ...]:
        return self._connection.execute(query).fetchall()[0]

    def columns(self, relation: str) -> list[str]:
        return self._connection.sql(f"FROM {relation}").columns

    def arrow(self, query: str) -> pa.Table:
        return self._connection.sql(query).to_arrow_table()

    def chunks(self, query: str, rows: int) -> pa.RecordBatchReader:
        return self._connection.sql(query).to_arrow_reader(rows)

    def sorted(self, table: pa.Table) -> pa.Table:
        """By all its columns, so that nothing depends on the order in which the rows came."""
        self._connection.register("unsorted", table)
        return self.arrow("FROM unsorted ORDER BY ALL")

    def frame(self, query: str) -> pd.DataFrame:
        return self.arrow(query).to_pandas()

    def days(self, relation: str, column: str = "time") -> pd.Series:
        """The number of rows on each day, in order."""
        found = self.frame(
            f"SELECT floor({column}) AS day, count(*) AS n FROM {relation} "
            f"WHERE {column} IS NOT NULL GROUP BY day ORDER BY day"
        )
        return found.set_index("day")["n"]


@contextmanager
def open_store() -> Iterator[Store]:
    threads = min(MOST_THREADS, pa.cpu_count())
    with scratch_folder(gettempdir()) as folder:
        settings: dict[str, Any] = SETTINGS | {"temp_directory": str(folder), "threads": threads}
        try:
            with duckdb.connect(config=settings) as connection:
                with suppress(duckdb.InvalidInputException):  # a notebook that could show none
                    connection.execute("SET enable_progress_bar = false")
                yield Store(connection)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise StorageError(
                f"The tables did not fit in {gettempdir()} ({str(error).splitlines()[0]}). Free "
                "some space, or set TMPDIR."
            ) from error
        except (duckdb.InterruptException, RuntimeError) as error:
            if "interrupt" in str(error).lower():
                raise KeyboardInterrupt from error
            raise
