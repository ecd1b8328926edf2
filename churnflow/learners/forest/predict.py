"""Predicting: each tree partitions a block of row numbers down to its leaves.

A node then reads one column for all of its rows, with no branch that depends on a row. Every
row's votes are added in the order of the trees, so blocks and threads do not change the sum.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.partition import PADDING, partition, push
from churnflow.learners.forest.rng import Bootstraps, draw_bootstrap
from churnflow.learners.forest.trees import LEAF, Trees
from churnflow.learners.simd.vectors import WIDTH

BLOCK = 2**16
"""So many rows are predicted together: few enough for a column to stay in the cache."""


class Block(NamedTuple):
    """Some consecutive rows, and the working space for them."""

    first_row: int
    columns: Ints
    """Their codes, as (features, rows)."""
    bins: Ints
    """The same as bytes, which is right for all but categories and takes half of the cache."""
    level_starts: Ints
    rows: Ints
    """Row numbers within the block. A node is a stretch of them."""
    codes: Ints
    """Each of a node's rows' code in the feature that it splits."""
    scratch: Ints
    stack: Ints
    """A stack of nodes to visit, with their start and stop in `rows`."""
    draws: Ints
    """How often a tree drew each row of the whole table, for out-of-bag votes."""


def count_votes(
    trees: Trees, bootstraps: Bootstraps, classes: int, binned: Binned, rows: range
) -> Floats:
    """The trees' summed votes for these `rows`, as (classes, rows).

    Given the trees' `bootstraps`, a tree votes only on its out-of-bag rows.
    """
    columns = binned.codes[:, rows.start : rows.stop].copy()
    block = Block(
        first_row=rows.start,
        columns=columns,
        bins=columns.astype(np.uint8),
        level_starts=binned.bins.level_starts,
        rows=np.zeros(len(rows) + PADDING, np.uint32),
        codes=np.zeros(len(rows) + PADDING, np.uint8),
        scratch=np.zeros(len(rows) + PADDING, np.uint32),
        stack=np.empty((len(rows) + 1, 3), np.int64),
        draws=np.empty(len(binned) if len(bootstraps.seeds) else 0, np.uint8),
    )
    votes = np.zeros((classes, len(rows)))
    _count_votes(trees, block, bootstraps.seeds.copy(), bootstraps.groups, votes)
    return votes


@lean_kernel
def _count_votes(trees: Trees, block: Block, seeds: Array, groups: Ints, votes: Floats) -> None:
    rows, stack = block.rows, block.stack
    root = 0
    for tree in range(len(trees.tree_sizes)):
        size = _choose_rows(seeds[tree:], groups, block)
        depth = push(stack, 0, root, 0, size)
        while depth:
            depth -= 1
            node, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            feature, link = trees.node_features[node], trees.node_links[node]
            if feature == LEAF:
                _add_leaf_values(trees, link, rows[start:stop], votes)
                continue
            first, last = block.level_starts[feature], block.level_starts[feature + 1]
            if first < last:  # Only a category has levels.
                ranks = trees.level_ranks[tree, first:]
                _gather_ranks(block.columns[feature], ranks, rows[start:stop], block.codes)
            else:
                _gather_bins(block.bins[feature], rows[start:], stop - start, block.codes)
            cut, missing_left = trees.node_cuts[node], trees.node_missing_left[node]
            middle = start + partition(
                rows, start, stop - start, block.codes, cut, missing_left, block.scratch
            )
            depth = push(stack, depth, root + link + 1, middle, stop)
            depth = push(stack, depth, root + link, start, middle)
        root += trees.tree_sizes[tree]


@lean_step
def _choose_rows(rng: Array, groups: Ints, block: Block) -> int:
    """List the rows that a tree votes on: all, or given its `rng` the out-of-bag ones."""
    count: int = block.bins.shape[1]
    if len(rng) == 0:
        for row in range(count):
            block.rows[row] = row
        return count
    draw_bootstrap(rng, groups, block.draws)
    draws, size = block.draws[block.first_row :], 0
    for row in range(count):
        # Read before writing: a read that follows a write to an unknown place has to wait.
        is_out_of_bag = draws[row] == 0
        block.rows[np.uint64(size)] = row
        size += is_out_of_bag
    return size


@lean_step
def _gather_bins(column: Ints, rows: Ints, size: int, found: Ints) -> None:
    """Read the rows' codes in whole eights, so that small nodes all take the same branches."""
    done = 0
    while done < size:
        for lane in range(WIDTH):
            found[np.uint64(done + lane)] = column[rows[np.uint64(done + lane)]]
        done += WIDTH


@lean_step
def _gather_ranks(column: Ints, ranks: Ints, rows: Ints, found: Ints) -> None:
    """Read the ranks that the rows' levels have in this tree."""
    for position in range(len(rows)):
        found[position] = ranks[column[rows[position]]]


@lean_step
def _add_leaf_values(trees: Trees, leaf: int, rows: Ints, votes: Floats) -> None:
    """Add a leaf's vote for all of its `rows`. `Trees` tells how leaves are numbered."""
    mixed = leaf - len(votes)
    if mixed < 0:
        _add(votes[leaf], rows, 1.0)
        return
    for vote in range(trees.leaf_starts[mixed], trees.leaf_starts[mixed + 1]):
        _add(votes[trees.leaf_classes[vote]], rows, float(trees.leaf_values[vote]))


@lean_step
def _add(votes: Floats, rows: Ints, share: float) -> None:
    for position in range(len(rows)):
        votes[rows[position]] += share
