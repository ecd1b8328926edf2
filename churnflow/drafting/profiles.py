"""What a table's first rows, and its database, tell of its keys and dates."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from churnflow.features.cells import kind_of, times_in
from churnflow.features.span import Span
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import NoRowsError, read_chunks
from churnflow.io.sql.connection import connect, tables_in
from churnflow.options.files import FileOptions
from churnflow.options.recipe import tables_in_folder
from churnflow.options.source import Database, Source
from churnflow.schema.personal import ID_NAME, PERSON_NAME
from churnflow.schema.placeholders import placeholder_days


@dataclass
class Profile:
    name: str
    source: Source
    key: str | None = None
    references: dict[str, str] = field(default_factory=dict)
    """The table that a column refers to."""
    rows: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    unique: list[str] = field(default_factory=list)
    blank: dict[str, float] = field(default_factory=dict)
    """The share of each column's cells."""

    def of_kind(self, kind: str, pattern: str = "") -> list[str]:
        names = (name for name, own in self.kinds.items() if own == kind)
        return [name for name in names if re.search(pattern, words(name))]

    @property
    def ids(self) -> list[str]:
        return [name for name in self.kinds if ID_NAME.search(name) or PERSON_NAME.fullmatch(name)]

    def study(self, options: FileOptions) -> None:
        with suppress(NoRowsError):
            sample = next(read_chunks(self.source, options, [], None))
            self.rows = len(sample)
            for name in sample.cells:
                cells = RawColumn(sample, name)
                self.blank[name] = cells.rows_with(cells.blank) / self.rows
                self.kinds[name] = kind_of(cells)[0] if self.blank[name] < 1 else "blank"
                self.unique += [name] * bool((~cells.blank).sum() >= 0.99 * self.rows)
        self.key = self.key or next((name for name in self.ids if name in self.unique), None)

    def span(self, column: str, options: FileOptions) -> Span:
        chunks = read_chunks(self.source, options, [column])
        times = (times_in(chunk, column, options, set()) for chunk in chunks)
        days = pd.concat(pd.Series(np.floor(each)).value_counts() for each in times)
        days = days.groupby(level=0).sum()
        days = days[~days.index.isin(placeholder_days(days.index.to_numpy(), days.to_numpy()))]
        return Span.of(days)


def words(name: str) -> str:
    """
    >>> words("StartDate"), words("customer_ID")
    ('start date', 'customer id')
    """
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def profiles_of(place: Path | Database, options: FileOptions) -> dict[str, Profile]:
    if isinstance(place, Path):
        found = [Profile(name, path) for name, path in tables_in_folder(place).items()]
    else:
        with connect(place) as connection:
            found = [_declared(place, connection, name) for name in tables_in(connection)]
    for profile in found:
        profile.study(options)
    return {profile.name: profile for profile in found}


def _declared(database: Database, connection: sa.Connection, name: str) -> Profile:
    inspector = sa.inspect(connection)
    key = inspector.get_pk_constraint(name)["constrained_columns"]
    references = {
        each["constrained_columns"][0]: each["referred_table"]
        for each in inspector.get_foreign_keys(name)
        if len(each["constrained_columns"]) == 1 and each["referred_table"] != name
    }
    return Profile(
        name, Database(database.url, name), key[0] if len(key) == 1 else None, references
    )
