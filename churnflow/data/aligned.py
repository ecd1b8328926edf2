"""Tables whose columns are set apart by spaces."""

import re
from itertools import pairwise

import numpy as np

WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|$)|(\S+)')
RULE = re.compile(r"[-=+\s]*")


def aligned_records(lines: list[str]) -> list[tuple[int, list[str]]]:
    """Each line's number and cells.

    Where lines differ in their number of words, some cells hold spaces or are blank. The cells
    are then cut by position, if the lines are aligned; if not, they are ragged, and stay so.
    """
    kept = {n: line.rstrip() for n, line in enumerate(lines, start=1) if not RULE.fullmatch(line)}
    rows = [
        [quoted.replace('""', '"') or bare for quoted, bare in WORD.findall(line)]
        for line in kept.values()
    ]
    if len({len(row) for row in rows}) > 1:
        spans = _spans(list(kept.values()))
        # Most headings are a word or two, so far fewer columns than words means no alignment.
        if 2 * len(spans) > len(rows[0]) and len(spans) >= min(map(len, rows)):
            rows = [[line[start:end].strip() for start, end in spans] for line in kept.values()]
    return list(zip(kept, rows, strict=True))


def _spans(lines: list[str]) -> list[tuple[int, int]]:
    """The stretches between gutters, which are positions that no line writes in."""
    ink = np.zeros((2, max(map(len, lines)) + 1), dtype=bool)
    heading, body = ink
    for number, line in enumerate(lines):
        ink[min(number, 1), : len(line)] |= np.frombuffer(line.encode("utf-32-le"), "<u4") != 32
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
