"""Breiman's out-of-bag permutation importance, tree by tree.

Permuting a feature changes a row's vote only if the permuted value turns the other way at a node on
the row's own path. So each row walks its path once, and is routed again from each node where that
first happens. The out-of-bag rows are shuffled once, and each feature takes its values from rows at
its own random distance along that order, which makes a uniformly random permutation.
"""

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.binning import Binned
from churnflow.learners.forest.categories import write_ranks
from churnflow.learners.forest.layout import new_matrix
from churnflow.learners.forest.partition import goes_left
from churnflow.learners.forest.rng import NEVER_DRAWN, Bootstraps, draw_bootstrap, random_below
from churnflow.learners.forest.trees import LEAF, Trees


def accuracy_drops(
    trees: Trees,
    bootstraps: Bootstraps,
    binned: Binned,
    labels: Ints,
    weights: Floats,
    chosen: range,
) -> Floats:
    """How far each feature's permutation lowers a tree's share of correct out-of-bag votes.

    The result is (chosen trees, features).
    """
    rows, features = binned.shape
    matrix = new_matrix(binned)
    roots, predictions = trees.roots, _leaf_predictions(trees, weights)
    draws, order = np.empty(rows, np.uint8), np.empty(rows, np.int64)
    drops = np.zeros((len(chosen), features))
    for tree, tree_drops in zip(chosen, drops, strict=True):
        # The tree's seed draws its bootstrap sample again, so that none had to be kept.
        rng = bootstraps.seeds[tree : tree + 1].copy()
        out_of_bag = order[: _shuffle_out_of_bag(rng, bootstraps.groups, draws, order)]
        write_ranks(binned.codes, binned.bins.level_starts, trees.level_ranks[tree], matrix)
        lost = np.zeros(features, np.int64)
        work = np.empty((2, features), np.int64)
        table = matrix.by_row[out_of_bag]
        _count_lost(rng, trees, roots[tree], predictions, table, labels[out_of_bag], work, lost)
        tree_drops[:] = lost / max(len(out_of_bag), 1)
    return drops


def _leaf_predictions(trees: Trees, weights: Floats) -> Ints:
    """The class with the largest weighted share of each leaf; of equals, the first."""
    starts = trees.leaf_starts
    leaves = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    order = np.lexsort((-trees.leaf_values * weights[trees.leaf_classes], leaves))
    return np.concatenate([np.arange(len(weights)), trees.leaf_classes[order[starts[:-1]]]])


@lean_kernel
def _shuffle_out_of_bag(rng: Array, groups: Ints, draws: Ints, order: Ints) -> int:
    """Put the tree's out-of-bag rows in `order`, shuffled, and return their number."""
    draw_bootstrap(rng, groups, draws)
    size = 0
    for row in range(len(draws)):
        if draws[row] == 0 and (len(groups) == 0 or groups[row] != NEVER_DRAWN):
            # Fisher and Yates's shuffle, inside out: a new row takes a random place.
            other = random_below(rng, size + 1)
            order[size] = order[other]
            order[other] = row
            size += 1
    return size


@lean_kernel
def _count_lost(
    rng: Array,
    trees: Trees,
    root: int,
    predictions: Ints,
    table: Ints,
    labels: Ints,
    work: Ints,
    lost: Ints,
) -> None:
    """Add to `lost` the correct votes that permuting each feature loses, less those it gains.

    `table` has the out-of-bag rows in their shuffled order, and `work` is (2, features).
    """
    distances, last_rerouted, size = work[0], work[1], len(table)
    for feature in range(len(lost)):
        distances[feature], last_rerouted[feature] = random_below(rng, size), -1
    for row in range(size):
        codes, label = table[row], labels[row]
        correct = int(predictions[_leaf_of(trees, root, root, codes, LEAF, 0)] == label)
        node = root
        while trees.node_features[node] != LEAF:
            feature = trees.node_features[node]
            other_row = row + distances[feature]
            # The distance wraps round the table's end, without a division.
            new_code = table[other_row - size * (other_row >= size), feature]
            detour = child(trees, root, node, new_code)
            node = child(trees, root, node, codes[feature])
            # Only the first detour counts: after it, the permuted row is no longer on this path.
            if detour != node and last_rerouted[feature] != row:
                last_rerouted[feature] = row
                leaf = _leaf_of(trees, root, detour, codes, feature, new_code)
                lost[feature] += correct - (predictions[leaf] == label)


@lean_step
def child(trees: Trees, root: int, node: int, code: int) -> int:
    """The node that a row with this `code` goes to next. The right child follows the left."""
    is_left = goes_left(code, trees.node_cuts[node], trees.node_missing_left[node])
    return int(root + trees.node_links[node] + 1 - is_left)


@lean_step
def _leaf_of(trees: Trees, root: int, node: int, codes: Ints, permuted: int, new_code: int) -> int:
    """The leaf that a row reaches from `node`, with another row's code for one feature."""
    while trees.node_features[node] != LEAF:
        feature = trees.node_features[node]
        node = child(trees, root, node, new_code if feature == permuted else codes[feature])
    return int(trees.node_links[node])
