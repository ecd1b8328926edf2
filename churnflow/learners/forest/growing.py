"""Growing trees, each depth first.

A node is a slice of the tree's bootstrap sample, and splitting it reorders that slice in place. All
working space is made once in Python, so the kernel allocates nothing for a node.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import inlined, lean_kernel, lean_step
from churnflow.learners.forest.binning import BINS, MISSING, Binned
from churnflow.learners.forest.bootstrap import (
    Classes,
    Runs,
    count_draws,
    fill_in_bag,
    find_runs,
    reweight,
    row_of,
)
from churnflow.learners.forest.categories import (
    Categories,
    new_categories,
    rank_levels,
    write_ranks,
)
from churnflow.learners.forest.feature_sampling import choose_split
from churnflow.learners.forest.layout import CodeMatrix, new_matrix
from churnflow.learners.forest.partition import PADDING, partition, push
from churnflow.learners.forest.splitting import NodeSplit, SplitSearch
from churnflow.learners.forest.trees import LEAF, STORED_ARRAYS, Trees

BATCH_ROWS = 2**18
MAX_BATCH_TREES = 50
"""Small trees are grown several to a call, since a call from Python costs as much as one."""


class TrainingRows(NamedTuple):
    """The training rows, sorted by class."""

    unsorted_rows: Ints
    """The position that each row had before sorting."""
    groups: Ints
    """The groups of the unsorted rows, as in `Bootstraps`."""
    sample_weights: Floats
    """The weights of the unsorted rows. It is empty if those that can be drawn are all equal."""
    classes: Classes
    categories: Categories
    matrix: CodeMatrix


class GrowBuffers(NamedTuple):
    """The working space of one thread."""

    draws: Ints
    """How often the tree drew each unsorted row."""
    in_bag: Ints
    """The tree's entries."""
    stack: Ints
    """A stack of nodes to grow: position in the tree, start and stop in `in_bag`."""
    scratch: Ints
    search: SplitSearch


def sort_rows(
    binned: Binned, labels: Ints, groups: Ints, class_weights: Floats, sample_weights: Floats
) -> TrainingRows:
    """The training rows for one thread. Each needs its own, as trees write their ranks there."""
    order = np.argsort(labels, kind="stable").astype(np.uint32)
    binned = binned.take(order)
    classes = Classes(
        labels[order].astype(np.uint32), np.cumsum(np.bincount(labels)), class_weights
    )
    if np.ptp(sample_weights[sample_weights > 0]) == 0:
        sample_weights = np.empty(0)
    categories, matrix = new_categories(binned), new_matrix(binned)
    return TrainingRows(order, groups, sample_weights, classes, categories, matrix)


def grow_trees(seeds: Array, table: TrainingRows, search: SplitSearch) -> Iterator[Trees]:
    """The trees of these seeds, in batches that are all grown in the same working space."""
    rows = len(table.unsorted_rows)
    in_bag, scratch = np.zeros((2, rows + PADDING), np.uint32)
    stack = np.empty((rows + 1, 3), np.int64)
    buffers = GrowBuffers(np.empty(rows, np.uint8), in_bag, stack, scratch, search)
    size = min(math.ceil(BATCH_ROWS / rows), MAX_BATCH_TREES)
    # A tree on n rows has fewer than 2 n nodes.
    output = Trees(*(np.zeros(2 * rows * size, dtype) for dtype in STORED_ARRAYS.values()))
    for start in range(0, len(seeds), size):
        # A copy, since each seed becomes its tree's `rng` and is overwritten.
        batch = seeds[start : start + size].copy()
        ranks = np.empty((len(batch), len(table.categories.ascending)), np.uint8)
        output = output._replace(tree_sizes=np.empty(len(batch), np.int64), level_ranks=ranks)
        nodes, leaves = _grow_trees(batch, table, buffers, output)
        votes = output.leaf_starts[leaves]
        yield output._replace(
            node_features=output.node_features[:nodes].copy(),
            node_cuts=output.node_cuts[:nodes].copy(),
            node_missing_left=output.node_missing_left[:nodes].copy(),
            node_links=output.node_links[:nodes].copy(),
            leaf_starts=output.leaf_starts[: leaves + 1].copy(),
            leaf_classes=output.leaf_classes[:votes].copy(),
            leaf_values=output.leaf_values[:votes].copy(),
        )


@lean_kernel
def _grow_trees(
    seeds: Array, table: TrainingRows, buffers: GrowBuffers, trees: Trees
) -> tuple[int, int]:
    """Write a tree for each seed, and return the numbers of nodes and of mixed leaves."""
    draws, in_bag = buffers.draws, buffers.in_bag
    root = leaves = 0
    for tree in range(len(seeds)):
        rng, ranks = seeds[tree:], trees.level_ranks[tree]
        size = fill_in_bag(rng, table.groups, table.unsorted_rows, draws, in_bag)
        if len(table.sample_weights):
            size = reweight(rng, table.sample_weights, table.unsorted_rows, draws, in_bag)
        if len(ranks):
            rank_levels(rng, in_bag[:size], table.classes.labels, table.categories, ranks)
            write_ranks(table.categories.codes, table.categories.starts, ranks, table.matrix)
        nodes, leaves = _grow(rng, table, size, buffers, trees, root, leaves)
        trees.tree_sizes[tree] = nodes
        root += nodes
    return root, leaves


@inlined
def _grow(
    rng: Array,
    table: TrainingRows,
    size: int,
    buffers: GrowBuffers,
    trees: Trees,
    root: int,
    leaves: int,
) -> tuple[int, int]:
    """Write a tree from node `root` on. Return its number of nodes, and the mixed leaves so far."""
    _, in_bag, stack, scratch, search = buffers
    classes, runs, min_draws = table.classes, search.runs, search.min_leaf.draws
    # Undo the last tree's shuffling, so that a tree depends on its seed alone.
    for feature in range(len(search.features)):
        search.features[feature] = feature
    depth, nodes = push(stack, 0, 0, 0, size), 1
    while depth:
        depth -= 1
        position, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        node = in_bag[start:stop]
        label = classes.labels[row_of(node[0])]
        # Rows are sorted by class, so the node is pure if its last row has the class of its first.
        if row_of(node[-1]) < classes.ends[label]:
            _write_node(trees, root + position, LEAF, 0, False, label)
            continue
        run_count = find_runs(node, classes, runs)
        split = NodeSplit(np.inf, LEAF, 0, False)
        # Every entry has a draw, so they need counting only in a short node.
        if len(node) >= 2 * min_draws or count_draws(node) >= 2 * min_draws:
            split = choose_split(rng, table.matrix, node, run_count, search)
        if split.feature == LEAF:
            _write_node(trees, root + position, LEAF, 0, False, len(classes.ends) + leaves)
            _write_leaf_values(trees, leaves, node, runs, run_count)
            leaves += 1
            continue
        codes = search.split_codes[: len(node)]
        left_size = partition(
            in_bag, start, len(node), codes, split.cut, split.missing_left, scratch
        )
        cut, missing_left = _rule_for_new_rows(split, codes, left_size)
        _write_node(trees, root + position, split.feature, cut, missing_left, nodes)
        # The left child goes on the stack last, and is grown next.
        depth = push(stack, depth, nodes + 1, start + left_size, stop)
        depth = push(stack, depth, nodes, start, start + left_size)
        nodes += 2
    return nodes, leaves


@lean_step
def _rule_for_new_rows(split: NodeSplit, codes: Ints, left_size: int) -> tuple[int, bool]:
    """The cut and the side of missing values, as far as the node's own rows leave them open.

    The cut moves halfway across the gap between the children's codes. If the node has no missing
    values, later ones follow the larger child.
    """
    room_below, room_above, lowest = np.uint8(BINS), np.uint8(BINS), np.uint8(BINS)
    for position in range(len(codes)):
        # As bytes, the distances of codes on the other side wrap round to large numbers.
        room_below = min(room_below, np.uint8(split.cut - codes[position]))
        room_above = min(room_above, np.uint8(codes[position] - split.cut - 1))
        lowest = min(lowest, codes[position])
    highest_left = split.cut - np.int64(room_below)
    # A split of missing against present values has no gap to cross.
    if highest_left == MISSING:
        return MISSING, True
    gap = np.int64(room_below) + np.int64(room_above)
    # The size's parity serves as a coin, so that odd gaps favour neither side.
    round_up = len(codes) & 1
    cut = highest_left + (gap + round_up) // 2
    return int(cut), split.missing_left if lowest == MISSING else 2 * left_size >= len(codes)


@lean_step
def _write_node(
    trees: Trees, position: int, feature: int, cut: int, missing_left: bool, link: int
) -> None:
    trees.node_features[position], trees.node_cuts[position] = feature, cut
    trees.node_missing_left[position], trees.node_links[position] = missing_left, link


@lean_step
def _write_leaf_values(trees: Trees, leaf: int, node: Ints, runs: Runs, run_count: int) -> None:
    """Store each class's share of the leaf's draws. Class weights are applied in voting."""
    first = trees.leaf_starts[leaf]
    start, total = 0, 0.0
    for run in range(run_count):
        trees.leaf_classes[first + run] = runs.labels[run]
        trees.leaf_values[first + run] = count_draws(node[start : runs.ends[run]])
        total += trees.leaf_values[first + run]
        start = runs.ends[run]
    for vote in range(first, first + run_count):
        trees.leaf_values[vote] /= total
    trees.leaf_starts[leaf + 1] = first + run_count
