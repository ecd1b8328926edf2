"""Tables whose columns are set apart by spaces."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from churnflow.io.headers import HEAD_ROWS, header_position
from churnflow.io.totals import is_totals

WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|$)|(\S+)')
RULE = re.compile(r"[-=+\s]*")


def aligned_records(lines: list[str], wanted: Collection[str]) -> list[tuple[int, list[str]]]:
    """The number and the cells of each line, from the header down.

    Where lines differ in their number of words, some cells hold spaces or are blank. The cells
    are then cut by position, if the lines are aligned; if not, they are ragged, and stay so.
    """
    numbers = [number for number, line in enumerate(lines, start=1) if not RULE.fullmatch(line)]
    if not numbers:
        return []
    top = [_words(lines[number - 1]) for number in numbers[:HEAD_ROWS]]
    numbers = numbers[header_position(top, wanted) :]
    table = [lines[number - 1].rstrip() for number in numbers]
    rows = [_words(line) for line in table]
    body = len(rows) - (len(rows) > 1 and is_totals(rows[-1]))
    if len({len(row) for row in rows[:body]}) > 1:
        spans = _spans(table[:body])
        columns = [[line[start:end] for line in table[:body]] for start, end in spans]
        if 2 * len(columns) > len(rows[0]) and all(map(_is_one_column, columns)):
            rows[:body] = [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]
    return list(zip(numbers, rows, strict=True))


def _words(line: str) -> list[str]:
    return [quoted.replace('""', '"') or bare for quoted, bare in WORD.findall(line)]


def _is_one_column(column: list[str]) -> bool:
    """One heading, over cells that are flush on one side. A line out of step spoils either."""
    cells = [cell.rstrip() for cell in column[1:] if cell.strip()]
    flush = len(set(map(len, cells))) <= 1 or not any(cell.startswith(" ") for cell in cells)
    return flush and "  " not in column[0].strip()


def _spans(lines: list[str]) -> list[tuple[int, int]]:
    """The stretches between gutters, which are positions that no line writes in."""
    filled = np.zeros((2, max(map(len, lines)) + 1), dtype=bool)
    heading, body = filled
    for number, line in enumerate(lines):
        filled[min(number, 1), : len(line)] |= np.frombuffer(line.encode("utf-32-le"), "<u4") != 32
    edges = np.flatnonzero(np.diff(heading | body, prepend=False)).reshape(-1, 2).tolist()
    spans = [(edges[0][0], edges[0][1])]
    for (_, previous_end), (start, end) in pairwise(edges):
        sides = (slice(*spans[-1]), slice(start, end))
        whole_columns = all(heading[side].any() and body[side].any() for side in sides)
        # One space beside a stretch that lacks a heading or cells is a space inside a column.
        if start - previous_end == 1 and not whole_columns:
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return spans
