"""A forest's votes when each feature in turn is swapped for typical values.

A swap matters only where it turns a row off its own path. So a tree is followed down that path
once, and from each node on it down the branch that some of the swaps take. A set of swaps is the
bits of a byte.
"""

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.categories import write_ranks
from churnflow.learners.forest.importance import child
from churnflow.learners.forest.layout import new_matrix
from churnflow.learners.forest.trees import LEAF, Trees

MOST_SWAPS = 8

_SIZES = np.array([bits.bit_count() for bits in range(2**MOST_SWAPS)], float)


def votes_without(trees: Trees, binned: Binned, typical: Binned, classes: int) -> Floats:
    """(features, rows, classes): the mean votes over the `typical` rows' values."""
    assert len(typical) <= MOST_SWAPS
    both = Binned(binned.bins, np.hstack([typical.codes, binned.codes]))
    matrix, (rows, features) = new_matrix(both), binned.shape
    sums, following = np.zeros((rows, features + 1, classes)), np.empty(features, np.int64)
    lefts, stack = np.empty(trees.tree_sizes.max(), np.int64), np.empty((MOST_SWAPS + 1, 2), int)
    for tree, root in enumerate(np.cumsum(trees.tree_sizes) - trees.tree_sizes):
        write_ranks(both.codes, both.bins.level_starts, trees.level_ranks[tree], matrix)
        usual, own = np.split(matrix.by_row[: len(both)], [len(typical)])
        _add_tree(trees, root, usual, own, lefts[: trees.tree_sizes[tree]], following, stack, sums)
    votes, changes = sums[:, -1], sums[:, :-1].swapaxes(0, 1)
    return np.asarray(votes + changes / len(typical)).clip(min=0)


@lean_kernel
def _add_tree(
    trees: Trees,
    root: int,
    typical: Ints,
    table: Ints,
    lefts: Ints,
    following: Ints,
    stack: Ints,
    sums: Floats,
) -> None:
    """Add each feature's changes to `sums`, and after them the row's own vote.

    `lefts` holds the swaps that each node sends left, and `following` those still on the path.
    """
    features, links, everyone = trees.node_features, trees.node_links, (1 << len(typical)) - 1
    for node in range(root, root + len(lefts)):
        lefts[node - root] = 0
        for swap in range(len(typical)):
            turn = child(trees, root, node, typical[swap, max(features[node], 0)])
            lefts[node - root] |= (turn == root + links[node]) << swap
    for row in range(len(table)):
        codes, own, fork = table[row], root, root
        while features[own] != LEAF:
            following[features[own]] = everyone
            own = child(trees, root, own, codes[features[own]])
        _add_leaf(trees, links[own], 1.0, sums[row, -1])
        while fork != own:
            swapped, left = features[fork], root + links[fork]
            right = child(trees, root, fork, codes[swapped]) - left
            leaving = following[swapped] & (lefts[fork - root] ^ (everyone * (1 - right)))
            following[swapped] &= ~leaving
            _add_leaf(trees, links[own], -_SIZES[leaving], sums[row, swapped])
            fork, depth = left + right, _push(stack, 0, left + 1 - right, leaving)
            while depth:
                depth -= 1
                node, swaps = stack[depth, 0], stack[depth, 1]
                while features[node] != LEAF and features[node] != swapped:
                    node = child(trees, root, node, codes[features[node]])
                if features[node] == LEAF:
                    _add_leaf(trees, links[node], _SIZES[swaps], sums[row, swapped])
                else:
                    depth = _push(stack, depth, root + links[node], swaps & lefts[node - root])
                    depth = _push(stack, depth, root + links[node] + 1, swaps & ~lefts[node - root])


@lean_step
def _push(stack: Ints, depth: int, node: int, swaps: int) -> int:
    """Sets on the stack share no swap, so there are never more of them than swaps."""
    stack[depth, 0], stack[depth, 1] = node, swaps
    return depth + (swaps > 0)


@lean_step
def _add_leaf(trees: Trees, leaf: int, weight: float, votes: Floats) -> None:
    mixed = leaf - len(votes)
    if mixed < 0:
        votes[leaf] += weight
        return
    for vote in range(trees.leaf_starts[mixed], trees.leaf_starts[mixed + 1]):
        votes[trees.leaf_classes[vote]] += weight * trees.leaf_values[vote]
