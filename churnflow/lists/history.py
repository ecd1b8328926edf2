"""The contact history: whom past lists called and held out, so that no command forgets them."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from churnflow.errors import InputError, StorageError
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import CONTROL
from churnflow.lists.entry import Entry
from churnflow.options.source import Database
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.treatment import marked

if TYPE_CHECKING:
    from churnflow.lists.history_tables import HistoryTables

FOLDER, FILE = Path("churnflow-contacts"), "contacts.db"


class ContactHistory:
    """A folder that only its owner may read, or a database. The place `none` turns it off."""

    def __init__(self, place: Path | Database | None) -> None:
        self.place = FOLDER if place is None else place
        self.is_off = isinstance(place, Path) and place.name == "none"
        if isinstance(self.place, Path) and not self.is_off and self.place.is_file():
            raise InputError(f"--contacts must be a folder, a URL or none, and {place} is a file.")

    def __str__(self) -> str:
        return f"the contact history ({self.place})"

    @cached_property
    def entries(self) -> list[Entry]:
        """The lists, in the order in which they were recorded."""
        try:
            if self.is_off or (isinstance(self.place, Path) and not (self.place / FILE).exists()):
                return []
            return self._tables.entries()
        except OSError as error:  # going on without the history would call its controls
            raise StorageError(f"Cannot read {self}: {error.strerror}.") from error

    @property
    def with_controls(self) -> list[Entry]:
        """The lists that can show what an offer did. `pipeline` records the others too."""
        return [entry for entry in self.entries if entry.control_share]

    def list_of(self, entry: Entry) -> CallList:
        """Return a recorded list. It has only the customers who were in an arm."""
        rows = self._tables.customers(entry.number)
        return CallList(f"list {entry.number} of {self}", rows, entry.window, entry.terms)

    def has_controls_of(self, raw: RawTable) -> bool:
        """Tell whether the controls of a written list, whose ids come first, are all recorded."""
        controls = set(id_keys(ids_of(raw, raw.cells.columns[0]))[marked(raw, CONTROL)])
        lists = map(self.list_of, reversed(self.entries))
        return any(controls.issubset(listed.keys[listed.held_out]) for listed in lists)

    @property
    def next_number(self) -> int:
        return max((entry.number for entry in self.entries), default=0) + 1

    def record(self, entry: Entry, customers: pd.DataFrame) -> bool:
        """Add a list. Return False if another command has taken its number in the meantime."""
        if isinstance(self.place, Path):
            try:
                self.place.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.place / FILE).touch(mode=0o600)
            except OSError as error:
                raise StorageError(
                    f"Cannot write to {self}: {error.strerror}. Name another folder in --contacts."
                ) from error
        if not self._tables.insert(entry, customers):
            return False
        self.entries.append(entry)
        return True

    def forget(self, number: int) -> None:
        """Take a list out, so that its customers may be called again."""
        if all(entry.number != number for entry in self.entries):
            raise InputError(
                f"There is no list {number} in {self}. `churnflow contacts` shows them."
            )
        self._tables.delete(number)
        self.entries = [entry for entry in self.entries if entry.number != number]

    @cached_property
    def _tables(self) -> "HistoryTables":
        # SQLAlchemy takes long to import, and most commands find no history to read.
        from churnflow.lists.history_tables import HistoryTables

        return HistoryTables(self.place / FILE if isinstance(self.place, Path) else self.place)
