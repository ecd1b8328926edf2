"""The tables, in DuckDB, which joins and counts them beyond memory.

No user's text is ever part of a statement: relations and columns have names that are made here.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from shutil import disk_usage
from tempfile import gettempdir
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from churnflow.errors import InputError, StorageError, did_you_mean
from churnflow.io.atomic import scratch_folder
from churnflow.notices import Notice
from churnflow.snapshots.recipe.model import TableRecipe
from churnflow.snapshots.tables.texts import Texts

SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
MEMORY_VARIABLE, USUAL_GIGABYTES = "CHURNFLOW_SNAPSHOT_GB", 2
"""Beyond so much memory DuckDB spills to disk, as far as it can."""
MOST_THREADS = 4
"""Each needs memory of its own to sort."""


@dataclass(frozen=True)
class Field:
    """A column that features can be made of. Its `kind` is number, date, category or id."""

    name: str
    kind: str
    column: str
    """Its name in the store."""
    texts: Texts = field(default_factory=Texts, compare=False)
    """The texts behind a category's codes."""
    is_fixed: bool = False
    """The recipe's `keep` says that it does not change."""
    is_from_a_date: bool = False
    """It is computed from a date, and so may tell of a day that has not come."""


@dataclass(frozen=True)
class Table:
    """One of the recipe's tables, whose rows are in the store as `relation`.

    Beside its fields, the relation has `line` and `time`, and whichever of `id`, `key`, a
    contract's ends and the foreign keys the recipe gives it. A row is `rejected` by the table's
    `where`, and `counts` by the label's.
    """

    name: str
    recipe: TableRecipe
    relation: str
    dated: bool
    fields: tuple[Field, ...] = ()
    rows: int = 0
    unit: str = "row"
    """What `line` counts."""
    roles: dict[str, Field] = field(default_factory=dict)
    """The label's `amount`, `quantity`, `category` and `revenue`."""
    repeats: int = 0
    """The number of rows that were another version of one that is kept."""
    unfiltered: str = ""
    """Once it is joined, the relation lacks the rejected rows, and this one has them too."""

    def of_kind(self, kind: str) -> list[Field]:
        return [each for each in self.fields if each.kind == kind]

    def column_for(self, role: str, name: str) -> str:
        """The stored name of the column that the label gives a role, and calls `name`."""
        if role not in self.roles:
            advice = did_you_mean(name, [field.name for field in self.fields])
            raise InputError(
                f"The label's {role}, {name!r}, is no column of table {self.name!r} or of a "
                f"lookup that describes it.{advice}"
            )
        return self.roles[role].column


class Store:
    """A connection, and the warnings that the work on it has raised."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self._names = connection, count()
        self.warnings: list[Notice] = []

    def new_name(self) -> str:
        return f"n{next(self._names)}"

    def warn(self, code: str, text: str) -> None:
        self.warnings.append(Notice(code, text))

    def run(self, statement: str, **tables: pa.Table) -> None:
        """Run a statement, which may read some Arrow `tables` by their keywords."""
        for name, table in tables.items():
            self._connection.register(name, table)
        self._connection.execute(statement)
        for name in tables:
            self._connection.unregister(name)

    def table(self, query: str, **tables: pa.Table) -> str:
        """Store a query's result, and return its name."""
        name = self.new_name()
        self.run(f"CREATE TABLE {name} AS {query}", **tables)
        return name

    def view(self, query: str) -> str:
        name = self.new_name()
        self.run(f"CREATE VIEW {name} AS {query}")
        return name

    def count(self, relation: str, where: str = "true") -> int:
        return int(self.row(f"SELECT count(*) FROM {relation} WHERE {where}")[0])

    def row(self, query: str) -> tuple[Any, ...]:
        return self._connection.execute(query).fetchall()[0]

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        return self._connection.sql(query)

    def frame(self, query: str) -> pd.DataFrame:
        return self.sql(query).to_arrow_table().to_pandas()

    def sorted(self, table: pa.Table) -> pa.Table:
        """The table sorted by all its columns, so that the order of the source does not matter."""
        return self._connection.from_arrow(table).order("ALL").to_arrow_table()

    def days(self, relation: str, column: str = "time") -> pd.Series:
        """The number of rows on each day, in order."""
        found = self.frame(
            f"SELECT floor({column}) AS day, count(*) AS n FROM {relation} "
            f"WHERE {column} IS NOT NULL GROUP BY day ORDER BY day"
        )
        return found.set_index("day")["n"]


def _gigabytes() -> float:
    text = os.environ.get(MEMORY_VARIABLE) or str(USUAL_GIGABYTES)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise InputError(f"{MEMORY_VARIABLE} is {text!r}. Set it to a number of gigabytes.")
    return float(text)


@contextmanager
def open_store() -> Iterator[Store]:
    """A store that spills into a private folder, which is removed afterwards."""
    threads, gigabytes = min(MOST_THREADS, pa.cpu_count()), _gigabytes()
    with scratch_folder(gettempdir()) as folder:
        settings: dict[str, Any] = SETTINGS | {"temp_directory": str(folder), "threads": threads}
        settings["memory_limit"] = f"{gigabytes}GB"
        try:
            with duckdb.connect(config=settings) as connection:
                with suppress(duckdb.InvalidInputException):  # a notebook that could show none
                    connection.execute("SET enable_progress_bar = false")
                yield Store(connection)
        except duckdb.OutOfMemoryException as error:
            # It raises the same when it has no room to spill.
            raise StorageError(
                f"Joining the tables needs more than {gigabytes:g} GB of memory. Allow more, as "
                f"with {MEMORY_VARIABLE}={2 * gigabytes:g}. What does not fit goes to "
                f"{gettempdir()}, which has {disk_usage(folder).free / 1e9:,.0f} GB free."
            ) from error
        except duckdb.IOException as error:
            raise StorageError(
                f"The tables did not fit in {gettempdir()} ({str(error).splitlines()[0]}). Free "
                "some space, or set TMPDIR."
            ) from error
        except (duckdb.InterruptException, RuntimeError) as error:
            # DuckDB catches Ctrl-C itself, and raises one of these.
            if "interrupt" in str(error).lower():
                raise KeyboardInterrupt from error
            raise
