"""What stands where an output is to be written."""

import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from churnflow.errors import InputError
from churnflow.io.grids import read_grids
from churnflow.io.lake.delta import delta_table, is_delta
from churnflow.io.lake.opening import Download
from churnflow.io.lake.places import store_of
from churnflow.io.raw_column import text_of
from churnflow.io.read import NoRowsError, first_rows, read_chunks, without_spare_columns
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.source import Place

WORKBOOK_PARTS = {
    "another sheet": r"xl/(chartsheets/|worksheets/(?!sheet1\.xml)[^/]+$)",
    "comments": r"xl/(threadedC|c)omments",
    "a chart or a picture": r"xl/drawings/drawing",
}
"""What a workbook can hold beside the cells of one sheet, by its files in the archive."""
STYLES = "xl/styles.xml"
SHARED_TEXTS = "xl/sharedStrings.xml"
"""Spreadsheet programs write this, and `write_table` does not."""

NAME = re.compile(r"\w[\w .-]*")


@dataclass(frozen=True)
class Existing:
    """A file or a database's table that is not empty."""

    name: str
    columns: list[str]
    """No columns means that it cannot be read as a table."""
    read: Callable[[Collection[str]], Iterator[RawTable]]
    """Gives some of its columns, in chunks."""
    survives: Callable[[str], bool] = lambda column: False
    """Whether a column would lose nothing if the rows were replaced."""
    extras: tuple[str, ...] = ()
    """What it holds beside its table, in words."""
    is_resaved: bool = False
    """Whether another program is known to have saved it."""


def existing_at(place: Place) -> Existing | None:
    """Describe what is there at this moment. Returns None if nothing would be lost."""
    store = store_of(place)
    if is_delta(store, place):
        table = delta_table(store, place)
        try:
            columns = list(first_rows(table, FileOptions()).cells)
        except NoRowsError:
            return None
        return Existing(str(place), columns, partial(read_chunks, table, FileOptions()))
    if not store.exists(place) or store.is_folder(place):  # an empty one, for a new Delta table
        return None
    if isinstance(place, Path):
        return _existing_file(place)
    copy = Download(place)

    def read(columns: Collection[str]) -> Iterator[RawTable]:
        yield from read_chunks(copy.path, FileOptions(), columns)  # which keeps the copy until then

    existing = _existing_file(copy.path)
    return existing and replace(existing, name=str(place), read=read)


def _existing_file(path: Path) -> Existing | None:
    """Describe a file. Returns None if it holds at most a header."""
    if _is_blank(path):
        return None
    extras, is_resaved, columns = [], False, []
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as workbook:
        extras = list(_workbook_extras(workbook))
        is_resaved = SHARED_TEXTS in workbook.namelist()
    with suppress(InputError):  # What is no table has no columns, and is worth keeping too.
        try:
            top = without_spare_columns(first_rows(path, FileOptions()))
        except NoRowsError:
            if not extras and _is_only_a_header(path):
                return None
            raise
        columns = list(top.cells)
        if top.lines[0] > 2:
            extras.append("lines above its first row")
    read = partial(read_chunks, path, FileOptions())
    return Existing(str(path), columns, read, extras=tuple(extras), is_resaved=is_resaved)


def _is_blank(path: Path) -> bool:
    return path.stat().st_size < 100 and not path.read_bytes().strip(b" \r\n" + BOM_UTF8)


def _is_only_a_header(path: Path) -> bool:
    """Whether a table without rows is empty: its one line may be a sentence, or a row of ids."""
    grids = read_grids(path)
    if grids is None:
        return True
    header, *others = [[text_of(cell) for cell in row] for grid in grids for row in grid.rows]
    are_names = len(header) > 1 and all(map(NAME.fullmatch, header))
    return not others and are_names and not all(re.search(r"\d", name) for name in header)


def _workbook_extras(workbook: zipfile.ZipFile) -> Iterator[str]:
    parts = workbook.namelist()
    for what, pattern in WORKBOOK_PARTS.items():
        if any(re.match(pattern, part) for part in parts):
            yield what
    if STYLES in parts and re.search(rb'patternType="solid"|<strike ?/', workbook.read(STYLES)):
        yield "cells that are coloured or struck out"
