"""The part of a table that a caller will use, so that a source need not send the rest."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from churnflow.io.headers import fold


class Days(NamedTuple):
    """The rows dated from `first` to `last`, both included, and those without a date.

    It speaks only of a column that the source types as a date or a timestamp. Both ends already
    have a margin, so any time zone will do.
    """

    column: str
    first: date | None = None
    last: date | None = None


class OneOf(NamedTuple):
    """The rows in which a column of text holds one of the `values`, with or without padding."""

    column: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Selection:
    """A reader may always give more than this, but never less.

    >>> selection = Selection(without=frozenset({"notes"}))
    >>> selection.takes("notes"), selection.takes("plan")
    (False, True)
    """

    only: frozenset[str] | None = None
    """The columns that are used, or None for all. The table need not have each."""
    without: frozenset[str] = frozenset()
    """These are matched exactly, since a column that differs only in case may be used."""
    days: Days | None = None
    filters: tuple[OneOf, ...] = ()
    """A row that is used passes all of these."""
    cells: int | None = None
    """For a sample: only the first rows are used, which have so many cells."""

    def takes(self, column: str) -> bool:
        """Whether a column is used."""
        if column in self.without:
            return False
        return self.only is None or fold(column) in map(fold, self.only)


EVERYTHING = Selection()
