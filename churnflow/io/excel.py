"""Spreadsheets: finding the table in a workbook, and reading it with its cells' own types.

calamine is called directly. pandas' `read_excel`, which wraps it, turns whole floats into
integers, and an id that Excel has rounded could then not be told from a sound one.
"""

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.io.formats import HEAD, open_bytes, seekable
from churnflow.io.headers import Row
from churnflow.io.limits import MAX_SHEET_CELLS, check_whole
from churnflow.io.raw_column import text_of
from churnflow.io.table import RawTable
from churnflow.notices import Notice

BLOCK_CELLS = 2_000_000

DECLARED_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+\d+)"')
FILLED_CELL = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*(?<!/)>(?!</c>)')


class _SheetTable(NamedTuple):
    sheet: CalamineSheet
    header: Row
    notes: tuple[Notice, ...] = ()


def read_workbook(path: Path, sheet: str | None, wanted: Collection[str]) -> Iterator[RawTable]:
    """Yield the rows below the header, in blocks, of the sheet that holds the wanted columns."""
    sheets = open_sheets(path, sheet)
    table = _choose(sheets, wanted, path)
    name = f"{path.name}, sheet {table.sheet.name!r}" if len(sheets) > 1 else path.name
    names = headers.column_names(table.header.cells, f"{name}, row {table.header.line}")
    headers.require(wanted, names, name)
    rows, first = islice(table.sheet.iter_rows(), table.header.line, None), table.header.line + 1
    while block := list(islice(rows, BLOCK_CELLS // len(names))):
        cells = pd.DataFrame(block, columns=names, dtype=object)
        lines = first + np.arange(len(block))
        yield RawTable(cells.mask(cells == "", None), name, lines, notes=table.notes)
        first += len(block)


def open_sheets(path: Path, name: str | None = None) -> list[CalamineSheet]:
    """Return the worksheet of that name, or else all of them, also hidden ones."""
    _check_size(path)
    with open_bytes(path) as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        names = [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        chosen = None if name is None else headers.find(name, names)
        if name is not None and chosen is None:
            raise InputError(
                f"{path.name} has no sheet {name!r}. Set --sheet to one of "
                f"{headers.listing(names)}."
            )
        return [workbook.get_sheet_by_name(each) for each in ([chosen] if chosen else names)]


def filled_rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Yield the rows that are not blank, with their cells as they are typed."""
    for line, cells in enumerate(sheet.iter_rows() if sheet.height else [], start=1):
        if "".join(map(text_of, cells)).strip():
            yield Row(line, cells)


def _choose(sheets: list[CalamineSheet], wanted: Collection[str], path: Path) -> _SheetTable:
    """Take the sheet with most of the wanted names, and with no names to go by the largest."""
    tables = []
    for sheet in sheets:
        top = islice(filled_rows(sheet), headers.HEAD_ROWS)
        if rows := [Row(line, list(map(text_of, cells))) for line, cells in top]:
            tables.append(_SheetTable(sheet, headers.header_among(rows, wanted)))
    if not tables:
        raise InputError(f"{path.name} is empty. Export it again.")
    held = [headers.names_held(table.header.cells, wanted) for table in tables]
    best = [table for table, count in zip(tables, held, strict=True) if count == max(held)]
    if len(best) == 1:
        return best[0]
    rivals = headers.listing(table.sheet.name for table in best)
    if wanted and max(held) == len({headers.fold(name) for name in wanted}):
        raise InputError(
            f"{path.name}: the sheets {rivals} all hold {headers.listing(wanted)}. "
            "Choose one with --sheet."
        )
    largest = max(best, key=lambda table: table.sheet.height * table.sheet.width)
    text = f"{path.name} has the sheets {rivals}. The largest, {largest.sheet.name!r}, was read"
    return largest._replace(notes=(Notice("sheet_guessed", f"{text}; --sheet chooses another."),))


def _check_size(path: Path) -> None:
    """A sheet is held as one rectangle, so a stray cell in its far corner would fill any memory."""
    check_whole(path.name, path.stat().st_size)
    with suppress(BadZipFile), ZipFile(seekable(path)) as archive:  # An .xls file is no archive.
        check_whole(path.name, sum(part.file_size for part in archive.infolist()))
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as part:
                declared = DECLARED_CORNER.findall(part.read(HEAD))
            # The declared corner is quick to find, but counts cells that have only a format.
            if _is_too_large(declared) and _is_too_large(FILLED_CELL.findall(archive.read(name))):
                raise InputError(
                    f"{path.name} has a sheet that spans over {MAX_SHEET_CELLS:,} cells, which is "
                    "the limit. Delete any stray cell far from its table, or export it as CSV."
                )


def _is_too_large(cells: Iterable[bytes]) -> bool:
    """Whether the rectangle from A1 that holds some cells, such as C7, is past the limit."""
    from xlsxwriter.utility import xl_cell_to_rowcol  # here, since only workbooks need it

    places = np.fromiter((xl_cell_to_rowcol(cell.decode()) for cell in cells), (np.int64, 2))
    return bool((places.max(axis=0, initial=0) + 1).prod() > MAX_SHEET_CELLS)
