"""Which interval each number falls in. Trees, naive Bayes and ranks all start from that."""

import numpy as np

from churnflow.arrays import Floats, Ints, read_only
from churnflow.kernels import lean_kernel, lean_loop

MOST_CUTS = 2**16 - 2
"""With one more interval than cuts, and 0 for missing, the codes then fit in a uint16."""

BLOCK = 1024
"""So many rows stay in the nearest cache while they meet every cut."""


def interval_codes(column: Floats, cuts: Floats) -> Ints:
    """Each value's interval from 1, or 0 if it is missing. A value on a cut is below it.

    >>> interval_codes(np.array([0, 2, 2.5, np.nan, 9]), np.array([2.0, 5.0])).tolist()
    [1, 1, 2, 0, 3]
    """
    codes = np.empty(len(column), np.uint16)
    _count_cuts(read_only(column), read_only(cuts), codes)
    return codes


def interval_counts(column: Floats, cuts: Floats) -> Ints:
    """How many values have each of the `interval_codes`.

    >>> interval_counts(np.array([0, 2, 2.5, np.nan]), np.array([2.0, 5.0])).tolist()
    [1, 2, 1, 0]
    """
    beyond = np.zeros(len(cuts) + 1, np.int64)
    _count_values(read_only(column), read_only(cuts), beyond)
    return -np.diff(beyond, prepend=len(column), append=0)


@lean_kernel
def _count_values(column: Floats, cuts: Floats, beyond: Ints) -> None:
    """Count the values that are not missing, and then those above each cut."""
    for first in range(0, len(column), BLOCK):
        values = column[first : first + BLOCK]
        known = 0
        for row in range(len(values)):
            known += not np.isnan(values[row])
        beyond[0] += known
        for place in range(len(cuts)):
            above = 0
            for row in range(len(values)):
                above += values[row] > cuts[place]
            beyond[place + 1] += above


@lean_kernel
def _count_cuts(column: Floats, cuts: Floats, codes: Ints) -> None:
    """Count the cuts below each value. In vectors, that beats a search among a few cuts."""
    for first in range(0, len(column), BLOCK):
        values, counts = column[first : first + BLOCK], codes[first:]
        for row in range(len(values)):
            counts[row] = not np.isnan(values[row])
        for cut in cuts:
            for row in range(len(values)):
                counts[row] += values[row] > cut


@lean_loop
def search_edges(values: Floats, edges: Floats, codes: Ints) -> None:
    """Write each value's interval among 255 `edges`, of which the unused ones are infinite.

    Intervals count from 1, and missing values get 1. All rows take each step of a binary search
    together, so that none waits for its own last step.
    """
    for row in range(len(values)):
        codes[row] = 1
    for halving in range(8):
        step = 128 >> halving
        # With few edges, the longest steps would take no row anywhere.
        if edges[step - 1] < np.inf:
            for row in range(len(values)):
                codes[row] += step * (edges[np.uint64(codes[row] + step - 2)] < values[row])
