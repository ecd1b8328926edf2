"""Reading one column whose role is known: a feature, an id, an amount or a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Array, Floats, State
from churnflow.data.cells import Cells, matches, text_of
from churnflow.data.dates import read_compact_dates
from churnflow.data.export import Export
from churnflow.data.headers import tidy
from churnflow.data.levels import Levels
from churnflow.data.parsing import DATE, NOTATIONS, NUMBER, Parsed
from churnflow.errors import InputError
from churnflow.options.files import FileOptions


@dataclass(frozen=True)
class Column:
    """What training decided about a column, which holds for every later file."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    missing_words: tuple[str, ...] = ()
    """Folded words, such as "unknown", that stood for a missing number or date."""
    habits: dict[str, str] = field(default_factory=dict)
    """The reading that went with each symbol, such as {"/": "dmy"}."""
    percent: str = "fraction"
    """How training wrote an eighth: "sign" (12.5%), "fraction" (0.125) or "points" (12.5)."""

    def read(self, cells: Cells, options: FileOptions) -> Floats | pd.Categorical:
        """One typed value a row."""
        if self.kind == "category":
            return self._levels.categorical(cells)
        parsed = Parsed(cells, NOTATIONS[self.kind])
        unknown = parsed.odd.copy()
        unknown[parsed.odd] = [word not in self.missing_words for word in parsed.odd_words()]
        if unknown.any():
            raise InputError(
                f"{cells.cite(unknown)} is not a {self.kind}. Correct the cell, or leave it blank."
            )
        values = parsed.values(parsed.choose(options, self.habits))
        if self.percent == "points" and not cells.numeric:
            signed = matches(cells.texts, "%")
            values[signed] = (100 * values[signed]).round(10)
        return values[cells.codes]

    def spell(self, value: object) -> str:
        """A typed value in the user's terms."""
        if pd.isna(value):
            return "blank"
        if self.kind == "category":
            return str(value)
        number = float(str(value))
        if self.percent == "sign":
            return NUMBER.spell(100 * number) + "%"
        return NOTATIONS[self.kind].spell(number)

    def to_state(self) -> State:
        """The column as plain JSON values. Stored models depend on this layout."""
        return {
            "name": self.name,
            "kind": self.kind,
            "levels": list(self.levels),
            "missing_words": list(self.missing_words),
            "habits": dict(self.habits),
            "percent": self.percent,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The column that gave `state`."""
        return cls(
            state["name"],
            state["kind"],
            tuple(state["levels"]),
            tuple(state["missing_words"]),
            dict(state["habits"]),
            state["percent"],
        )

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.levels)


def numbers_of(export: Export, name: str, options: FileOptions) -> Floats:
    """A column that must hold numbers. A blank is NaN."""
    return np.asarray(Column(name, NUMBER.kind).read(Cells(export, name), options))


def times_of(
    export: Export, name: str, options: FileOptions, known: Column | None = None
) -> tuple[Column, Floats]:
    """A column of dates, year-months or period numbers, and what it turned out to be."""
    cells = Cells(export, name)
    compact = read_compact_dates(cells.texts)
    if (~np.isnan(compact) | cells.blank).all():
        return Column(cells.name, DATE.kind), compact[cells.codes]
    if known is None:
        dates = Parsed(cells, DATE)
        if dates.fits.any() or Parsed(cells, NUMBER).odd.any():
            known = Column(cells.name, DATE.kind, habits=dates.habits(dates.choose(options, {})))
        else:
            known = Column(cells.name, NUMBER.kind)
    return known, np.asarray(known.read(cells, options))


def ids_of(export: Export, name: str) -> Array:
    """Ids as text, exactly as they came. A missing one is the empty text."""
    cells = Cells(export, name)
    return np.asarray(cells.written.to_numpy(zero_copy_only=False)[cells.codes])


def id_keys(ids: Iterable[object]) -> Array:
    """The form in which ids are joined and hashed. Case and leading zeros count.

    >>> id_keys([" 17850.0", 17850, "007", "'=1", "?"]).tolist()
    ['17850', '17850', '007', '=1', '']
    """
    texts = pa.array([tidy(text_of(value)) for value in ids], pa.string())
    for pattern, replacement in (
        (r"^'+\s*([-=+@])", r"\1"),
        (r"^(-?\d+)\.0$", r"\1"),
        (r"^\?$", ""),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return np.asarray(texts.to_numpy(zero_copy_only=False))
