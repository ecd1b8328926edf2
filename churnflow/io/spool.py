"""Arrow tables put aside to be read again: in memory while they are small, and then on disk."""

import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir

import pyarrow as pa

from churnflow.errors import StorageError

IN_MEMORY = 1 << 27
FORMAT = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spool:
    """Its file has no name, so no customer's row stays behind, however the process ends."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._offsets = [0]
        weakref.finalize(self, self._file.close)

    def append(self, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=FORMAT) as writer:
            writer.write_table(table)
        try:
            self._file.seek(self._offsets[-1])
            self._file.write(sink.getvalue())
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Could not write to {gettempdir()} ({error}). Free some space, or set TMPDIR."
            ) from error
        self._offsets.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, position: int) -> pa.Table:
        start, end = self._offsets[position : position + 2]
        self._file.seek(start)
        return pa.ipc.open_stream(self._file.read(end - start)).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self)))
