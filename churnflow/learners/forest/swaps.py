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
"""The number of swaps in each set."""


def votes_without(trees: Trees, binned: Binned, typical: Binned, classes: int) -> Floats:
    """The mean votes when a feature takes the `typical` rows' values: (features, rows, classes)."""
    assert len(typical) <= MOST_SWAPS
    # One matrix for both, so that each tree ranks their levels in one go.
    both = Binned(binned.bins, np.hstack([typical.codes, binned.codes]))
    matrix, (rows, features) = new_matrix(both), binned.shape
    sums, following = np.zeros((rows, features + 1, classes)), np.empty(features, np.int64)
    lefts, stack = np.empty(trees.tree_sizes.max(), np.int64), np.empty((MOST_SWAPS + 1, 2), int)
    for tree, root in enumerate(trees.roots):
        write_ranks(both.codes, both.bins.level_starts, trees.level_ranks[tree], matrix)
        usual, own = np.split(matrix.by_row[: len(both)], [len(typical)])
        _add_tree(trees, root, usual, own, lefts[: trees.tree_sizes[tree]], following, stack, sums)
    votes, changes = sums[:, -1], sums[:, :-1].swapaxes(0, 1)
    # Taking a vote back can round to just under zero.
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

    `sums` is (rows, features + 1, classes). The other three arrays are working space: `lefts` has
    the swaps that each node sends left, `following` each feature's swaps that are still on the
    row's path, and `stack` the branches yet to follow.
    """
    features, links, all_swaps = trees.node_features, trees.node_links, (1 << len(typical)) - 1
    for node in range(root, root + len(lefts)):
        lefts[node - root] = 0
        for swap in range(len(typical)):
            # A leaf's feature is -1. Its set is never read, so any feature will do.
            turn = child(trees, root, node, typical[swap, max(features[node], 0)])
            lefts[node - root] |= (turn == root + links[node]) << swap
    for row in range(len(table)):
        # First find the row's own leaf.
        codes, leaf, fork = table[row], root, root
        while features[leaf] != LEAF:
            following[features[leaf]] = all_swaps
            leaf = child(trees, root, leaf, codes[features[leaf]])
        _add_leaf(trees, links[leaf], 1.0, sums[row, -1])
        # Then walk the path again. The swaps that leave it at a fork take their votes along.
        while fork != leaf:
            swapped, left = features[fork], root + links[fork]
            side = child(trees, root, fork, codes[swapped]) - left  # 0 is left, and 1 is right
            going_elsewhere = lefts[fork - root] ^ (all_swaps * (1 - side))
            leaving = following[swapped] & going_elsewhere
            following[swapped] &= ~leaving
            _add_leaf(trees, links[leaf], -_SIZES[leaving], sums[row, swapped])
            fork, depth = left + side, _push(stack, 0, left + 1 - side, leaving)
            while depth:
                depth -= 1
                node, swaps = stack[depth, 0], stack[depth, 1]
                # Swaps stay together until they meet their own feature again.
                while features[node] != LEAF and features[node] != swapped:
                    node = child(trees, root, node, codes[features[node]])
                if features[node] == LEAF:
                    _add_leaf(trees, links[node], _SIZES[swaps], sums[row, swapped])
                else:
                    depth = _push(stack, depth, root + links[node], swaps & lefts[node - root])
                    depth = _push(stack, depth, root + links[node] + 1, swaps & ~lefts[node - root])


@lean_step
def _push(stack: Ints, depth: int, node: int, swaps: int) -> int:
    """Put a node on the stack, unless no swap goes there, and return the new depth.

    Sets on the stack share no swap, so there are never more of them than swaps.
    """
    stack[depth, 0], stack[depth, 1] = node, swaps
    return depth + (swaps > 0)


@lean_step
def _add_leaf(trees: Trees, leaf: int, weight: float, votes: Floats) -> None:
    """Add `weight` times a leaf's vote. `Trees` tells how leaves are numbered."""
    mixed = leaf - len(votes)
    if mixed < 0:
        votes[leaf] += weight
        return
    for vote in range(trees.leaf_starts[mixed], trees.leaf_starts[mixed + 1]):
        votes[trees.leaf_classes[vote]] += weight * trees.leaf_values[vote]
