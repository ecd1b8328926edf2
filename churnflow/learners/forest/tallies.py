"""Each class's weight on the left of each candidate cut, for eight features at a time.

A large node gets these from a histogram, and every code is a candidate. In a small node the
candidates are its entries' own codes, and comparing every entry with every other is quicker than
a pass over all bins. Neither way sorts, or branches on the codes.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_loop, lean_step
from churnflow.learners.forest.bag import Runs, draws_of
from churnflow.learners.forest.binning import BINS, CODES, MISSING
from churnflow.learners.forest.lanes import WIDTH, aligned_zeros, load, spread, store
from churnflow.learners.forest.shuffles import ROWS_AT_ONCE, sum_up_to

SMALL_NODE = 128
BYTE = 255
IN_EVERY_BYTE = 0x0101010101010101


class Tallies(NamedTuple):
    """Working space. But for `words` and `draws`, the arrays are flat rows of WIDTH lanes."""

    codes: Ints
    """The drawn features' codes, a row for each of the node's entries."""
    words: Ints
    """The same memory, as one int64 an entry."""
    draws: Ints
    """A small node's draws, each repeated in all bytes of an int64."""
    histogram: Ints
    """A row for each code. It is all zero between uses."""
    left: Floats
    """Row `run * (candidates + 2) + candidate`. After a run's candidates come its weight with
    missing values, and its whole weight."""


def new_tallies(rows: int, classes: int) -> Tallies:
    codes = aligned_zeros(rows + 2 + ROWS_AT_ONCE, np.uint8)
    return Tallies(
        codes=codes,
        words=codes.view(np.int64),
        draws=np.zeros(SMALL_NODE, np.int64),
        histogram=aligned_zeros(CODES, np.int32),
        left=aligned_zeros(classes * (CODES + 2), np.float32),
    )


@lean_step
def is_small(node: Ints, highest_code: int, tallies: Tallies) -> bool:
    """Whether to compare rather than count. Comparing adds up draws in bytes."""
    if len(node) > min(SMALL_NODE, highest_code):
        return False
    total = 0
    for position in range(len(node)):
        tallies.draws[position] = draws_of(node[position]) * IN_EVERY_BYTE
        total += draws_of(node[position])
    return total <= BYTE


@lean_loop
def tally_by_comparing(size: int, runs: Runs, run_count: int, tallies: Tallies) -> None:
    """Rows past a run's last spill into those of the next run, which is tallied later."""
    for lane in range(WIDTH):
        tallies.codes[np.uint64(size * WIDTH + lane)] = MISSING
        tallies.codes[np.uint64((size + 1) * WIDTH + lane)] = BINS
    start = 0
    for run in range(run_count):
        stop, weight, first = runs.ends[run], spread(runs.weights[run]), 0
        while first < size + 2:
            sums = sum_up_to(tallies.codes, first, tallies.draws, start, stop)
            for offset in range(ROWS_AT_ONCE):
                store(tallies.left, run * (size + 2) + first + offset, sums[offset] * weight)
            first += ROWS_AT_ONCE
        start = stop


@lean_loop
def tally_by_counting(
    node: Ints, lanes: int, candidates: int, runs: Runs, run_count: int, tallies: Tallies
) -> None:
    start = 0
    for run in range(run_count):
        _count(node[start : runs.ends[run]], tallies.words[start:], lanes, tallies.histogram)
        start = runs.ends[run]
        first, weight = run * (candidates + 2), spread(runs.weights[run])
        store(tallies.left, first + candidates, load(tallies.histogram, MISSING) * weight)
        so_far = spread(0)
        for code in range(candidates):
            so_far += load(tallies.histogram, code)
            store(tallies.histogram, code, spread(0))
            store(tallies.left, first + code, so_far * weight)
        store(tallies.left, first + candidates + 1, so_far * weight)


@lean_step
def _count(entries: Ints, words: Ints, lanes: int, histogram: Ints) -> None:
    for position in range(len(entries)):
        word, draws = words[position], draws_of(entries[position])
        for lane in range(WIDTH):
            if lane < lanes:
                histogram[((word >> 8 * lane) & BYTE) * WIDTH + lane] += draws
