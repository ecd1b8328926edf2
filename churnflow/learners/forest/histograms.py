"""Each class's weight on the left of each candidate cut, for eight features at a time.

A large node gets these from a histogram, and every code is a candidate. In a small node the
candidates come from its entries' own codes, and comparing every entry with every candidate is
quicker than a pass over all bins. Neither way sorts, or branches on the codes.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_loop, lean_step
from churnflow.learners.forest.binning import CODES, MISSING
from churnflow.learners.forest.bootstrap import Runs, draws_of
from churnflow.learners.simd.integers import ROWS_AT_ONCE, code_range, sum_up_to
from churnflow.learners.simd.vectors import WIDTH, Lanes, aligned, broadcast, load, store

MAX_BYTE = 255
IN_EVERY_BYTE = 0x0101010101010101
LOW_BITS = 0x7F * IN_EVERY_BYTE

MAX_COMPARISONS = 128**2
"""Beyond this many entries times candidates, a histogram is quicker."""


class Histograms(NamedTuple):
    """The working space for one batch of features. A word is an int64 with a byte a lane."""

    codes: Ints
    """The drawn features' codes, a word for each of the node's entries."""
    cuts: Ints
    """A small node's candidates, a word each."""
    draws: Ints
    """A small node's draws, each repeated in all bytes of a word."""
    counts: Ints
    """A row of WIDTH lanes for each code. It is all zero between uses."""
    left: Floats
    """Row `run * (candidates + 2) + candidate`. After a run's candidates come its weight with
    missing values, and its whole weight."""


def new_histograms(rows: int, classes: int) -> Histograms:
    return Histograms(
        codes=aligned((rows + ROWS_AT_ONCE,), np.int64),
        cuts=aligned((CODES + ROWS_AT_ONCE,), np.int64),
        draws=np.zeros(MAX_BYTE, np.int64),
        counts=aligned((CODES * WIDTH,), np.int32),
        left=aligned((classes * (CODES + 2), WIDTH), np.float32),
    )


@lean_step
def range_of(codes: Ints, size: int) -> tuple[Lanes, Lanes]:
    """Each lane's lowest and highest code in a node of `size` entries."""
    # Whole registers are read, so fill the last with a word that changes no range.
    first = codes[0]
    for extra in range(ROWS_AT_ONCE - 1):
        codes[np.uint64(size + extra)] = first
    lowest, highest = code_range(codes, (size + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE)
    return lowest, highest


@lean_step
def list_cuts(node: Ints, majority: tuple[int, int], highest: int, histograms: Histograms) -> int:
    """List the candidates of a small node and return their number, or 0 to use a histogram.

    Gini impurity is concave along a stretch of one class, so the best cut is next to an entry
    outside the `majority` run: at its code, or just below. Without such a run, any code may be.
    """
    start, stop = majority
    others = len(node) - (stop - start)
    count = 2 * others if start < stop else others
    if len(node) > MAX_BYTE or count > highest or count * len(node) > MAX_COMPARISONS:
        return 0
    # Comparing adds up the draws in single bytes.
    if _broadcast_draws(node, histograms.draws) > MAX_BYTE:
        return 0
    for other in range(others):
        codes = histograms.codes[np.uint64(other if other < start else other + stop - start)]
        histograms.cuts[other] = codes
        if start < stop:
            histograms.cuts[np.uint64(others + other)] = _one_lower(codes)
    # The spare candidate, in case their number is odd.
    histograms.cuts[np.uint64(count)] = MISSING
    return even(count)


@lean_step
def even(candidates: int) -> int:
    """The next even number: candidates are scored in twos, and any code is a valid cut."""
    return candidates + (candidates & 1)


@lean_step
def _broadcast_draws(node: Ints, draws: Ints) -> int:
    """Repeat each entry's draws in all bytes of a word, and return the node's draws."""
    total = 0
    for position in range(len(node)):
        draws[position] = draws_of(node[position]) * IN_EVERY_BYTE
        total += draws_of(node[position])
    return total


@lean_step
def _one_lower(word: int) -> int:
    """Take 1 from each byte that is not 0."""
    # Adding 0x7F to a byte's low seven bits carries into the eighth unless all are 0. So the eighth
    # bit, with the byte's own, marks the bytes that are not 0, and no subtraction borrows.
    return word - ((((word & LOW_BITS) + LOW_BITS) | word) >> 7 & IN_EVERY_BYTE)


@lean_step
def code_in(word: int, lane: int) -> int:
    """The byte of one lane."""
    return (word >> 8 * lane) & MAX_BYTE


@lean_loop
def sum_by_comparing(candidates: int, runs: Runs, run_count: int, histograms: Histograms) -> None:
    """Fill `histograms.left` for the listed cuts, by comparing every entry with each."""
    # Two more cuts give the two totals: only missing values are up to 0, and all are up to 255.
    histograms.cuts[np.uint64(candidates)] = MISSING
    histograms.cuts[np.uint64(candidates + 1)] = ~0
    start, height = 0, candidates + 2
    for run in range(run_count):
        stop, weight, first = runs.ends[run], broadcast(runs.weights[run]), 0
        while first < height:
            sums = sum_up_to(
                histograms.cuts, first, histograms.codes, histograms.draws, start, stop
            )
            # Rows past a run's last spill into those of the next, which is summed later.
            for offset in range(ROWS_AT_ONCE):
                store(histograms.left, run * height + first + offset, sums[offset] * weight)
            first += ROWS_AT_ONCE
        start = stop


@lean_loop
def sum_by_histogram(
    node: Ints, lanes: int, candidates: int, runs: Runs, run_count: int, histograms: Histograms
) -> None:
    """Fill `histograms.left` for the codes below `candidates`, as running sums of counts."""
    start = 0
    for run in range(run_count):
        _count(node[start : runs.ends[run]], histograms.codes[start:], lanes, histograms.counts)
        start = runs.ends[run]
        first, weight = run * (candidates + 2), broadcast(runs.weights[run])
        store(histograms.left, first + candidates, load(histograms.counts, MISSING, WIDTH) * weight)
        so_far = broadcast(0)
        for code in range(candidates):
            so_far += load(histograms.counts, code, WIDTH)
            # Clearing as we read spares the next run a pass over all codes.
            store(histograms.counts, code, broadcast(0))
            store(histograms.left, first + code, so_far * weight)
        store(histograms.left, first + candidates + 1, so_far * weight)


@lean_step
def _count(entries: Ints, codes: Ints, lanes: int, counts: Ints) -> None:
    """Add each entry's draws to its code's count, in each of the first `lanes` lanes."""
    for position in range(len(entries)):
        word, draws = codes[position], draws_of(entries[position])
        # A loop of fixed length is unrolled, which one up to `lanes` would not be.
        for lane in range(WIDTH):
            if lane < lanes:
                counts[code_in(word, lane) * WIDTH + lane] += draws
