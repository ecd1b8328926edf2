"""What a path or an s3:// address leads to: one file to be read from a disk, or Parquet files."""

import weakref
from contextlib import ExitStack
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

from churnflow.errors import InputError
from churnflow.io.atomic import scratch_folder
from churnflow.io.lake.delta import delta_table, is_delta
from churnflow.io.lake.folders import WILDCARD, folder_table, glob_table
from churnflow.io.lake.parquet import ParquetTable, Part
from churnflow.io.lake.pinning import pinned
from churnflow.io.lake.places import bucket_of, store_of
from churnflow.options.source import Place, S3Path, at_url, is_url


class LocalFile(NamedTuple):
    path: Path


class Download:
    """A private copy of an object, which lasts as long as this does."""

    def __init__(self, file: S3Path) -> None:
        cleanup = ExitStack()
        weakref.finalize(self, cleanup.close)
        self.path = cleanup.enter_context(scratch_folder(gettempdir())) / file.name
        bucket_of(file).download(file, self.path)


def opened(place: Place) -> LocalFile | Download | ParquetTable:
    """Return what is at a place. A command gets the same files each time that it asks."""
    if isinstance(place, Path) and place.is_file():
        return LocalFile(place)
    return pinned(_open, place)


def is_file_there(location: str) -> bool:
    """Whether a path or an s3:// address leads to something. A database's URL does not."""
    place = at_url(location) if is_url(location) else Path(location)
    return isinstance(place, Place) and store_of(place).exists(place)


def _open(place: Place) -> Download | ParquetTable:
    store = store_of(place)
    if store.is_folder(place):
        return delta_table(store, place) if is_delta(store, place) else folder_table(store, place)
    exists = store.exists(place)
    if exists and isinstance(place, S3Path):
        if store.is_parquet(place):
            return ParquetTable(place.name, [Part(store, place)])
        return Download(place)
    if not exists and WILDCARD.search(str(place)):
        return glob_table(store, place)
    problem = "is not a file" if exists else "does not exist"
    raise InputError(f"{place.absolute()} {problem}. Give a CSV, xlsx or Parquet file.")
