"""Tables whose columns are set apart by spaces.

pandas' `read_fwf` cuts at every gap that all lines share. So it makes two columns of a heading
such as "Call Failure", and of a date with its time.
"""

import csv
import re
from collections.abc import Collection
from io import StringIO
from itertools import pairwise

import numpy as np

from churnflow.io.headers import HEAD_ROWS, Row, header_among
from churnflow.io.totals import is_totals

WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|$)|(\S+)')
RULE = re.compile(r"[-=+\s]*")
"""A line that only underlines another, or is blank."""


def aligned_as_csv(text: str, wanted: Collection[str]) -> str:
    """Rewrite a table as CSV, line for line, so that messages name the file's own lines.

    Where lines differ in their number of words, some cells hold spaces or are blank. The cells
    are then cut by position, if the lines are aligned; if not, they are ragged, and stay so.
    """
    lines = dict(enumerate(text.split("\n"), start=1))
    rows = [Row(n, _words(line)) for n, line in lines.items() if not RULE.fullmatch(line)]
    if not rows:
        return ""
    rows = rows[rows.index(header_among(rows[:HEAD_ROWS], wanted)) :]
    cells = dict(rows)
    if len(rows) > 1 and is_totals(rows[-1].cells):
        rows.pop()  # Its caption need not keep to the columns.
    if len({len(row.cells) for row in rows}) > 1:
        table = [lines[row.line].rstrip() for row in rows]
        columns = [[line[span] for line in table] for span in _spans(table)]
        if 2 * len(columns) > len(rows[0].cells) and all(map(_is_one_column, columns)):
            for row, *cut in zip(rows, *columns, strict=True):
                cells[row.line] = [cell.strip() for cell in cut]
    written = StringIO()
    csv.writer(written, lineterminator="\n").writerows(cells.get(n, []) for n in lines)
    return written.getvalue()


def _words(line: str) -> list[str]:
    return [quoted.replace('""', '"') or bare for quoted, bare in WORD.findall(line)]


def _is_one_column(column: list[str]) -> bool:
    """A column has one heading, over cells that are flush on one side."""
    cells = [cell.rstrip() for cell in column[1:] if cell.strip()]
    flush = len(set(map(len, cells))) <= 1 or not any(cell.startswith(" ") for cell in cells)
    return flush and "  " not in column[0].strip()


def _spans(lines: list[str]) -> list[slice]:
    """Return the stretches between gutters, which are positions that no line writes in."""
    heading, body = np.zeros((2, max(map(len, lines)) + 1), dtype=bool)
    for number, line in enumerate(lines):
        filled = body if number else heading
        filled[: len(line)] |= np.frombuffer(line.encode("utf-32-le"), "<u4") != ord(" ")
    edges = np.flatnonzero(np.diff(heading | body, prepend=False)).reshape(-1, 2)
    stretches = [slice(start, stop) for start, stop in edges]
    spans = stretches[:1]
    for before, stretch in pairwise(stretches):
        are_columns = all(heading[side].any() and body[side].any() for side in (spans[-1], stretch))
        # One space beside a stretch that lacks a heading or cells is a space inside a column.
        if stretch.start - before.stop == 1 and not are_columns:
            spans[-1] = slice(spans[-1].start, stretch.stop)
        else:
            spans.append(stretch)
    return spans
