"""Growing one tree, depth first."""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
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
from churnflow.learners.forest.chance import shuffle_into
from churnflow.learners.forest.grid import Grid, new_grid
from churnflow.learners.forest.lanes import WIDTH
from churnflow.learners.forest.levels import Ranker, write_ranks
from churnflow.learners.forest.partition import PADDING, partition
from churnflow.learners.forest.splitting import (
    Least,
    Search,
    Split,
    improve_split,
    new_search,
)
from churnflow.learners.forest.trees import DTYPES, LEAF, Trees


class Rules(NamedTuple):
    features_per_split: int
    least: Least


class Workspace(NamedTuple):
    features: Ints
    """All features. Each node shuffles those that it draws to the front."""
    pending: Ints
    """A stack of nodes to grow: position in the tree, start and stop in the bag."""
    spare: Ints
    runs: Runs
    search: Search


class Grower:
    """Grows trees one after another in the same working space. Each thread has its own."""

    def __init__(self, binned: Binned, labels: Ints, weights: Floats, rules: Rules) -> None:
        rows, features = binned.shape
        self.unsorted_rows = np.argsort(labels, kind="stable").astype(np.uint32)
        self.binned = binned.take(self.unsorted_rows)
        self.grid = new_grid(self.binned)
        self.classes = Classes(
            labels[self.unsorted_rows].astype(np.uint32), np.cumsum(np.bincount(labels)), weights
        )
        self.rules = rules
        self.ranker = Ranker(self.binned, self.classes.labels)
        self.draws = np.empty(rows, np.uint8)
        self.bag = np.zeros(rows + PADDING, np.uint32)
        self.workspace = Workspace(
            features=np.arange(features, dtype=np.uint32),
            pending=np.empty((rows + 1, 3), np.int64),
            spare=np.zeros(rows + PADDING, np.uint32),
            runs=new_runs(len(weights)),
            search=new_search(rows, len(weights), rules.least),
        )
        self.room = Trees(*(np.zeros(2 * rows, dtype) for dtype in DTYPES.values()))

    def grow(self, seed: int) -> Trees:
        """The tree of this seed."""
        codes, bins, room = self.binned.codes, self.binned.bins, self.room
        stream = np.array([seed], np.uint64)
        size = fill_bag(stream, self.unsorted_rows, self.draws, self.bag)
        ranks = self.ranker.rank(stream, self.bag[:size])
        write_ranks(codes, bins.level_starts, ranks, self.grid)
        nodes, ballots = _grow(
            stream, self.grid, self.bag, size, self.classes, self.rules, self.workspace, room
        )
        votes = room.ballot_starts[ballots]
        return Trees(
            tree_sizes=np.array([nodes], np.int64),
            node_features=room.node_features[:nodes].copy(),
            node_cuts=room.node_cuts[:nodes].copy(),
            node_missing_left=room.node_missing_left[:nodes].copy(),
            node_links=room.node_links[:nodes].copy(),
            ballot_starts=room.ballot_starts[: ballots + 1].copy(),
            ballot_classes=room.ballot_classes[:votes].copy(),
            ballot_shares=room.ballot_shares[:votes].copy(),
            level_ranks=ranks[np.newaxis],
        )


@lean_kernel
def _grow(
    stream: Array,
    grid: Grid,
    bag: Ints,
    size: int,
    classes: Classes,
    rules: Rules,
    workspace: Workspace,
    tree: Trees,
) -> tuple[int, int]:
    """Write a tree, and return its numbers of nodes and of mixed ballots."""
    pending, runs = workspace.pending, workspace.runs
    for feature in range(len(workspace.features)):
        workspace.features[feature] = feature
    waiting, nodes, ballots = _push(pending, 0, 0, 0, size), 1, 0
    while waiting:
        waiting -= 1
        position, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        node = bag[start:stop]
        label = classes.labels[row_of(node[0])]
        if row_of(node[-1]) < classes.ends[label]:
            _write_node(tree, position, LEAF, 0, False, label)
            continue
        run_count = find_runs(node, classes, runs)
        split = Split(np.inf, LEAF, 0, False)
        if len(node) >= 2 * rules.least.draws or count_draws(node) >= 2 * rules.least.draws:
            split = _choose_split(stream, grid, node, run_count, rules, workspace)
        if split.feature == LEAF:
            _write_node(tree, position, LEAF, 0, False, len(classes.ends) + ballots)
            _write_ballot(tree, ballots, node, runs, run_count)
            ballots += 1
            continue
        codes = workspace.search.split_codes[: len(node)]
        left_size = partition(
            bag, start, len(node), codes, split.cut, split.missing_left, workspace.spare
        )
        cut, missing_left = _rule_for_new_rows(split, codes, left_size)
        _write_node(tree, position, split.feature, cut, missing_left, nodes)
        waiting = _push(pending, waiting, nodes + 1, start + left_size, stop)
        waiting = _push(pending, waiting, nodes, start, start + left_size)
        nodes += 2
    return nodes, ballots


@lean_step
def _push(pending: Ints, waiting: int, position: int, start: int, stop: int) -> int:
    pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = position, start, stop
    return waiting + 1


@lean_step
def _choose_split(
    stream: Array,
    grid: Grid,
    node: Ints,
    run_count: int,
    rules: Rules,
    workspace: Workspace,
) -> Split:
    """The best split on randomly drawn features. If they have none, more are drawn."""
    features = workspace.features
    split = Split(np.inf, LEAF, 0, False)
    drawn, wanted = 0, rules.features_per_split
    while drawn < wanted:
        stop = min(drawn + WIDTH, wanted)
        shuffle_into(stream, features, drawn, stop)
        split = improve_split(
            split,
            grid,
            features[drawn:stop],
            node,
            workspace.runs,
            run_count,
            workspace.search,
        )
        if split.impurity == 0:
            break
        drawn = stop
        if drawn == wanted and split.feature == LEAF:
            wanted = min(wanted + min(rules.features_per_split, WIDTH), len(features))
    return split


@lean_step
def _rule_for_new_rows(split: Split, codes: Ints, left_size: int) -> tuple[int, bool]:
    """Settle what the node's own rows leave open.

    The cut moves halfway across the gap between the children's codes. If the node has no missing
    values, later ones follow the larger child.
    """
    if split.cut == MISSING:
        return MISSING, True
    gap, lowest = np.uint8(BINS - split.cut), np.uint8(BINS)
    for position in range(len(codes)):
        gap = min(gap, np.uint8(codes[position] - split.cut - 1))
        lowest = min(lowest, codes[position])
    round_up = len(codes) & 1
    cut = split.cut + int(gap + round_up) // 2
    return cut, split.missing_left if lowest == MISSING else 2 * left_size >= len(codes)


@lean_step
def _write_node(
    tree: Trees, position: int, feature: int, cut: int, missing_left: bool, link: int
) -> None:
    tree.node_features[position], tree.node_cuts[position] = feature, cut
    tree.node_missing_left[position], tree.node_links[position] = missing_left, link


@lean_step
def _write_ballot(tree: Trees, ballot: int, node: Ints, runs: Runs, run_count: int) -> None:
    """A class's vote is its weight times its draws, as a share of the leaf's."""
    first = tree.ballot_starts[ballot]
    start, total = 0, 0.0
    for run in range(run_count):
        tree.ballot_classes[first + run] = runs.labels[run]
        tree.ballot_shares[first + run] = (
            count_draws(node[start : runs.ends[run]]) * runs.weights[run]
        )
        total += tree.ballot_shares[first + run]
        start = runs.ends[run]
    for vote in range(first, first + run_count):
        tree.ballot_shares[vote] /= total
    tree.ballot_starts[ballot + 1] = first + run_count
