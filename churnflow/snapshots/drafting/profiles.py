"""What a table's first rows hold, typed as a snapshot would type them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import CHUNK_CELLS, NoRowsError, read_chunks
from churnflow.io.selection import Selection
from churnflow.io.sql.read import value_counts
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.source import Database
from churnflow.schema.dates import read_compact_dates
from churnflow.schema.epochs import serial_days
from churnflow.schema.parsing import DATE, NUMBER, Parsed
from churnflow.schema.placeholders import placeholder_days
from churnflow.snapshots.drafting.catalog import Entry
from churnflow.snapshots.drafting.vocabulary import ROLE_DATE
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.tables.cells import kind_of, plain_times

TRUE = {"true", "t", "1", "yes", "y"}
FALSE = {"false", "f", "0", "no", "n", "null", "\\n"}
MOST_LEVELS = 50
NEARLY_ALL, RARE = 0.95, 0.02
WEEK, MONTH, QUARTER = 7, 31, 90
FEWEST = 5
"""Fewer rows than this are no evidence."""


@dataclass(frozen=True)
class Profile:
    """A table's first chunk of rows. `is_whole` says that it has no others."""

    entry: Entry
    options: FileOptions
    texts: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each cell as it is written."""
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns that hold numbers, and those that hold dates as days since 1970."""
    dates: list[str] = field(default_factory=list)
    is_whole: bool = True
    _spans: dict[str, Span] = field(default_factory=dict)
    _later_levels: dict[str, set[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def columns(self) -> list[str]:
        return list(self.texts)

    @property
    def numbers(self) -> list[str]:
        return [column for column in self.values if column not in self.dates]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: pd.Series | pd.Index) -> Self:
        return replace(self, texts=self.texts.loc[rows], values=self.values.loc[rows])

    def days(self, column: str) -> pd.Series:
        return self.values[column] // 1

    def ids(self, column: str) -> pd.Series:
        """A column as ids. One with blanks may have been exported as floats."""
        return self.texts[column].str.removesuffix(".0")

    def is_unique(self, column: str) -> bool:
        """Whether no value repeats, bar a few rows that were written twice."""
        return bool(self.texts[column].nunique() >= NEARLY_ALL * len(self))

    def could_be_id(self, column: str) -> bool:
        if column in self.dates or self.texts[column].isna().all():
            return False
        return column not in self.values or not (self.values[column] % 1).any()

    def levels(self, column: str) -> list[str]:
        """The values of a column that has only a few."""
        found = self.texts[column].dropna().unique()
        return [] if len(found) > MOST_LEVELS or column in self.dates else sorted(found)

    def all_levels(self, column: str) -> list[str]:
        """The `levels`, with those that only come after the first rows."""
        levels = self.levels(column)
        if self.is_whole or not levels:
            return levels
        if column not in self._later_levels:
            texts = (_texts(RawColumn(chunk, column)) for chunk, _ in self._whole_column(column))
            self._later_levels[column] = set().union(*(each.dropna().unique() for each in texts))
        return sorted(self._later_levels[column].union(levels))

    def is_flag(self, column: str) -> bool:
        levels = {level.lower() for level in self.levels(column)}
        return bool(levels) and levels <= TRUE | FALSE

    def span(self, column: str) -> Span:
        """The first and the last day of a column, in the whole table."""
        if self.is_whole:
            return Span.of(self.days(column).value_counts().sort_index())
        if column not in self._spans:
            days = pd.concat(
                pd.Series(rows).groupby(np.floor(_times(chunk, column, self.options, rows))).sum()
                for chunk, rows in self._whole_column(column)
            )
            self._spans[column] = Span.of(days.groupby(level=0).sum())
        return self._spans[column]

    def _whole_column(self, column: str) -> Iterator[tuple[RawTable, Ints]]:
        """Chunks of a column's cells, and the number of rows that each cell stands for."""
        source, selection = self.entry.source, Selection(only=frozenset([column]))
        if isinstance(source, Database) and (counted := value_counts(source, column)):
            yield counted
            return
        for chunk in read_chunks(source, self.options, [column], selection=selection):
            yield chunk, np.ones(len(chunk), np.int64)


def profiles_of(entries: list[Entry], options: FileOptions) -> list[Profile]:
    """Each table's profile. One with ambiguous dates is read in the order of the others."""
    studied = [_study(entry, options) for entry in entries]
    orders = set().union(*(shown for _, shown in studied))
    if options.date_order or orders != {"mdy"}:  # the day was taken to come first
        return [profile for profile, _ in studied]
    settled = options.model_copy(update={"date_order": "mdy"})
    return [profile if shown else _study(profile.entry, settled)[0] for profile, shown in studied]


def _study(entry: Entry, options: FileOptions) -> tuple[Profile, set[str]]:
    """The table's profile, and the orders of day and month that its dates prove."""
    chunks = read_chunks(entry.source, options, [], None, Selection(cells=CHUNK_CELLS))
    try:
        sample = next(chunks)
    except NoRowsError:
        return Profile(entry, options), set()
    columns = {name: RawColumn(sample, name) for name in sample.cells}
    kinds = {name: _kind(cells) for name, cells in columns.items()}
    dates = [name for name in columns if kinds[name] == "date"]
    written_out = [columns[name] for name in dates if plain_times(sample, name) is None]
    orders = {order for cells in written_out for order in Parsed(cells, DATE).evidence}
    if len(orders) == 1 and not options.date_order:
        options = options.model_copy(update={"date_order": min(orders)})
    texts = pd.DataFrame({name: _texts(cells) for name, cells in columns.items()})
    values = {name: _times(sample, name, options) for name in dates}
    values |= {name: _numbers(columns[name]) for name in columns if kinds[name] == "number"}
    typed = pd.DataFrame(values, texts.index)
    dates = [name for name in dates if typed[name].notna().any()]
    # A database has sent no more than the sample, whatever it holds.
    is_cut = isinstance(entry.source, Database) and sample.cells.size > CHUNK_CELLS
    is_whole = next(chunks, None) is None and not is_cut
    return Profile(entry, options, texts, typed, dates, is_whole), orders


def _kind(cells: RawColumn) -> str:
    if cells.blank.all():
        return "blank"
    kind = kind_of(cells).name
    # Beside the names that any date has, a role's own lets a Unix time pass: `activated`.
    if kind == "number" and cells.name in ROLE_DATE and is_unix_time(_numbers(cells)):
        return "date"
    return kind


def is_unix_time(numbers: Floats) -> bool:
    """Whether numbers could be such times. So could long ids, but hardly amounts."""
    given = numbers[numbers > 0]
    return bool(len(given) and given.min() > 1e8 and serial_days(numbers) is not None)


def _texts(cells: RawColumn) -> pd.Series:
    return cells.texts.take(cells.codes).to_pandas().mask(cells.blank[cells.codes])


def _numbers(cells: RawColumn) -> Floats:
    parsed = Parsed(cells, NUMBER)
    return parsed.values(next(iter(parsed.evidence or parsed.readings)))[cells.codes]


def _times(chunk: RawTable, name: str, options: FileOptions, rows: Ints | None = None) -> Floats:
    """A column's times, without placeholders. A bad cell is for the snapshot to refuse.

    Each cell may stand for several `rows`.
    """
    if (times := plain_times(chunk, name)) is None:
        cells = RawColumn(chunk, name)
        parsed = Parsed(cells, DATE)
        times = parsed.values(next(iter(parsed.evidence), options.date_order or "dmy"))
        times = np.fmax(times, read_compact_dates(cells.texts))[cells.codes]
        if np.isnan(times).all() and (serials := serial_days(_numbers(cells))) is not None:
            times = serials
    placeholders = placeholder_days(times, np.ones(len(times), np.int64) if rows is None else rows)
    return np.where(np.isin(np.floor(times), placeholders), np.nan, times)
