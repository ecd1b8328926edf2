"""Delta tables. `deltalake` reads the log and commits to it, and the files are read as any are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from churnflow.arrays import Ints
from churnflow.errors import InputError, StorageError, UnconfirmedWriteError
from churnflow.io.headers import listing
from churnflow.io.lake.folders import DELTA_LOG
from churnflow.io.lake.parquet import ParquetTable, Part
from churnflow.io.lake.store import Store
from churnflow.options.source import Place

FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"}
FEATURES |= {"vacuumProtocolCheck", "variantType", "variantType-preview"}
"""The protocol forbids reading a table that has a feature which the reader does not know."""
PHYSICAL_NAME = b"delta.columnMapping.physicalName"


def is_delta(store: Store, place: Place) -> bool:
    return store.is_folder(place) and store.is_folder(place / DELTA_LOG)


def library(place: Place) -> ModuleType:
    try:
        import deltalake
    except ImportError:
        raise InputError(f"{place} needs deltalake: install churnflow's 'delta' extra.") from None
    return deltalake


def delta_table(store: Store, place: Place) -> ParquetTable:
    """Return the newest version.

    The library's Arrow dataset refuses deletion vectors, and its scan gives rows in any order.
    """
    with _reporting(store, place, "read"):
        log = _log(store, place)
        _check_features(log, place)
        schema = pa.schema(log.schema().to_arrow())
        keys = log.metadata().partition_columns
        files = pa.table(log.get_add_actions(flatten=True))
        deleted = _deleted_rows(log)
    order = [*(f"partition.{key}" for key in keys), "modification_time", "path"]
    files = files.sort_by([(name, "ascending") for name in order])
    parts = []
    for row, path in enumerate(map(unquote, files["path"].to_pylist())):
        partition = {key: files[f"partition.{key}"][row] for key in keys}
        parts.append(Part(store, place / path, partition, deleted.pop(path, None)))
    if deleted:
        raise InputError(f"{place} has deleted rows in files outside its folder. Export it anew.")
    mapped = [each for each in schema if PHYSICAL_NAME in (each.metadata or {})]
    stored_as = {each.name: each.metadata[PHYSICAL_NAME].decode() for each in mapped}
    return ParquetTable(place.name, parts, schema, stored_as)


def write_delta(store: Store, file: Path, place: Place, last_check: Callable[[], object]) -> None:
    """Make a Parquet file's rows the table's next version, in one commit."""
    deltalake = library(place)
    with _reporting(store, place, "write"), pa.parquet.ParquetFile(file) as staged:
        # It is opened before the check, so that the commit fails if another comes in between.
        table = _log(store, place) if is_delta(store, place) else None
        last_check()
        with _committing(store, place, table.version() + 1 if table else 0):
            deltalake.write_deltalake(
                table or str(place.absolute()),
                pa.RecordBatchReader.from_batches(staged.schema_arrow, staged.iter_batches()),
                mode="overwrite" if table else "error",
                schema_mode="overwrite" if table else None,
                storage_options=store.delta_options(),
                commit_properties=deltalake.CommitProperties(max_commit_retries=0),
            )


@contextmanager
def _committing(store: Store, place: Place, version: int) -> Iterator[None]:
    """A commit can be made and still fail: its reply may be lost, or the checkpoint after it."""
    try:
        with _reporting(store, place, "write"):
            yield
    except StorageError as error:
        is_absent = False
        with suppress(StorageError):
            is_absent = not store.exists(place / DELTA_LOG / f"{version:020}.json")
        raise (error if is_absent else UnconfirmedWriteError(str(error))) from None


@contextmanager
def _reporting(store: Store, place: Place, action: str) -> Iterator[None]:
    failures = (OSError, library(place).exceptions.DeltaError)
    try:
        yield
    except failures as error:
        raise StorageError(
            f"Cannot {action} the Delta table {place} ({store.cause(error)})."
        ) from None


def _log(store: Store, place: Place) -> Any:
    return library(place).DeltaTable(str(place.absolute()), storage_options=store.delta_options())


def _check_features(log: Any, place: Place) -> None:
    unknown = set(log.protocol().reader_features or ()) - FEATURES
    if log.metadata().configuration.get("delta.columnMapping.mode") == "id":
        unknown.add("column mapping by id")
    if unknown:
        raise InputError(
            f"The Delta table {place} has {listing(sorted(unknown))}, which cannot be read. "
            "Export it as Parquet."
        )


def _deleted_rows(log: Any) -> dict[str, Ints]:
    """Return the positions that deletion vectors mark, by each file's path in the table."""
    if "deletionVectors" not in (log.protocol().reader_features or ()):
        return {}
    root, vectors = unquote(log.table_uri), pa.table(log.deletion_vectors())
    return {
        unquote(file.as_py()).removeprefix(root).lstrip("/"): np.flatnonzero(~np.array(kept.values))
        for file, kept in zip(vectors["filepath"], vectors["selection_vector"], strict=True)
    }
