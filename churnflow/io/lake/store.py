"""Listing and opening files through Arrow, so that a disk and a bucket look alike."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem

from churnflow.io.formats import reporting_damage
from churnflow.options.source import Place

COLOURED_ARROW = re.compile(r"\s*\x1b\[\d+m↳\x1b\[0m")
"""What `deltalake` puts between an error and its cause."""


class Entry(NamedTuple):
    """A file or a folder, by its path from the folder that was listed."""

    path: str
    is_folder: bool

    @property
    def steps(self) -> list[str]:
        return self.path.split("/")


class Store:
    """The local file system."""

    is_remote = False

    def arrow(self) -> FileSystem:
        return LocalFileSystem()

    def key(self, place: Place) -> str:
        """Return the path by which Arrow knows a place."""
        return Path(str(place)).absolute().as_posix()

    def reporting(self, place: Place) -> AbstractContextManager[None]:
        """Raise a failure to read `place` as our error."""
        return reporting_damage(str(place))

    def cause(self, error: Exception) -> str:
        """Return a library's message, as it may be shown."""
        return " ".join(COLOURED_ARROW.sub(":", str(error)).split())

    def delta_options(self) -> dict[str, str]:
        """Return what `deltalake` needs to reach this store."""
        return {}

    def exists(self, place: Place) -> bool:
        return bool(self._type(place) != FileType.NotFound)

    def is_folder(self, place: Place) -> bool:
        return bool(self._type(place) == FileType.Directory)

    def entries(self, folder: Place, *, recursive: bool = False) -> list[Entry]:
        """List a folder, with part-2 before part-10."""
        root = self.key(folder)
        with self.reporting(folder):
            found = self.arrow().get_file_info(FileSelector(root, recursive=recursive))
        entries = [
            Entry(each.path.removeprefix(root).lstrip("/"), each.type == FileType.Directory)
            for each in found
        ]
        return sorted(entries, key=_natural_order)

    def open(self, file: Place) -> pa.NativeFile:
        return self.arrow().open_input_file(self.key(file))

    def is_parquet(self, file: Place) -> bool:
        with self.reporting(file), self.open(file) as stream:
            return bool(stream.read(4) == b"PAR1")

    def _type(self, place: Place) -> FileType:
        with self.reporting(place):
            return self.arrow().get_file_info(self.key(place)).type


def _natural_order(entry: Entry) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.path), entry.path
