"""An input table: named columns of cells that have no type yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Ints
from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.notices import Notice


@dataclass(frozen=True, eq=False)
class RawTable:
    """A whole table, or one chunk of a file."""

    cells: pd.DataFrame
    """Text exactly as written, or typed values where the source has types."""
    name: str
    lines: Ints
    """Where each row is in the source, counted from 1 in `unit`s."""
    unit: str = "row"
    notes: tuple[Notice, ...] = ()
    """Warnings about how the file was read."""
    source: str | None = None
    """The file's resolved path, or the database and its table. None for a DataFrame."""
    share_read: float = 0.0
    """How much of the source ends with these rows, where that is known."""
    reread: Callable[[], Iterable["RawTable"]] | None = None
    """For a chunk, reads all of its file again: other rows may settle what these leave open."""
    file_evidence: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """What such readings found, shared by all chunks so that it is done once a file."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str = "the table") -> Self:
        """Wrap a table in memory, with columns of any type. Every row is kept."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}.")
        names = headers.column_names([str(column) for column in frame.columns], name)
        cells = frame.set_axis(names, axis="columns").reset_index(drop=True)
        return cls(cells, name, np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> str | None:
        """Return this table's spelling of a column name, or None if it has no such column."""
        return headers.find(name, self.cells.columns)

    def require(self, names: Iterable[str]) -> list[str]:
        """Return this table's spellings of columns that it must have."""
        return headers.require(names, self.cells.columns, self.name)

    def place(self, row: int) -> str:
        """Say where a row is, for a message: "line 12"."""
        return f"{self.unit} {self.lines[row]}"

    def at(self, lines: Ints) -> Self:
        """Return the rows with these line numbers."""
        return self.take(np.searchsorted(self.lines, lines))

    def take(self, rows: Array | slice) -> Self:
        """Return some of the rows, by position or by mask. They keep their line numbers."""
        cells = self.cells.iloc[rows].reset_index(drop=True)
        return replace(self, cells=cells, lines=self.lines[rows])
