"""The Parquet files of a folder or a glob, with the columns that Hive's paths give them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from churnflow.errors import InputError
from churnflow.io.lake.parquet import ParquetTable, Part
from churnflow.io.lake.store import Entry, Store
from churnflow.options.source import Place

WILDCARD = re.compile(r"[*?]|\[.+\]")
DELTA_LOG, UNFINISHED = "_delta_log", "_temporary"
HIDDEN = re.compile(r"\..*|_[^=]*")
"""What writers leave beside a table's files, such as _SUCCESS and checksums."""
NOTES = re.compile(
    r"(?i).*\$folder\$|read_?me(\.txt)?|.*manifest(\.json)?|.*\.(md|html|ya?ml)"
    r"|thumbs\.db|desktop\.ini|.*zone\.identifier"
)
TABLE_SUFFIXES = ".csv .tsv .txt .dat .parquet .feather .xlsx .xls .ods .json .jsonl .dta .sas7bdat"
NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")

STOPS = {
    UNFINISHED: f"is half written: it has a {UNFINISHED} folder. Wait for the job that writes it, "
    "or run that again.",
    DELTA_LOG: "is a Delta table, whose files also hold deleted rows. Give that folder itself.",
    ".hoodie": "is a Hudi table, which cannot be read. Export it as Parquet or Delta.",
}
"""What is wrong with reading the files of a folder that has one of these."""


def folder_table(store: Store, folder: Place) -> ParquetTable:
    entries = store.entries(folder, recursive=True)
    return _table(store, folder, folder, entries, ["*"])


def glob_table(store: Store, glob: Place) -> ParquetTable:
    """Read the files that match, and all that are in a folder that matches."""
    root, pattern = glob, list[str]()
    while WILDCARD.search(str(root)) and not store.is_folder(root) and root != root.parent:
        root, pattern = root.parent, [root.name, *pattern]
    entries = store.entries(root) if store.is_folder(root) else []
    # Only these are listed further, as the pattern may stand in a home folder.
    for top in [each.path for each in entries if each.is_folder and is_data(each)]:
        if fnmatchcase(top, pattern[0]):
            below = store.entries(root / top, recursive=True)
            entries += [Entry(f"{top}/{each.path}", each.is_folder) for each in below]
    return _table(store, glob, root, entries, pattern)


def matches(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path, or a folder that it is in, matches a glob.

    >>> [matches(["a", "b", "c.parquet"], glob.split("/")) for glob in ("*", "**/c.*", "*/c.*")]
    [True, True, False]
    """
    if not pattern or not steps:
        return not pattern
    if pattern[0] == "**":
        return matches(steps, pattern[1:]) or matches(steps[1:], pattern)
    is_alike = steps[0] == pattern[0] or fnmatchcase(steps[0], pattern[0])
    return is_alike and matches(steps[1:], pattern[1:])


def check_not_matched(output: Place, inputs: Iterable[Place]) -> None:
    """Refuse an output that a folder or a glob which is read would take in."""
    for source in inputs:
        is_local_file = isinstance(source, Path) and source.is_file()  # whose name is no pattern
        if not is_local_file and matches(_steps(output), _steps(source)):
            raise InputError(f"{output} would be part of {source}, which is read. Name another.")


def _steps(place: Place) -> Sequence[str]:
    return Path(os.path.realpath(place)).parts if isinstance(place, Path) else place.url.split("/")


def is_data(entry: Entry) -> bool:
    is_note = not entry.is_folder and NOTES.fullmatch(entry.steps[-1])
    return not is_note and not any(map(HIDDEN.fullmatch, entry.steps))


def table_suffixes(name: str) -> set[str]:
    return {f".{each}" for each in name.lower().split(".")[1:]} & set(TABLE_SUFFIXES.split())


def _table(
    store: Store, place: Place, root: Place, entries: list[Entry], pattern: list[str]
) -> ParquetTable:
    above = _partitions_above(root)
    _check_whole(store, root, entries, above)
    found = [each for each in entries if is_data(each) and matches(each.steps, pattern)]
    files = [each for each in found if not each.is_folder]
    if not files:
        raise InputError(f"There is no Parquet file in {place}. Check the path.")
    for file in files:
        if table_suffixes(file.steps[-1]) - {".parquet"}:
            raise InputError(
                f"{place} has {file.path}, and only Parquet files are read as one table. Give one "
                "file, or a glob that ends in *.parquet."
            )
    parts = zip(files, _partitions(files, above), strict=True)
    name = root.name if place == root else "/".join([root.name, *pattern]).lstrip("/")
    return ParquetTable(name, [Part(store, root / file.path, keys) for file, keys in parts])


def _partitions_above(root: Place) -> list[Place]:
    """One partition may have been given. Return it and those that it is in, the outermost first."""
    folder, found = root.resolve() if isinstance(root, Path) else root, list[Place]()
    while "=" in folder.name:
        folder, found = folder.parent, [folder, *found]
    return found


def _check_whole(store: Store, root: Place, entries: list[Entry], above: list[Place]) -> None:
    for entry in entries:
        *folders, name = entry.steps
        if name in STOPS:
            raise InputError(f"{root / '/'.join(folders)} {STOPS[name]}")
    for partition in above:  # what is said of one is kept at the top of its table
        for name, problem in STOPS.items():
            if store.exists(partition.parent / name):
                raise InputError(f"{partition.parent} {problem}")


def _partitions(files: list[Entry], above: list[Place]) -> list[dict[str, pa.Scalar]]:
    """Return each file's partition keys, from folders such as month=2024-01."""
    shared = [folder.name for folder in above]
    written = [dict(_keys_in([*shared, *file.steps[:-1]])) for file in files]
    keys = {key for each in written for key in each}
    typed = {key: _typed([each.get(key) for each in written]) for key in keys}
    return [{key: typed[key][row] for key in each} for row, each in enumerate(written)]


def _keys_in(folders: list[str]) -> Iterator[tuple[str, str]]:
    for folder in folders:
        key, sign, value = folder.partition("=")
        if sign:
            yield unquote(key), unquote(value)


def _typed(values: list[str | None]) -> pa.Array:
    """Type a key only if that loses nothing. Arrow's own guess would make 7 of the store 007.

    >>> [str(_typed(each).type) for each in (["7", "NULL"], ["007"], ["2024-01-31"])]
    ['int64', 'string', 'date32[day]']
    """
    texts = pa.array([None if each in NULL_KEYS else each for each in values], pa.string())
    for kind in pa.int64(), pa.date32():
        with suppress(pa.ArrowInvalid):
            if texts.cast(kind).cast(pa.string()) == texts:
                return texts.cast(kind)
    return texts
