"""The tables that lie side by side in a folder: files, folders of Parquet files, Delta tables."""

import re

from churnflow.errors import InputError
from churnflow.io.lake.folders import DELTA_LOG, UNFINISHED, is_data, table_suffixes
from churnflow.io.lake.opening import opened
from churnflow.io.lake.parquet import ParquetTable, Part
from churnflow.io.lake.places import store_of
from churnflow.io.lake.store import Entry, Store
from churnflow.options.source import Place

PARTITION = re.compile(r".+=.*|[\d-]+")
SERIAL = re.compile(r"[-_.]*(?:[0-9a-f]{8}[0-9a-f-]*|\d+)")
"""What tells one file of a table from the next: a number, a date or a UUID."""


def is_folder(place: Place) -> bool:
    return store_of(place).is_folder(place)


def tables_in(folder: Place, only: str | None = None) -> dict[str, Place]:
    """Return a folder's tables, or `only` one of them, by their names without suffixes."""
    store, found = store_of(folder), dict[str, Place]()
    for entry in store.entries(folder):
        name, place = table_name(entry.path), folder / entry.path
        if not name or name.startswith("~$") or only not in (None, name):
            continue
        if _is_table(store, place, entry):
            if name in found:
                raise InputError(
                    f"{folder} has both {found[name].name} and {place.name}. Move one."
                )
            found[name] = place
    return dict(sorted(found.items(), key=lambda item: item[1].name))


def table_name(file_name: str) -> str:
    return file_name.partition(".")[0]


def partition_keys(table: Place) -> set[str]:
    found = opened(table)
    parts = found.parts if isinstance(found, ParquetTable) else []
    return {key for part in parts for key in part.partition}


def is_one_table(folder: Place) -> bool:
    """Whether the names in a folder show it to be a table, and not to hold tables."""
    return _is_one_table(store_of(folder), folder)


def _is_one_table(store: Store, folder: Place) -> bool:
    entries = store.entries(folder)
    if any(each.path in (DELTA_LOG, UNFINISHED) for each in entries):
        return True
    folders = [each.path for each in entries if each.is_folder and is_data(each)]
    files = [each.path for each in entries if not each.is_folder and is_data(each)]
    if not all(map(PARTITION.fullmatch, folders)):
        return False
    if not files:
        return any(_has_parquet_table(store, folder / each) for each in folders)
    stems = {SERIAL.sub("", table_name(each)) for each in files}
    are_numbered = len(stems) == 1 and any(map(SERIAL.search, files))
    return are_numbered and _are_parquet(store, folder, files)


def _is_table(store: Store, place: Place, entry: Entry) -> bool:
    if not entry.is_folder:
        return bool(table_suffixes(entry.path))
    return is_data(entry) and "=" not in entry.path and _has_parquet_table(store, place)


def _has_parquet_table(store: Store, folder: Place) -> bool:
    """Whether a folder is a table. If its files' names do not say so, their columns decide."""
    if _is_one_table(store, folder):
        return True
    entries = list(filter(is_data, store.entries(folder)))
    names = [each.path for each in entries]
    if not names or any(each.is_folder for each in entries):
        return False
    footers = (Part(store, folder / name).footer() for name in names)
    return (
        _are_parquet(store, folder, names)
        and len({frozenset(each.schema.names) for each in footers}) == 1
    )


def _are_parquet(store: Store, folder: Place, files: list[str]) -> bool:
    """Hive and Athena give their files no suffix."""
    suffixes = set().union(*map(table_suffixes, files))
    return suffixes == {".parquet"} if suffixes else store.is_parquet(folder / files[0])
