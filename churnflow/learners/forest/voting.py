"""Predicting: each tree partitions a block of row numbers down to its leaves.

A node then reads one column for all of its rows, with no branch that depends on a row. Every
row's votes are added in the order of the trees, so blocks and threads do not change the sum.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.chance import Bags, draw_bootstrap
from churnflow.learners.forest.lanes import WIDTH
from churnflow.learners.forest.partition import PADDING, partition
from churnflow.learners.forest.trees import LEAF, Trees

BLOCK = 2**16


class Columns(NamedTuple):
    """A block's codes, as (features, rows)."""

    codes: Ints
    bins: Ints
    """The same as bytes, which is right for all but categories and takes half of the cache."""
    level_starts: Ints


class Workspace(NamedTuple):
    rows: Ints
    """The block's rows. A node is a stretch of them."""
    codes: Ints
    """Each of a node's rows' code in the feature that it splits."""
    spare: Ints
    pending: Ints
    """A stack of nodes to visit, with their start and stop in `rows`."""
    draws: Ints


def count_votes(trees: Trees, binned: Binned, block: range, classes: int, bags: Bags) -> Floats:
    """(classes, rows of the block). Given the trees' `bags`, each skips the rows of its own."""
    workspace = Workspace(
        rows=np.zeros(len(block) + PADDING, np.uint32),
        codes=np.zeros(len(block) + PADDING, np.uint8),
        spare=np.zeros(len(block) + PADDING, np.uint32),
        pending=np.empty((len(block) + 1, 3), np.int64),
        draws=np.empty(len(binned) if len(bags.seeds) else 0, np.uint8),
    )
    votes = np.zeros((classes, len(block)))
    codes = binned.codes[:, block.start : block.stop].copy()
    columns = Columns(codes, codes.astype(np.uint8), binned.bins.level_starts)
    _count_votes(trees, columns, block.start, bags.seeds.copy(), bags.groups, workspace, votes)
    return votes


@lean_kernel
def _count_votes(
    trees: Trees,
    columns: Columns,
    first_row: int,
    streams: Array,
    groups: Ints,
    workspace: Workspace,
    votes: Floats,
) -> None:
    rows, pending = workspace.rows, workspace.pending
    root = 0
    for tree in range(len(trees.tree_sizes)):
        size = _choose_rows(streams[tree:], groups, first_row, votes.shape[1], workspace)
        waiting = _push(pending, 0, root, 0, size)
        while waiting:
            waiting -= 1
            node, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
            feature, link = trees.node_features[node], trees.node_links[node]
            if feature == LEAF:
                _cast_ballot(trees, link, rows[start:stop], votes)
                continue
            first, last = columns.level_starts[feature], columns.level_starts[feature + 1]
            if first < last:
                ranks = trees.level_ranks[tree, first:]
                _gather_ranks(columns.codes[feature], ranks, rows[start:stop], workspace.codes)
            else:
                _gather_bins(columns.bins[feature], rows[start:], stop - start, workspace.codes)
            cut, missing_left = trees.node_cuts[node], trees.node_missing_left[node]
            middle = start + partition(
                rows, start, stop - start, workspace.codes, cut, missing_left, workspace.spare
            )
            waiting = _push(pending, waiting, root + link + 1, middle, stop)
            waiting = _push(pending, waiting, root + link, start, middle)
        root += trees.tree_sizes[tree]


@lean_step
def _choose_rows(
    stream: Array, groups: Ints, first_row: int, count: int, workspace: Workspace
) -> int:
    """List the rows that a tree votes on: all, or given its stream those outside its bag."""
    if len(stream) == 0:
        for row in range(count):
            workspace.rows[row] = row
        return count
    draw_bootstrap(stream, groups, workspace.draws)
    draws, size = workspace.draws[first_row:], 0
    for row in range(count):
        outside = draws[row] == 0
        workspace.rows[np.uint64(size)] = row
        size += outside
    return size


@lean_step
def _push(pending: Ints, waiting: int, node: int, start: int, stop: int) -> int:
    """Put a node on the stack, unless no row has reached it."""
    pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = node, start, stop
    return waiting + (start < stop)


@lean_step
def _gather_bins(column: Ints, rows: Ints, size: int, found: Ints) -> None:
    """In whole eights, so that small nodes all take the same branches."""
    done = 0
    while done < size:
        for lane in range(WIDTH):
            found[np.uint64(done + lane)] = column[rows[np.uint64(done + lane)]]
        done += WIDTH


@lean_step
def _gather_ranks(column: Ints, ranks: Ints, rows: Ints, found: Ints) -> None:
    for position in range(len(rows)):
        found[position] = ranks[column[rows[position]]]


@lean_step
def _cast_ballot(trees: Trees, ballot: int, rows: Ints, votes: Floats) -> None:
    mixed = ballot - len(votes)
    if mixed < 0:
        _add(votes[ballot], rows, 1.0)
        return
    for vote in range(trees.ballot_starts[mixed], trees.ballot_starts[mixed + 1]):
        _add(votes[trees.ballot_classes[vote]], rows, float(trees.ballot_shares[vote]))


@lean_step
def _add(votes: Floats, rows: Ints, share: float) -> None:
    for position in range(len(rows)):
        votes[rows[position]] += share
