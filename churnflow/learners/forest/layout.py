"""The table that trees are grown on: one byte a cell, held both by row and by column.

A node with many of the table's rows finds its codes close together in a column. For a smaller
one each code would be in a cache line of its own, so it reads by row, and its descendants then
find those rows in the cache whichever features they draw. A narrow table is always read by row,
with one instruction to pick the codes from each piece of the row.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Ints
from churnflow.kernels import lean_loop, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.bootstrap import row_of
from churnflow.learners.simd.integers import PIECE, pick_bytes
from churnflow.learners.simd.vectors import L1, WIDTH, aligned, prefetch

DENSE = 24
"""A node is read by column if it has more than one in this many of the rows."""

AHEAD = 16
"""Reading by row fetches this many entries ahead, in nodes too large to be in the cache yet."""

Offsets = tuple[np.uint64, ...]


class CodeMatrix(NamedTuple):
    """The table's codes, twice. A category's column is of no use until a tree ranks its levels."""

    by_row: Ints
    """(rows, features). Its memory goes on, since `pick_bytes` reads past the last row."""
    by_column: Ints
    """(features, rows)."""
    places: Ints
    """Working space for reading a narrow table."""


def new_matrix(binned: Binned) -> CodeMatrix:
    by_column = binned.codes.astype(np.uint8)
    cells = aligned((by_column.size + 2 * PIECE + WIDTH,), np.uint8)
    by_row = cells[: by_column.size].reshape(binned.shape)
    by_row[:] = by_column.T
    return CodeMatrix(by_row, by_column, np.zeros(PIECE, np.uint8))


@lean_step
def gather(matrix: CodeMatrix, features: Ints, node: Ints, gathered: Ints) -> None:
    """Copy the codes of up to WIDTH `features` to `gathered`, a word for each entry.

    The last feature fills any spare lanes, so that later steps never ask how many there are.
    """
    rows, width = matrix.by_row.shape
    if width <= 2 * PIECE:
        for lane in range(WIDTH):
            matrix.places[lane] = features[min(lane, len(features) - 1)]
        _gather_narrow(matrix.by_row, matrix.places, node, gathered)
    elif len(node) * DENSE > rows:
        _gather_cells(matrix.by_column, 1, _eight_offsets(features, rows), node, 0, gathered)
    else:
        prefetched = len(node) - AHEAD if len(node) > 4 * AHEAD else 0
        _gather_cells(matrix.by_row, width, _eight_offsets(features, 1), node, prefetched, gathered)


@lean_step
def is_constant(matrix: CodeMatrix, feature: int, node: Ints) -> bool:
    """Whether all of the node's rows have one code. It stops at the first that differs."""
    by_column = len(node) * DENSE > len(matrix.by_row)
    column = matrix.by_column[feature] if by_column else matrix.by_row[:, feature]
    first, position = column[np.uint64(row_of(node[0]))], 1
    while position < len(node) and column[np.uint64(row_of(node[np.uint64(position)]))] == first:
        position += 1
    return position == len(node)


@lean_loop
def _gather_cells(
    table: Ints, stride: int, offsets: Offsets, node: Ints, prefetched: int, gathered: Ints
) -> None:
    """Read each code from `row * stride + offset`, which serves both layouts of the table."""
    cells, codes = table.flat, gathered.view(np.uint8)
    for position in range(len(node)):
        if position < prefetched:
            later = np.uint64(row_of(node[position + AHEAD]) * stride)
            for lane in range(WIDTH):
                prefetch(table, later + offsets[lane], 1, L1)
        first = np.uint64(row_of(node[position]) * stride)
        for lane in range(WIDTH):
            codes[np.uint64(position * WIDTH + lane)] = cells[first + offsets[lane]]


@lean_loop
def _gather_narrow(by_row: Ints, places: Ints, node: Ints, gathered: Ints) -> None:
    """Gather four entries at a time. The node's last entry fills any spare places."""
    width, last, done = by_row.shape[1], len(node) - 1, 0
    while done <= last:
        firsts = (
            row_of(node[np.uint64(done)]) * width,
            row_of(node[np.uint64(min(done + 1, last))]) * width,
            row_of(node[np.uint64(min(done + 2, last))]) * width,
            row_of(node[np.uint64(min(done + 3, last))]) * width,
        )
        pick_bytes(by_row, firsts, places, gathered, done)
        done += len(firsts)


@lean_step
def _eight_offsets(features: Ints, stride: int) -> Offsets:
    """Where each lane's feature starts. As a tuple they stay in registers, unlike an array."""
    last = len(features) - 1
    return (
        np.uint64(features[0] * stride),
        np.uint64(features[min(1, last)] * stride),
        np.uint64(features[min(2, last)] * stride),
        np.uint64(features[min(3, last)] * stride),
        np.uint64(features[min(4, last)] * stride),
        np.uint64(features[min(5, last)] * stride),
        np.uint64(features[min(6, last)] * stride),
        np.uint64(features[last] * stride),
    )
