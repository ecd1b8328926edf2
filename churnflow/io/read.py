"""From any source to a `RawTable`, whole or in chunks. No cell is given a type here."""

from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from churnflow.errors import InputError
from churnflow.io import headers, typed_files
from churnflow.io.delimited import read_delimited
from churnflow.io.excel import read_workbook
from churnflow.io.formats import TEXT, WORKBOOK, format_of, reporting_damage, seekable
from churnflow.io.lake.opening import opened
from churnflow.io.lake.parquet import ParquetTable, Part
from churnflow.io.lake.store import Store
from churnflow.io.limits import check_size
from churnflow.io.raw_column import RawColumn, text_of
from churnflow.io.selection import EVERYTHING, Selection
from churnflow.io.table import RawTable
from churnflow.io.totals import is_totals
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.options.source import Database, Frame, Place, Source

CHUNK_CELLS = 4_000_000
TOP = Selection(cells=100_000)

Readable: TypeAlias = str | Source | ParquetTable


class NoRowsError(InputError):
    """A table is empty, which a table of events may be."""


def read_file(data: str | Source, options: FileOptions, wanted: Collection[str]) -> RawTable:
    """Read all of a table from a file, a database or a DataFrame.

    `wanted` names columns that it must have. They also tell which sheet and row hold its header.

    >>> frame = Frame(pd.DataFrame({"Customer": ["007"], "Churn": ["No"]}), "the export")
    >>> read_file(frame, FileOptions(), ["churn"]).cells.to_dict("list")
    {'Customer': ['007'], 'Churn': ['No']}
    """
    blocks, rows = [], 0
    for block in _blocks(data, options, wanted, whole=True):
        rows += len(block)
        check_size(block.name, rows, block.cells.shape[1])
        blocks.append(block)
    return without_spare_columns(_joined(blocks))


def read_chunks(
    data: Readable,
    options: FileOptions,
    wanted: Collection[str],
    optional: Collection[str] | None = (),
    selection: Selection = EVERYTHING,
) -> Iterator[RawTable]:
    """Yield the wanted columns, and the optional ones that exist, a few million cells at a time.

    With `optional=None` those are all the others. No note is repeated in a later chunk.
    A source may leave out rows that are not in the `selection`, and leave its other columns blank.
    """
    # A database is asked only once, so it must also send what a later reading will want.
    if optional is not None and selection.only is None and not isinstance(data, Database):
        selection = replace(selection, only=frozenset([*wanted, *optional]))
    read = partial(_blocks, data, options, wanted)
    file_evidence: dict[str, dict[str, set[str]]] = {}
    said: set[str] = set()
    for chunk in _chunks(read(selection)):
        cells = chunk.cells
        if optional is not None:
            names = [*chunk.require(wanted), *filter(None, map(chunk.find, optional))]
            cells = cells[list(dict.fromkeys(names))]
        notes = tuple(note for note in chunk.notes if note not in said)
        said.update(notes)
        yield replace(chunk, cells=cells, notes=notes, reread=read, file_evidence=file_evidence)


def first_rows(data: Readable, options: FileOptions, wanted: Collection[str] = ()) -> RawTable:
    """Read the top of a table, to see what it is. `wanted` is as in `read_file`."""
    with closing(_blocks(data, options, wanted, TOP)) as blocks:
        return next(filter(len, blocks))


def without_spare_columns(raw: RawTable) -> RawTable:
    """Leave out columns with neither a name nor a value, such as a trailing separator makes."""
    unnamed = [name for name in raw.cells if name.startswith(headers.UNNAMED)]
    spare = [name for name in unnamed if RawColumn(raw, name).blank.all()]
    return replace(raw, cells=raw.cells.drop(columns=spare))


def _chunks(blocks: Iterator[RawTable]) -> Iterator[RawTable]:
    """Join blocks, whose size suits each format's reader, into chunks that suit the callers."""
    held: list[RawTable] = []
    for block in blocks:
        if len(block) and sum(each.cells.size for each in held) >= CHUNK_CELLS:
            yield _joined(held)
            held = []
        held.append(block)
    yield _joined(held)


def _joined(blocks: list[RawTable]) -> RawTable:
    cells = pd.concat([block.cells for block in blocks], ignore_index=True)
    return replace(blocks[-1], cells=cells, lines=np.concatenate([b.lines for b in blocks]))


def _blocks(
    data: Readable,
    options: FileOptions,
    wanted: Collection[str],
    selection: Selection = EVERYTHING,
    *,
    whole: bool = False,
) -> Generator[RawTable, None, None]:
    """Yield a table's rows, at least one. `whole` says that all of them are to be held."""
    data = Path(data) if isinstance(data, str) else data
    if isinstance(data, Frame):
        blocks = typed_files.read_frame(data, CHUNK_CELLS)
    elif isinstance(data, Database):
        from churnflow.io.sql.read import read_database  # SQLAlchemy is slow to import.

        blocks = read_database(data, selection)
    elif isinstance(data, ParquetTable):
        blocks = data.blocks(selection, whole=whole)
    else:
        source = str(data.resolve() if isinstance(data, Path) else data)
        found = _blocks_at(data, options, wanted, selection, whole=whole)
        blocks = (replace(block, source=source) for block in found)
    is_empty = True
    for block in blocks:
        block.require(wanted)
        is_empty &= not len(block)
        yield block
    if is_empty:
        raise NoRowsError(f"{data.name} has a header but no rows. Export it again.")


def _blocks_at(
    place: Place,
    options: FileOptions,
    wanted: Collection[str],
    selection: Selection,
    *,
    whole: bool,
) -> Iterator[RawTable]:
    found = opened(place)
    if isinstance(found, ParquetTable):
        yield from found.blocks(selection, whole=whole)
        return
    path = found.path
    with reporting_damage(path.name):
        kind = format_of(path)
        if kind == TEXT:
            yield from _data_rows(read_delimited(path, options, wanted))
        elif kind == WORKBOOK:
            yield from _data_rows(read_workbook(path, options.sheet, wanted))
        elif kind == "Parquet":
            part = Part(Store(), path, unpack=partial(seekable, path))
            yield from ParquetTable(path.name, [part]).blocks(selection, whole=whole)
        else:
            yield from typed_files.read_typed(kind, path, options.encoding)


def _data_rows(blocks: Iterator[RawTable]) -> Iterator[RawTable]:
    """Leave out blank rows, and a closing row of totals."""
    held = None  # Only the next block shows that one was not the last.
    for block in filter(len, map(_without_blank_rows, blocks)):
        if held is not None:
            yield held
        held = block
    if held is not None:
        yield _without_totals(held)


def _without_blank_rows(block: RawTable) -> RawTable:
    """Dashes alone, such as a rule below the header, are no customer either."""
    # The first column usually clears every row, so that the others need no look.
    blank = np.arange(len(block))
    for _, cells in block.cells.items():
        blank = blank[cells.iloc[blank].astype("str").fillna("").str.strip().str.strip("-") == ""]
        if not len(blank):
            return block
    return block.take(np.delete(np.arange(len(block)), blank))


def _without_totals(block: RawTable) -> RawTable:
    last = [text_of(cell) for cell in block.cells.iloc[-1]]
    if not is_totals(last):
        return block
    # A caption that also stands higher up in its column is a level, such as a plan called Total.
    caption = next(position for position, cell in enumerate(last) if is_totals([cell]))
    if (block.cells.iloc[:-1, caption] == last[caption]).any():
        return block
    note = Notice("totals_row", f"{block.name}, {block.place(-1)}: 1 totals row was left out.")
    return replace(block.take(slice(-1)), notes=(*block.notes, note))
