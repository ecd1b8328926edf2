"""Every row of a text file or of each sheet, for a reader that may pass over none of them."""

from dataclasses import dataclass
from typing import Any

from churnflow.errors import InputError
from churnflow.io.delimited import all_rows
from churnflow.io.excel import filled_rows, open_sheets
from churnflow.io.formats import TEXT, WORKBOOK, format_of, reporting_damage
from churnflow.io.lake.opening import opened
from churnflow.io.lake.parquet import ParquetTable
from churnflow.options.source import Place


@dataclass(frozen=True)
class Grid:
    """The rows that are not blank, which may differ in length. None is taken for a header."""

    name: str
    lines: list[int]
    rows: list[list[Any]]


def read_grids(place: Place) -> list[Grid] | None:
    """Return a grid for each sheet that is not empty, or None if the format names its columns."""
    found = opened(place)
    if isinstance(found, ParquetTable):
        return None
    path = found.path
    with reporting_damage(path.name):
        kind = format_of(path)
        if kind == TEXT:
            sheets = {path.name: dict(all_rows(path))}
        elif kind == WORKBOOK:
            sheets = {
                f"{path.name}, sheet {sheet.name!r}": dict(filled_rows(sheet))
                for sheet in open_sheets(path)
            }
        else:
            return None
    if not any(sheets.values()):
        raise InputError(f"{path.name} is empty. Export it again, with at least its header.")
    return [Grid(name, list(rows), list(rows.values())) for name, rows in sheets.items() if rows]
