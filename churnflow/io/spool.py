"""Tables put aside to be read again: in memory while they are small, and then on disk."""

import pickle
import weakref
from collections.abc import Iterator
from os import SEEK_END
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.errors import StorageError

IN_MEMORY = 1 << 28

Table: TypeAlias = pa.Table | pd.DataFrame


class _OnDisk(NamedTuple):
    offset: int
    size: int
    unpacked_size: int


class Spool:
    """A list of tables, of which `room` bytes may stay in memory.

    Its file has no name. So no customer's row outlasts the process, and nobody else can put a
    pickle there.
    """

    def __init__(self, room: float | None = None) -> None:
        self._items: list[Table | _OnDisk] = []
        self._room = IN_MEMORY if room is None else room
        # With a limit of one byte, the file is made at the first write.
        self._file, self._lock = SpooledTemporaryFile(1), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, table: Table) -> None:
        self._room -= table.nbytes if isinstance(table, pa.Table) else table.memory_usage().sum()
        self._items.append(table if self._room >= 0 else self._written(table))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, position: int) -> Table:
        item = self._items[position]
        if not isinstance(item, _OnDisk):
            return item
        with self._lock:  # Threads share the file's position.
            self._file.seek(item.offset)
            return pickle.loads(pa.decompress(self._file.read(item.size), item.unpacked_size))

    def __iter__(self) -> Iterator[Table]:
        return map(self.__getitem__, range(len(self)))

    def _written(self, table: Table) -> _OnDisk:
        # `take` makes a copy. Arrow would pickle a slice with the whole table that it is part of.
        content = pickle.dumps(table.take(np.arange(len(table))), pickle.HIGHEST_PROTOCOL)
        try:
            offset, size = self._file.seek(0, SEEK_END), self._file.write(pa.compress(content))
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Could not write to {gettempdir()} ({error}). Free some space, or set TMPDIR."
            ) from error
        return _OnDisk(offset, size, len(content))
