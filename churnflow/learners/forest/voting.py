"""Predicting: each tree partitions a block of row numbers down to its leaves.

A node then reads one column for all of its rows, with no branch that depends on a row. Every
row's votes are added in the order of the trees, so blocks and threads do not change the sum.
"""

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.chance import draw_bootstrap
from churnflow.learners.forest.trees import LEAF, Trees, goes_left

BLOCK = 2**16


def count_votes(trees: Trees, binned: Binned, block: range, seeds: Array, votes: Floats) -> None:
    """Add to `votes[block]`. Given the trees' `seeds`, a tree skips the rows of its bag."""
    _count_votes(
        trees,
        binned.codes,
        binned.bins.level_starts,
        block.start,
        seeds.copy(),
        np.zeros(len(binned) if len(seeds) else 0, np.uint8),
        np.empty((2, len(block)), np.uint16),
        np.empty((len(block) + 1, 4), np.int64),
        votes[block.start : block.stop],
    )


@lean_kernel
def _count_votes(
    trees: Trees,
    codes: Ints,
    level_starts: Ints,
    first_row: int,
    streams: Array,
    draws: Ints,
    rows: Ints,
    pending: Ints,
    votes: Floats,
) -> None:
    root = 0
    for tree in range(len(trees.tree_sizes)):
        if len(streams):
            draw_bootstrap(streams[tree:], draws)
        size = 0
        for row in range(len(votes)):
            rows[0, size] = row
            size += len(streams) == 0 or draws[first_row + row] == 0
        ranks = trees.level_ranks[tree]
        _descend(trees, root, ranks, codes, level_starts, first_row, rows, size, pending, votes)
        root += trees.tree_sizes[tree]


@lean_step
def _descend(
    trees: Trees,
    root: int,
    ranks: Ints,
    codes: Ints,
    level_starts: Ints,
    first_row: int,
    rows: Ints,
    size: int,
    pending: Ints,
    votes: Floats,
) -> None:
    """One tree's votes. A node's rows are a stretch of one side of `rows`, its children's the
    same stretch of the other side."""
    waiting = _push(pending, 0, root, 0, 0, size)
    while waiting:
        waiting -= 1
        node, side = pending[waiting, 0], pending[waiting, 1]
        start, stop = pending[waiting, 2], pending[waiting, 3]
        feature, link = trees.node_features[node], trees.node_links[node]
        source, target = rows[side, start:stop], rows[1 - side, start:stop]
        if feature == LEAF:
            _cast_ballot(trees, link, source, votes)
            continue
        column = codes[feature, first_row:]
        own_ranks = ranks[level_starts[feature] : level_starts[feature + 1]]
        cut, missing_left = trees.node_cuts[node], trees.node_missing_left[node]
        middle = start + _divide(source, target, column, own_ranks, cut, missing_left)
        waiting = _push(pending, waiting, root + link + 1, 1 - side, middle, stop)
        waiting = _push(pending, waiting, root + link, 1 - side, start, middle)


@lean_step
def _push(pending: Ints, waiting: int, node: int, side: int, start: int, stop: int) -> int:
    """Put a node on the stack, unless no row has reached it."""
    pending[waiting, 0], pending[waiting, 1] = node, side
    pending[waiting, 2], pending[waiting, 3] = start, stop
    return waiting + (start < stop)


@lean_step
def _divide(
    source: Ints, target: Ints, column: Ints, ranks: Ints, cut: int, missing_left: bool
) -> int:
    """Fill `target` with left rows from the front and right rows from the back."""
    left, right = 0, len(source) - 1
    for row in source:
        code = ranks[column[row]] if len(ranks) else column[row]
        target[np.uint64(left)] = target[np.uint64(right)] = row
        is_left = goes_left(code, cut, missing_left)
        left += is_left
        right += is_left - 1
    return left


@lean_step
def _cast_ballot(trees: Trees, ballot: int, rows: Ints, votes: Floats) -> None:
    mixed = ballot - votes.shape[1]
    if mixed < 0:
        for row in rows:
            votes[row, ballot] += 1
        return
    for vote in range(trees.ballot_starts[mixed], trees.ballot_starts[mixed + 1]):
        label, share = trees.ballot_classes[vote], trees.ballot_shares[vote]
        for row in rows:
            votes[row, label] += share
