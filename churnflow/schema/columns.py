"""Reading one column whose role is known: a feature, an amount or a time."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, State
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.dates import read_compact_dates
from churnflow.schema.epochs import SERIAL, with_serials_spelled
from churnflow.schema.levels import PSEUDONYM, Levels, unexpected
from churnflow.schema.numbers import plain_numbers
from churnflow.schema.parsing import DATE, NOTATIONS, NUMBER, Parsed
from churnflow.schema.units import without_unit


@dataclass(frozen=True)
class Column:
    """What training decided about a column, which holds for every later file."""

    name: str
    kind: str
    """One of "number", "date" and "category"."""
    levels: tuple[str, ...] = ()
    missing_words: tuple[str, ...] = ()
    """Words that stood for a missing number or date: pseudonyms, RARE, or in old models text."""
    formats: dict[str, str] = field(default_factory=dict)
    """The reading that went with each symbol, such as {"/": "dmy"}."""
    percent: str = "fraction"
    """How training wrote an eighth: "sign" (12.5%), "fraction" (0.125) or "points" (12.5)."""
    unit: str = ""
    """What stood before or after every number, such as "gb"."""
    placeholders: tuple[float, ...] = ()
    """Days that stand for no date, or numbers for no number."""

    def read_from(self, raw: RawTable, options: FileOptions) -> Floats | pd.Categorical:
        """Return what `read` does, many times as fast where the cells are plain numbers."""
        if self.kind == NUMBER.kind and not self.placeholders:
            values = plain_numbers(raw.cells[raw.require([self.name])[0]])
            if values is not None:
                return values
        return self.read(RawColumn(raw, self.name), options)

    def read(self, cells: RawColumn, options: FileOptions) -> Floats | pd.Categorical:
        """Return one typed value a row. A cell that training would not accept is an error."""
        if self.kind == "category":
            return self._levels.categorical(cells)
        is_serial = self.kind == DATE.kind and self.unit == SERIAL
        cells = with_serials_spelled(cells) if is_serial else without_unit(cells, self.unit)
        parsed = Parsed(cells, NOTATIONS[self.kind])
        unknown = parsed.unparsed.copy()
        unknown[parsed.unparsed] = unexpected(parsed.unparsed_words(), self.missing_words)
        if unknown.any():
            raise InputError(
                f"{cells.cite(unknown)} is not a {self.kind}. Correct the cell, or leave it blank."
            )
        values = parsed.values(parsed.choose(options, self.formats))
        # Training wrote 12.5 where this file may write 12.5%, which was just read as 0.125.
        if self.percent == "points" and not cells.numeric:
            signed = matches(cells.texts, "%")
            values[signed] = (100 * values[signed]).round(10)
        values[np.isin(np.floor(values), self.placeholders)] = np.nan
        return values[cells.codes]

    def spell(self, value: object) -> str:
        """Spell a typed value in the user's terms."""
        if pd.isna(value):
            return "blank"
        if self.kind == "category":
            return "a rare value" if PSEUDONYM.fullmatch(str(value)) else str(value)
        number = float(str(value))
        if self.percent == "sign":
            return NUMBER.spell(100 * number) + "%"
        return NOTATIONS[self.kind].spell(number)

    def to_state(self) -> State:
        """Return the column as plain JSON values. Stored models depend on this layout."""
        return {
            "name": self.name,
            "kind": self.kind,
            "levels": list(self.levels),
            "missing_words": list(self.missing_words),
            "habits": dict(self.formats),
            "percent": self.percent,
            "unit": self.unit,
            "placeholders": list(self.placeholders),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the column that gave `state`."""
        return cls(
            state["name"],
            state["kind"],
            tuple(state["levels"]),
            tuple(state["missing_words"]),
            dict(state["habits"]),
            state["percent"],
            state["unit"],
            tuple(state["placeholders"]),
        )

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.levels)


def numbers_of(raw: RawTable, name: str, options: FileOptions) -> Floats:
    """Read a column that must hold numbers. A blank is NaN."""
    return np.asarray(Column(name, NUMBER.kind).read(RawColumn(raw, name), options))


class Times(NamedTuple):
    """A column of times: what it turned out to hold, and a day or a period's number a row."""

    column: Column
    values: Floats


def times_of(raw: RawTable, name: str, options: FileOptions, known: Column | None = None) -> Times:
    """Read a column of dates, year-months or period numbers, as `known` says if it is given."""
    cells = RawColumn(raw, name)
    # As a feature, 202401 could be an amount. In a column of times it is a month.
    compact = read_compact_dates(cells.texts)
    if (~np.isnan(compact) | cells.blank).all():
        return Times(Column(cells.name, DATE.kind), compact[cells.codes])
    if known is None:
        dates = Parsed(cells, DATE)
        # Text that is neither is reported as a faulty date, which is the likelier intent.
        if dates.fits.any() or Parsed(cells, NUMBER).unparsed.any():
            known = Column(cells.name, DATE.kind, formats=dates.formats(dates.choose(options, {})))
        elif Parsed(with_serials_spelled(cells), DATE).fits.any():
            known = Column(cells.name, DATE.kind, unit=SERIAL)
        else:
            known = Column(cells.name, NUMBER.kind)
    return Times(known, np.asarray(known.read(cells, options)))
