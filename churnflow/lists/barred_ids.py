"""Reading a do-not-call table. People keep these by hand, so no line or sheet is passed over."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.io.grids import Grid, read_grids
from churnflow.io.headers import fold, listing
from churnflow.io.raw_column import text_of
from churnflow.io.read import NoRowsError, read_file
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.source import Place, Source
from churnflow.schema.ids import id_keys, ids_of


@dataclass(frozen=True)
class BarredIds:
    """The entries of one file, sheet or table."""

    name: str
    keys: pd.Index
    """The distinct entries that are meant as ids."""
    rows: Ints
    """The row in which each first stands."""
    captions: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    """Cells that may be a title, a heading or a remark, and are ids only if they match."""
    other_columns: dict[str, pd.Index] = field(default_factory=dict)
    """They show whether the ids are really under another heading."""


def barred_ids(source: Source, id: str) -> list[BarredIds]:
    """Read the ids of each sheet of a file, or of a database's table."""
    try:
        grids = read_grids(source) if isinstance(source, Place) else None
        if grids is None:
            return [_in_table(read_file(source, FileOptions(), []), id)]
        return [_in_grid(grid, id) for grid in grids]
    except NoRowsError:
        return []
    except InputError as error:
        raise InputError(f"--exclude: {error}") from None


def _in_table(raw: RawTable, id: str) -> BarredIds:
    """Read a table that names its own columns. If it has only one, that may have any name."""
    [column] = raw.require([id]) if raw.cells.shape[1] > 1 else raw.cells.columns
    others = {name: _keys(cells.dropna().unique()) for name, cells in raw.cells.items()}
    del others[column]
    return _distinct(raw, column, [column], others)


def _in_grid(grid: Grid, id: str) -> BarredIds:
    """Read a sheet or a text file. Files may have been joined, so a header may come anywhere."""
    heading = fold(id)
    names: list[str] = []
    entries, captions, others = [], [], defaultdict(list)
    for line, row in zip(grid.lines, grid.rows, strict=True):
        folded = [fold(text_of(cell)) for cell in row]
        if heading in folded:
            names = folded
        if heading in folded or not names:
            captions += row
        elif len(row) == 1 or len(names) == 1:  # a bare id was appended, or several on a line
            entries += [(line, cell) for cell in row]
        elif len(row) != len(names) and names[0] != heading:
            raise InputError(
                f"{grid.name}, row {line} has {len(row)} cells where the header has {len(names)}. "
                "Correct it."
            )
        else:
            for name, cell, text in zip(names, row, folded, strict=False):
                if name != heading:
                    others[name].append(cell)
                elif text:
                    entries.append((line, cell))
                else:  # the id may have slipped into another column
                    captions += row
    if not names:
        return _without_heading(grid, id)
    other_keys = {name: _keys(cells) for name, cells in others.items()}
    return _distinct(_as_table(grid, entries, id), id, captions, other_keys)


def _without_heading(grid: Grid, id: str) -> BarredIds:
    """Read one column or one line, whose first cell may be a heading of any wording."""
    cells = [
        (line, position, cell)
        for line, row in zip(grid.lines, grid.rows, strict=True)
        for position, cell in enumerate(row)
        if text_of(cell).strip()
    ]
    if len(grid.rows) > 1 and len({position for _, position, _ in cells}) > 1:
        raise InputError(
            f"{grid.name} has several columns, and none is named {id!r}. Its first row is "
            f"{listing(map(text_of, grid.rows[0]))}. Name the column of ids {id!r}."
        )
    entries = [(line, cell) for line, _, cell in cells]
    # Words before the first figure are titles and headings, unless ids are words too.
    is_caption = [_is_wording(text_of(cell)) for _, cell in entries]
    first = is_caption.index(False) if False in is_caption else 1
    captions = [cell for _, cell in entries[:first]]
    return _distinct(_as_table(grid, entries[first:], id), id, captions, {})


def _is_wording(text: str) -> bool:
    return "@" not in text and (" " in text.strip() or not any(map(str.isdigit, text)))


def _as_table(grid: Grid, entries: list[tuple[int, Any]], id: str) -> RawTable:
    cells = pd.DataFrame({id: [cell for _, cell in entries]}, dtype=object)
    return RawTable(cells, grid.name, np.array([line for line, _ in entries], int))


def _distinct(
    raw: RawTable, column: str, captions: Sequence[Any], others: dict[str, pd.Index]
) -> BarredIds:
    keys = pd.Index(id_keys(ids_of(raw, column)) if len(raw) else [], dtype="str")
    first = ~keys.duplicated() & (keys != "")
    return BarredIds(raw.name, keys[first], raw.lines[first], _keys(captions), others)


def _keys(cells: Sequence[Any]) -> pd.Index:
    return pd.Index(id_keys(cells), dtype="str").difference([""])
