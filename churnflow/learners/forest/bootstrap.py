"""A tree's bootstrap sample, as one uint32 *entry* for each row that was drawn.

An entry has the row's number in its high bits, and how often it was drawn in the lowest four. So a
row that was drawn three times is read once. A node is a slice of these in-bag entries. Trees grow
on rows sorted by class and splitting keeps the order, so in every node each class is one *run*.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_loop, lean_step
from churnflow.learners.forest.rng import draw_bootstrap, next_bits

DRAW_BITS = 4
MAX_DRAWS: int = 2**DRAW_BITS - 1
"""Without weights, a row is drawn more often than this about once in 10**14 times."""
MAX_ROWS = 2 ** (32 - DRAW_BITS)

SHORT_NODE = 16
"""Up to this many entries, reading them all finds the runs sooner than bisection does."""


class Classes(NamedTuple):
    """The classes of the sorted rows."""

    labels: Ints
    """The class of each row."""
    ends: Ints
    """The row after each class's last."""
    weights: Floats
    """The weight of each class."""


class Runs(NamedTuple):
    """The classes that a node has, in the order of its entries."""

    labels: Ints
    ends: Ints
    """The position in the node after each run's last entry."""
    weights: Floats


@lean_step
def row_of(entry: int) -> int:
    return int(np.int64(entry)) >> DRAW_BITS


@lean_step
def draws_of(entry: int) -> int:
    return int(np.int64(entry)) & MAX_DRAWS


@lean_kernel
def fill_in_bag(rng: Array, groups: Ints, unsorted_rows: Ints, draws: Ints, in_bag: Ints) -> int:
    """Draw a bootstrap sample into `in_bag`, and return its number of entries."""
    draw_bootstrap(rng, groups, draws)
    for row in range(len(draws)):
        # Rows are drawn in the caller's order, so that the seed alone tells who is out of bag.
        in_bag[row] = row << DRAW_BITS | min(draws[unsorted_rows[row]], MAX_DRAWS)
    # Close the gaps: every entry is copied, but only one that was drawn moves the end on.
    size = 0
    for row in range(len(draws)):
        entry = in_bag[row]
        in_bag[np.uint64(size)] = entry
        size += draws_of(entry) > 0
    return size


@lean_loop
def reweight(rng: Array, weights: Floats, unsorted_rows: Ints, draws: Ints, in_bag: Ints) -> int:
    """Refill `in_bag` with counts proportional to `draws` times `weights`, and return its size.

    Systematic resampling makes them whole numbers, which add up to the number of rows that have
    weight. A row with over MAX_DRAWS takes several entries.
    """
    total, wanted = 0.0, 0
    for row in range(len(draws)):
        total += draws[row] * weights[row]
        wanted += weights[row] > 0
    # A row gets one draw for each whole number that the running total passes at it.
    offset, passed = next_bits(rng) / 2**32, 0.0
    given = size = 0
    for row in range(len(draws)):
        passed += draws[unsorted_rows[row]] * weights[unsorted_rows[row]]
        due = min(int(passed / total * wanted + offset), wanted)
        while given < due:
            count = min(due - given, MAX_DRAWS)
            in_bag[size] = row << DRAW_BITS | count
            given, size = given + count, size + 1
    return size


@lean_loop
def count_draws(entries: Ints) -> int:
    draws = 0
    for position in range(len(entries)):
        draws += draws_of(entries[position])
    return draws


@lean_step
def find_runs(node: Ints, classes: Classes, runs: Runs) -> int:
    """Describe the node's classes in `runs`, and return their number."""
    if len(node) > SHORT_NODE:
        return _bisect_runs(node, classes, runs)
    run = previous = -1
    for position in range(len(node)):
        label = classes.labels[np.uint64(row_of(node[position]))]
        # Every entry writes itself as its run's end, and the last one's stands.
        run += label != previous
        _write_run(runs, run, label, position + 1, classes)
        previous = label
    return run + 1


@lean_step
def _bisect_runs(node: Ints, classes: Classes, runs: Runs) -> int:
    """As `find_runs`, by a binary search for the last entry of each class."""
    run = last = 0
    while last < len(node):
        label = classes.labels[row_of(node[np.uint64(last)])]
        span = len(node) - last
        while span > 1:
            half = span >> 1
            last += half * (row_of(node[np.uint64(last + half)]) < classes.ends[label])
            span -= half
        last += 1
        _write_run(runs, run, label, last, classes)
        run += 1
    return run


@lean_step
def _write_run(runs: Runs, run: int, label: int, end: int, classes: Classes) -> None:
    place = np.uint64(run)
    runs.labels[place], runs.ends[place], runs.weights[place] = label, end, classes.weights[label]
