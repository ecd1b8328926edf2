"""Tables put aside to be read again: in memory while they are small, and then on disk."""

import pickle
import weakref
from collections.abc import Iterator
from functools import cached_property
from os import SEEK_END
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO

import pandas as pd
import pyarrow as pa

from churnflow.errors import StorageError

IN_MEMORY = 1 << 28
FORMAT = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spool:
    """A list of Arrow tables. Its file has no name, so no row outlasts the process."""

    def __init__(self, room: float | None = None) -> None:
        """`room` is the bytes that may stay in memory."""
        self._places: list[pa.Table | tuple[int, int]] = []
        self._room, self._lock = IN_MEMORY if room is None else room, Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, table: pa.Table) -> None:
        self._room -= self._size(table)
        self._places.append(table if self._room >= 0 else self._written(self._packed(table)))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, position: int) -> pa.Table:
        place = self._places[position]
        if not isinstance(place, tuple):
            return place
        with self._lock:  # Threads share the file's position.
            self._file.seek(place[0])
            return self._unpacked(self._file.read(place[1]))

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self)))

    def _size(self, table: pa.Table) -> int:
        return int(table.nbytes)

    def _packed(self, table: pa.Table) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=FORMAT) as writer:
            writer.write_table(table)
        return sink.getvalue()

    def _unpacked(self, content: bytes) -> pa.Table:
        return pa.ipc.open_stream(content).read_all()

    def _written(self, content: pa.Buffer) -> tuple[int, int]:
        """Append to the file, and return the offset and the size."""
        try:
            place = self._file.seek(0, SEEK_END), self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Could not write to {gettempdir()} ({error}). Free some space, or set TMPDIR."
            ) from error
        return place


class FrameSpool(Spool):
    """A list of DataFrames. Pickling them is safe, since only this process can reach the file."""

    def _size(self, table: pd.DataFrame) -> int:
        return int(table.memory_usage().sum())

    def _packed(self, table: pd.DataFrame) -> bytes:
        return pickle.dumps(table, pickle.HIGHEST_PROTOCOL)

    def _unpacked(self, content: bytes) -> pd.DataFrame:
        return pickle.loads(content)
