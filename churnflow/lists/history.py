"""The contact history: each list that had controls, so that no later command forgets them."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from churnflow.errors import InputError, StorageError
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.entry import Entry
from churnflow.options.source import Database, Destination
from churnflow.schema.columns import id_keys, ids_of
from churnflow.schema.treatment import CONTROL, marked

FOLDER, FILE = Path("churnflow-contacts"), "contacts.db"


class ContactHistory:
    """A folder that only its owner may read, or a database. SQLAlchemy takes long to import, so
    that waits until there is something to read or write."""

    def __init__(self, place: Destination | None) -> None:
        self.place = FOLDER if place is None else place
        self.is_off = isinstance(place, Path) and place.name == "none"
        if isinstance(self.place, Path) and not self.is_off and self.place.is_file():
            raise InputError(f"--contacts must be a folder, a URL or none, and {place} is a file.")

    def __str__(self) -> str:
        return f"the contact history ({self.place})"

    @cached_property
    def entries(self) -> list[Entry]:
        """In the order in which they were recorded."""
        if self.is_off or not self._exists():
            return []
        from churnflow.lists.history_tables import read_entries

        return read_entries(self._database)

    def list_of(self, entry: Entry) -> CallList:
        """It has only the customers who were in an arm."""
        from churnflow.lists.history_tables import read_customers

        name = f"list {entry.number} of {self}"
        rows = read_customers(self._database, entry.number)
        return CallList(name, rows, entry.model, entry.window, entry.terms)

    def has_controls_of(self, raw: RawTable) -> bool:
        """Whether the controls of a written list, whose first column has the ids, are recorded."""
        controls = {*id_keys(ids_of(raw, raw.cells.columns[0]))[marked(raw, CONTROL)]}
        lists = map(self.list_of, reversed(self.entries))
        return any(controls <= {*each.keys[each.held_out]} for each in lists)

    @property
    def next_number(self) -> int:
        return max((entry.number for entry in self.entries), default=0) + 1

    def record(self, entry: Entry, customers: pd.DataFrame) -> bool:
        """False if another command has taken the entry's number since this one read the history."""
        from churnflow.lists.history_tables import insert

        if isinstance(self.place, Path):
            try:
                self.place.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.place / FILE).touch(mode=0o600)
            except OSError as error:
                raise StorageError(
                    f"Cannot write to {self}: {error.strerror}. Name another folder in --contacts."
                ) from error
        if not insert(self._database, entry, customers):
            return False
        self.entries.append(entry)
        return True

    def forget(self, number: int) -> Entry:
        from churnflow.lists.history_tables import delete

        for entry in self.entries:
            if entry.number == number:
                delete(self._database, number)
                self.entries.remove(entry)
                return entry
        raise InputError(f"There is no list {number} in {self}. `churnflow contacts` shows them.")

    def _exists(self) -> bool:
        if isinstance(self.place, Database):
            from churnflow.io.sql.connection import file_of, url_of

            file = file_of(url_of(self.place))
        else:
            file = self.place / FILE
        try:
            return file is None or file.exists()
        except OSError as error:  # going on without it would call its controls
            raise StorageError(f"Cannot read {self}: {error.strerror}.") from error

    @property
    def _database(self) -> Database:
        if isinstance(self.place, Database):
            return self.place
        from churnflow.lists.history_tables import sqlite_at

        return sqlite_at(self.place / FILE)
