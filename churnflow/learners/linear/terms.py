"""Writing a numeric column's terms into a slot of a design. A missing cell gets zero."""

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_kernel
from churnflow.learners.intervals import search_edges
from churnflow.learners.linear.design import TILE


@lean_kernel
def write_standardised(
    tiles: Floats, slot: int, column: Floats, low: float, high: float, mean: float, scale: float
) -> None:
    """Write the column clipped to `low` and `high`, less its `mean` and over its `scale`."""
    for tile in range(len(tiles)):
        values, terms = column[tile * TILE : (tile + 1) * TILE], tiles[tile, slot]
        for row in range(len(values)):
            term = (min(max(values[row], low), high) - mean) / scale
            terms[row] = 0 if np.isnan(values[row]) else term


def write_ranks(
    tiles: Floats, slot: int, column: Floats, knots: list[float], ranks: list[float]
) -> None:
    """Write the column's ranks, interpolated between those of the `knots`."""
    # With the inner knots as edges, a value's code is the number of the knot above it.
    edges = np.full(255, np.inf)
    edges[: len(knots) - 2] = knots[1:-1]
    line = np.array([knots, ranks], float)
    _interpolate(tiles, slot, column, line, edges, np.empty(TILE, np.uint16))


@lean_kernel
def _interpolate(
    tiles: Floats, slot: int, column: Floats, line: Floats, edges: Floats, codes: Ints
) -> None:
    knots, ranks = line[0], line[1]
    for tile in range(len(tiles)):
        values, terms = column[tile * TILE : (tile + 1) * TILE], tiles[tile, slot]
        search_edges(values, edges, codes)
        for row in range(len(values)):
            above, below = codes[row], np.uint16(codes[row] - 1)
            share = (values[row] - knots[below]) / (knots[above] - knots[below])
            term = ranks[below] + min(max(share, 0), 1) * (ranks[above] - ranks[below])
            terms[row] = 0 if np.isnan(values[row]) else term
