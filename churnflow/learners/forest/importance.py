"""Breiman's out-of-bag permutation importance, tree by tree.

Permuting a feature changes a row's vote only if the borrowed value turns the other way at a
node on the row's own path. So each row walks its path once, and takes a detour from each node
where that first happens. The out-of-bag rows are shuffled once, and each feature borrows from
its own random distance along that order, which makes a uniformly random permutation.
"""

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.chance import Bags, below, draw_bootstrap
from churnflow.learners.forest.grid import new_grid
from churnflow.learners.forest.levels import write_ranks
from churnflow.learners.forest.partition import goes_left
from churnflow.learners.forest.trees import LEAF, Trees


def accuracy_drops(
    trees: Trees, bags: Bags, binned: Binned, labels: Ints, weights: Floats, chosen: range
) -> Floats:
    """(chosen trees, features): the fall in the share of correct out-of-bag votes."""
    rows, features = binned.shape
    grid = new_grid(binned)
    roots = np.cumsum(trees.tree_sizes) - trees.tree_sizes
    winners = _winners(trees, weights)
    draws, order = np.empty(rows, np.uint8), np.empty(rows, np.int64)
    drops = np.zeros((len(chosen), features))
    for tree, tree_drops in zip(chosen, drops, strict=True):
        stream = bags.seeds[tree : tree + 1].copy()
        outside = order[: _shuffle_out_of_bag(stream, bags.groups, draws, order)]
        write_ranks(binned.codes, binned.bins.level_starts, trees.level_ranks[tree], grid)
        lost = np.zeros(features, np.int64)
        work = np.empty((2, features), np.int64)
        own = grid.by_row[outside]
        _count_lost(stream, trees, roots[tree], winners, own, labels[outside], work, lost)
        tree_drops[:] = lost / max(len(outside), 1)
    return drops


def _winners(trees: Trees, weights: Floats) -> Ints:
    """The class with the largest weighted share of each ballot; of equals, the first."""
    starts = trees.ballot_starts
    ballots = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    order = np.lexsort((-trees.ballot_shares * weights[trees.ballot_classes], ballots))
    return np.concatenate([np.arange(len(weights)), trees.ballot_classes[order[starts[:-1]]]])


@lean_kernel
def _shuffle_out_of_bag(stream: Array, groups: Ints, draws: Ints, order: Ints) -> int:
    draw_bootstrap(stream, groups, draws)
    size = 0
    for row in range(len(draws)):
        if draws[row] == 0:
            other = below(stream, size + 1)
            order[size] = order[other]
            order[other] = row
            size += 1
    return size


@lean_kernel
def _count_lost(
    stream: Array,
    trees: Trees,
    root: int,
    winners: Ints,
    table: Ints,
    labels: Ints,
    work: Ints,
    lost: Ints,
) -> None:
    """For each feature, the correct votes that permuting it loses, less those that it gains."""
    distances, last_detour, size = work[0], work[1], len(table)
    for feature in range(len(lost)):
        distances[feature], last_detour[feature] = below(stream, size), -1
    for row in range(size):
        codes, label = table[row], labels[row]
        correct = int(winners[_ballot(trees, root, root, codes, LEAF, 0)] == label)
        node = root
        while trees.node_features[node] != LEAF:
            feature = trees.node_features[node]
            lender = row + distances[feature]
            borrowed = table[lender - size * (lender >= size), feature]
            turn = _child(trees, root, node, borrowed)
            node = _child(trees, root, node, codes[feature])
            if turn != node and last_detour[feature] != row:
                last_detour[feature] = row
                ballot = _ballot(trees, root, turn, codes, feature, borrowed)
                lost[feature] += correct - (winners[ballot] == label)


@lean_step
def _child(trees: Trees, root: int, node: int, code: int) -> int:
    is_left = goes_left(code, trees.node_cuts[node], trees.node_missing_left[node])
    return int(root + trees.node_links[node] + 1 - is_left)


@lean_step
def _ballot(trees: Trees, root: int, node: int, codes: Ints, permuted: int, borrowed: int) -> int:
    """The ballot that a row reaches from `node`, with a borrowed code for one feature."""
    while trees.node_features[node] != LEAF:
        feature = trees.node_features[node]
        node = _child(trees, root, node, borrowed if feature == permuted else codes[feature])
    return int(trees.node_links[node])
