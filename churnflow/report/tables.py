"""A table as the page sets it: each cell as text, and how much room they all need."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd

from churnflow.report.content import Mark, Table

FIGURE = re.compile(r"(?P<figure>[-+<]? ?[\d.,]+(?:%|e-\d+)?)(?: (?P<interval>\(.+ to .+\)))?")

PLAIN_EMS, BOLD_EMS, PADDING_EMS = 0.64, 0.7, 1.2
"""A character's mean width in a wide font, and the room between two columns."""

PHONE_EMS = 28
"""The widest table that a phone shows whole, in type of 13 pixels."""

LONGEST_UNBROKEN = 16
"""A cell of up to this many characters stays on one line."""

MOST_CARDS = 12
"""With more rows than this, cards would be harder to read than a table that scrolls."""

MOST_PRINTED_ROWS = 30
"""A folded table of more rows is printed only if the reader has opened it."""


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    """What follows a figure in brackets. It is set paler, and may take a line of its own."""
    is_figure: bool = False
    mark: Mark | None = None

    @classmethod
    def of(cls, value: object, mark: Mark | None = None) -> Self:
        text = format_cell(value)
        if found := FIGURE.fullmatch(text):
            return cls(found["figure"], found["interval"] or "", is_figure=True, mark=mark)
        return cls(text, mark=mark)

    @property
    def is_short(self) -> bool:
        """Whether it is kept on one line, where a space or a hyphen would let it break."""
        return re.search(r"\w[ -]", self.text) is not None and len(self.text) <= LONGEST_UNBROKEN

    @property
    def longest_unbroken(self) -> int:
        """The most characters that must stay on one line."""
        return _longest([self.text] if self.is_short else [*self.text.split(), self.interval])


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Cell]

    @cached_property
    def is_text(self) -> bool:
        """Whether it is mostly words. Figures are set flush right, to be compared."""
        filled = [cell for cell in self.cells if cell.text]
        return sum(cell.is_figure for cell in filled) < len(filled) / 2

    @property
    def ems(self) -> float:
        """About the narrowest that it can be with no word broken."""
        longest = max((cell.longest_unbroken for cell in self.cells), default=0)
        return PADDING_EMS + max(BOLD_EMS * _longest(self.heading.split()), PLAIN_EMS * longest)


@dataclass(frozen=True)
class Layout:
    """The template asks about the whole table at each cell, so the answers are cached."""

    table: Table
    columns: Sequence[Column]

    @classmethod
    def of(cls, table: Table) -> Self:
        columns = []
        for name in table.shown or table.frame:
            values = enumerate(table.frame[name].astype(object))
            cells = [Cell.of(value, table.marks.get((row, name))) for row, value in values]
            columns.append(Column(str(name), cells))
        return cls(table, columns)

    @cached_property
    def ems(self) -> int:
        """The table's least width. Paper cannot scroll, so there the type shrinks to fit."""
        return math.ceil(sum(column.ems for column in self.columns)) or 1

    @property
    def has_cards(self) -> bool:
        """Whether a phone shows each row as a card, so that no figure is off the screen."""
        return self.ems > PHONE_EMS and len(self.table.frame) <= MOST_CARDS

    @property
    def is_long(self) -> bool:
        return len(self.table.frame) > MOST_PRINTED_ROWS


def format_cell(value: object) -> str:
    """Return a cell's value as a person wants to read it.

    >>> [format_cell(value) for value in (0.73219, 3e-7, 0.0, 12000, 1234.5, True, None, "a")]
    ['0.7322', '3e-07', '0.0000', '12,000', '1,234.5', 'yes', '', 'a']
    """
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if abs(number) >= 100:
        return f"{number:,.1f}"
    return f"{number:.0e}" if 0 < abs(number) < 5e-5 else f"{number:z.4f}"


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, texts), default=0)
