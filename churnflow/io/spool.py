"""Arrow tables put aside to be read again: in memory while they are small, and then on disk."""

import weakref
from collections.abc import Iterator
from functools import cached_property
from os import SEEK_END
from tempfile import TemporaryFile, gettempdir
from typing import IO

import pyarrow as pa

from churnflow.errors import StorageError

IN_MEMORY = 1 << 28
FORMAT = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spool:
    """Its file has no name, so no customer's row stays behind, however the process ends."""

    def __init__(self) -> None:
        self._places: list[pa.Table | tuple[int, int]] = []
        self._bytes = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, table: pa.Table) -> None:
        self._bytes += table.nbytes
        self._places.append(table if self._bytes <= IN_MEMORY else self._written(table))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, position: int) -> pa.Table:
        place = self._places[position]
        if not isinstance(place, tuple):
            return place
        self._file.seek(place[0])
        return pa.ipc.open_stream(self._file.read(place[1])).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self)))

    def _written(self, table: pa.Table) -> tuple[int, int]:
        """Where it starts in the file, and its size."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=FORMAT) as writer:
            writer.write_table(table)
        try:
            place = self._file.seek(0, SEEK_END), self._file.write(sink.getvalue())
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Could not write to {gettempdir()} ({error}). Free some space, or set TMPDIR."
            ) from error
        return place
