"""From a path to an `Export`, whole or in chunks. No cell is given a type here."""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from churnflow.data import headers, workbooks
from churnflow.data.cells import Cells, text_of
from churnflow.data.delimited import read_delimited
from churnflow.data.export import Export
from churnflow.data.limits import MAX_LOG_LINES, check_size
from churnflow.data.totals import is_totals
from churnflow.errors import InputError
from churnflow.options.files import FileOptions

__all__ = ["Export", "read_chunks", "read_columns", "read_file"]

PARQUET_SUFFIXES = {".parquet", ".pq"}
CHUNK_CELLS = 4_000_000


def read_file(path: str | Path, options: FileOptions, wanted: Collection[str]) -> Export:
    """All of a file's table. `wanted` names columns that it must have, and so locates it."""
    blocks, rows = [], 0
    for block in _blocks(Path(path), options, wanted):
        blocks.append(block)
        rows += len(block)
        check_size(block.name, rows, block.cells.shape[1])
    export = _joined(blocks)
    unnamed = [name for name in export.cells if name.startswith(headers.UNNAMED)]
    spare = [name for name in unnamed if Cells(export, name).blank.all()]
    return replace(export, cells=export.cells.drop(columns=spare))


def read_chunks(
    path: str | Path, options: FileOptions, wanted: Collection[str], optional: Collection[str] = ()
) -> Iterator[Export]:
    """The wanted columns, and the optional ones that are there, a few million cells at a time.

    A chunk's notes are those that no earlier chunk had.
    """
    reread = partial(_blocks, Path(path), options, wanted)
    surveys: dict[str, dict[str, set[str]]] = {}
    said: set[str] = set()
    for blocks in _batched(reread()):
        chunk = _joined(blocks)
        names = chunk.require(wanted) + [name for name in map(chunk.find, optional) if name]
        notes = tuple(note for note in chunk.notes if note not in said)
        said.update(notes)
        cells = chunk.cells[list(dict.fromkeys(names))]
        yield replace(chunk, cells=cells, notes=notes, reread=reread, surveys=surveys)


def read_columns(path: str | Path, options: FileOptions, wanted: Collection[str]) -> Export:
    """Only the wanted columns of a long file, such as a transaction log."""
    chunks = []
    for chunk in read_chunks(path, options, wanted):
        chunks.append(chunk)
        if sum(map(len, chunks)) > MAX_LOG_LINES:
            raise InputError(
                f"{chunk.name} has more than the limit of {MAX_LOG_LINES:,} lines. "
                "Split it by customer."
            )
    return replace(_joined(chunks), notes=tuple(note for part in chunks for note in part.notes))


def _batched(blocks: Iterator[Export]) -> Iterator[list[Export]]:
    batch: list[Export] = []
    for block in blocks:
        if len(block) and sum(held.cells.size for held in batch) >= CHUNK_CELLS:
            yield batch
            batch = []
        batch.append(block)
    yield batch


def _joined(blocks: list[Export]) -> Export:
    cells = pd.concat([block.cells for block in blocks], ignore_index=True)
    return replace(blocks[-1], cells=cells, lines=np.concatenate([b.lines for b in blocks]))


def _blocks(path: Path, options: FileOptions, wanted: Collection[str]) -> Iterator[Export]:
    """The table's rows, of which there is at least one."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path.absolute()} {problem}. Give a CSV, xlsx or Parquet file.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        blocks = _read_parquet(path, wanted)
    elif path.suffix.lower() in workbooks.SUFFIXES:
        blocks = _data_rows(workbooks.read_workbook(path, options, wanted))
    else:
        blocks = _data_rows(read_delimited(path, options, wanted))
    rows = 0
    try:
        for block in blocks:
            rows += len(block)
            yield replace(block, source=str(path.resolve()))
    except (OSError, EOFError, zlib.error, CalamineError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path.name} cannot be read ({error}). Check that it is complete, readable, and "
            "of the kind that its suffix says."
        ) from error
    if not rows:
        raise InputError(f"{path.name} has a header but no rows. Export it again.")


def _read_parquet(path: Path, wanted: Collection[str]) -> Iterator[Export]:
    with pa.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        names = headers.column_names(file.schema_arrow.names, path.name)
        headers.require(wanted, names, path.name)
        first = 1
        for batch in file.iter_batches(CHUNK_CELLS // max(len(names), 1), use_threads=False):
            table = batch.rename_columns(names)
            cells = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
            yield Export(cells, path.name, np.arange(first, first + len(cells)))
            first += len(cells)


def _data_rows(blocks: Iterator[Export]) -> Iterator[Export]:
    """Leave out blank rows, and a closing row of totals."""
    held = None
    for block in filter(len, map(_without_blank_rows, blocks)):
        if held is not None:
            yield held
        held = block
    if held is not None:
        yield _without_totals(held)


def _without_blank_rows(block: Export) -> Export:
    blank = np.arange(len(block))
    for name in block.cells:
        if not len(blank):
            return block
        suspects = Cells(replace(block, cells=block.cells[[name]]).take(blank), name)
        blank = blank[suspects.empty[suspects.codes]]
    return block.take(np.delete(np.arange(len(block)), blank)) if len(blank) else block


def _without_totals(block: Export) -> Export:
    last = [text_of(cell) for cell in block.cells.iloc[-1]]
    if not is_totals(last):
        return block
    # A caption that also stands higher up in its column is a level, such as a plan called Total.
    caption = next(position for position, cell in enumerate(last) if is_totals([cell]))
    if (block.cells.iloc[:-1, caption] == last[caption]).any():
        return block
    note = f"{block.name}, {block.place(-1)}: 1 totals row was left out."
    return replace(block.take(np.arange(len(block) - 1)), notes=(*block.notes, note))
