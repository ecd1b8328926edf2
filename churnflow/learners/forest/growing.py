"""Growing trees, each depth first."""

import math
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import inlined, lean_kernel, lean_step
from churnflow.learners.forest.bag import (
    Classes,
    Runs,
    count_draws,
    fill_bag,
    find_runs,
    new_runs,
    row_of,
)
from churnflow.learners.forest.binning import BINS, MISSING, Binned
from churnflow.learners.forest.drawing import choose_split
from churnflow.learners.forest.grid import Grid, new_grid
from churnflow.learners.forest.levels import Levels, new_levels, rank_levels, write_ranks
from churnflow.learners.forest.partition import PADDING, partition
from churnflow.learners.forest.splitting import Least, Search, Split, new_search
from churnflow.learners.forest.trees import LEAF, STORED_ARRAYS, Trees

ROWS_IN_A_BATCH = 2**18
MOST_IN_A_BATCH = 50
"""Small trees are grown several to a call, since a call from Python costs as much as one."""


class Rules(NamedTuple):
    features_per_split: int
    least: Least


class Table(NamedTuple):
    """The training rows, sorted by class."""

    unsorted_rows: Ints
    groups: Ints
    """Of the unsorted rows, as in `Bags`."""
    classes: Classes
    levels: Levels
    grid: Grid


class Workspace(NamedTuple):
    draws: Ints
    bag: Ints
    features: Ints
    """All features. Each node shuffles those that it draws to the front."""
    pending: Ints
    """A stack of nodes to grow: position in the tree, start and stop in the bag."""
    spare: Ints
    runs: Runs
    search: Search


class Grower:
    """Grows trees one after another in the same working space. Each thread has its own."""

    def __init__(
        self, binned: Binned, labels: Ints, groups: Ints, weights: Floats, rules: Rules
    ) -> None:
        rows, features = binned.shape
        order = np.argsort(labels, kind="stable").astype(np.uint32)
        binned = binned.take(order)
        classes = Classes(labels[order].astype(np.uint32), np.cumsum(np.bincount(labels)), weights)
        self.table = Table(order, groups, classes, new_levels(binned), new_grid(binned))
        self.rules = rules
        self.workspace = Workspace(
            draws=np.empty(rows, np.uint8),
            bag=np.zeros(rows + PADDING, np.uint32),
            features=np.arange(features, dtype=np.uint32),
            pending=np.empty((rows + 1, 3), np.int64),
            spare=np.zeros(rows + PADDING, np.uint32),
            runs=new_runs(len(weights)),
            search=new_search(rows, len(weights), rules.least),
        )
        self.batch = min(math.ceil(ROWS_IN_A_BATCH / rows), MOST_IN_A_BATCH)
        self.room = Trees(
            *(np.zeros(2 * rows * self.batch, dtype) for dtype in STORED_ARRAYS.values())
        )

    def grow(self, seeds: Array) -> list[Trees]:
        """The trees of these seeds, in batches."""
        starts = range(0, len(seeds), self.batch)
        return [self._grow_batch(seeds[start : start + self.batch]) for start in starts]

    def _grow_batch(self, seeds: Array) -> Trees:
        room = self.room._replace(
            tree_sizes=np.empty(len(seeds), np.int64),
            level_ranks=np.empty((len(seeds), len(self.table.levels.ascending)), np.uint8),
        )
        nodes, ballots = _grow_trees(seeds.copy(), self.table, self.rules, self.workspace, room)
        votes = room.ballot_starts[ballots]
        return room._replace(
            node_features=room.node_features[:nodes].copy(),
            node_cuts=room.node_cuts[:nodes].copy(),
            node_missing_left=room.node_missing_left[:nodes].copy(),
            node_links=room.node_links[:nodes].copy(),
            ballot_starts=room.ballot_starts[: ballots + 1].copy(),
            ballot_classes=room.ballot_classes[:votes].copy(),
            ballot_shares=room.ballot_shares[:votes].copy(),
        )


@lean_kernel
def _grow_trees(
    streams: Array, table: Table, rules: Rules, workspace: Workspace, trees: Trees
) -> tuple[int, int]:
    """Write a tree for each stream, and return the numbers of nodes and of mixed ballots."""
    root = ballots = 0
    for tree in range(len(streams)):
        stream, ranks = streams[tree:], trees.level_ranks[tree]
        size = fill_bag(stream, table.groups, table.unsorted_rows, workspace.draws, workspace.bag)
        if len(ranks):
            rank_levels(stream, workspace.bag[:size], table.classes.labels, table.levels, ranks)
            write_ranks(table.levels.codes, table.levels.starts, ranks, table.grid)
        nodes, ballots = _grow(stream, table, size, rules, workspace, trees, root, ballots)
        trees.tree_sizes[tree] = nodes
        root += nodes
    return root, ballots


@inlined
def _grow(
    stream: Array,
    table: Table,
    size: int,
    rules: Rules,
    workspace: Workspace,
    trees: Trees,
    root: int,
    ballots: int,
) -> tuple[int, int]:
    """Write a tree from node `root` on. Return its number of nodes, and the ballots so far."""
    _, bag, features, pending, spare, runs, search = workspace
    grid, classes = table.grid, table.classes
    for feature in range(len(features)):
        features[feature] = feature
    waiting, nodes = _push(pending, 0, 0, 0, size), 1
    while waiting:
        waiting -= 1
        position, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        node = bag[start:stop]
        label = classes.labels[row_of(node[0])]
        if row_of(node[-1]) < classes.ends[label]:
            _write_node(trees, root + position, LEAF, 0, False, label)
            continue
        run_count = find_runs(node, classes, runs)
        split = Split(np.inf, LEAF, 0, False)
        if len(node) >= 2 * rules.least.draws or count_draws(node) >= 2 * rules.least.draws:
            split = choose_split(
                stream, grid, node, runs, run_count, features, rules.features_per_split, search
            )
        if split.feature == LEAF:
            _write_node(trees, root + position, LEAF, 0, False, len(classes.ends) + ballots)
            _write_ballot(trees, ballots, node, runs, run_count)
            ballots += 1
            continue
        codes = search.split_codes[: len(node)]
        left_size = partition(bag, start, len(node), codes, split.cut, split.missing_left, spare)
        cut, missing_left = _rule_for_new_rows(split, codes, left_size)
        _write_node(trees, root + position, split.feature, cut, missing_left, nodes)
        waiting = _push(pending, waiting, nodes + 1, start + left_size, stop)
        waiting = _push(pending, waiting, nodes, start, start + left_size)
        nodes += 2
    return nodes, ballots


@lean_step
def _push(pending: Ints, waiting: int, position: int, start: int, stop: int) -> int:
    pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = position, start, stop
    return waiting + 1


@lean_step
def _rule_for_new_rows(split: Split, codes: Ints, left_size: int) -> tuple[int, bool]:
    """Settle what the node's own rows leave open.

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
    if highest_left == MISSING:
        return MISSING, True
    gap = np.int64(room_below) + np.int64(room_above)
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
def _write_ballot(trees: Trees, ballot: int, node: Ints, runs: Runs, run_count: int) -> None:
    """Each class's share of the leaf's draws. The forest applies the class weights to the sum."""
    first = trees.ballot_starts[ballot]
    start, total = 0, 0.0
    for run in range(run_count):
        trees.ballot_classes[first + run] = runs.labels[run]
        trees.ballot_shares[first + run] = count_draws(node[start : runs.ends[run]])
        total += trees.ballot_shares[first + run]
        start = runs.ends[run]
    for vote in range(first, first + run_count):
        trees.ballot_shares[vote] /= total
    trees.ballot_starts[ballot + 1] = first + run_count
