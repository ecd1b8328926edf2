"""Growing one tree, depth first, on a (rows, features) table of bytes.

A row's codes lie together, so a subtree's rows stay in the cache whichever features it draws.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.bag import class_of, draws_of, fill_bag, row_of
from churnflow.learners.forest.binning import CODES, MISSING, Binned
from churnflow.learners.forest.chance import below
from churnflow.learners.forest.lanes import WIDTH
from churnflow.learners.forest.levels import rank_levels, write_ranks
from churnflow.learners.forest.splitting import (
    Least,
    Runs,
    Split,
    Tallies,
    improve_split,
    new_runs,
    new_tallies,
)
from churnflow.learners.forest.trees import DTYPES, LEAF, Trees, goes_left


class Rules(NamedTuple):
    class_weights: Floats
    features_per_split: int
    least: Least


class Workspace(NamedTuple):
    features: Ints
    """All features. Each node shuffles those that it draws to the front."""
    pending: Ints
    """A stack of nodes to grow: position in the tree, start and stop in the bag."""
    spare: Ints
    runs: Runs
    tallies: Tallies


class Grower:
    """Grows trees one after another in the same working space. Each thread has its own."""

    def __init__(self, binned: Binned, labels: Ints, rules: Rules) -> None:
        rows, features = binned.shape
        classes = len(rules.class_weights)
        self.binned, self.labels, self.rules = binned, labels, rules
        self.table = binned.codes.T.astype(np.uint8, order="C")
        self.rows_by_class = np.argsort(labels, kind="stable")
        self.draws = np.empty(rows, np.uint8)
        self.bag = np.empty(rows + 1, np.int64)
        self.workspace = Workspace(
            features=np.arange(features),
            pending=np.empty((rows + 1, 3), np.int64),
            spare=np.empty(rows, np.int64),
            runs=new_runs(classes),
            tallies=new_tallies(classes),
        )
        self.room = Trees(*(np.zeros(2 * rows, dtype) for dtype in DTYPES))

    def grow(self, seed: int) -> Trees:
        """The tree of this seed."""
        codes, bins, room = self.binned.codes, self.binned.bins, self.room
        stream = np.array([seed], np.uint64)
        bag = self.bag[: fill_bag(stream, self.labels, self.rows_by_class, self.draws, self.bag)]
        ranks = rank_levels(stream, bag, codes, bins.level_starts)
        write_ranks(codes, bins.level_starts, ranks, self.table)
        nodes, ballots = _grow(
            stream, self.table, bins.highest_codes, bag, self.rules, self.workspace, room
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
    table: Ints,
    highest_codes: Ints,
    bag: Ints,
    rules: Rules,
    workspace: Workspace,
    tree: Trees,
) -> tuple[int, int]:
    """Write a tree, and return its numbers of nodes and of mixed ballots."""
    pending, runs = workspace.pending, workspace.runs
    for feature in range(len(workspace.features)):
        workspace.features[feature] = feature
    waiting, nodes, ballots = _push(pending, 0, 0, 0, len(bag)), 1, 0
    while waiting:
        waiting -= 1
        position, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        node = bag[start:stop]
        if class_of(node[0]) == class_of(node[-1]):
            _write_node(tree, position, LEAF, 0, False, class_of(node[0]))
            continue
        run_count, draws = _find_runs(node, rules.class_weights, runs)
        split = Split(np.inf, LEAF, 0, False)
        if draws >= 2 * rules.least.draws:
            split = _choose_split(stream, table, highest_codes, node, run_count, rules, workspace)
        if split.feature == LEAF:
            _write_node(tree, position, LEAF, 0, False, len(rules.class_weights) + ballots)
            _write_ballot(tree, ballots, runs, run_count)
            ballots += 1
            continue
        left_size, cut, missing_left = _partition(table, node, split, workspace.spare)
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
def _find_runs(node: Ints, class_weights: Floats, runs: Runs) -> tuple[int, int]:
    """Describe the node's classes in `runs`. Return their number, and the node's draws."""
    run = position = total = 0
    while position < len(node):
        label, draws = class_of(node[position]), 0
        while position < len(node) and class_of(node[position]) == label:
            draws += draws_of(node[position])
            position += 1
        runs.labels[run], runs.ends[run] = label, position
        runs.draws[run], runs.weights[run] = draws, class_weights[label]
        total += draws
        run += 1
    return run, total


@lean_step
def _choose_split(
    stream: Array,
    table: Ints,
    highest_codes: Ints,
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
        for place in range(drawn, stop):
            other = place + below(stream, len(features) - place)
            features[place], features[other] = features[other], features[place]
        split = improve_split(
            split,
            table,
            highest_codes,
            features[drawn:stop],
            node,
            workspace.runs,
            run_count,
            rules.least,
            workspace.tallies,
        )
        if split.impurity == 0:
            break
        drawn = stop
        if drawn == wanted and split.feature == LEAF:
            wanted = min(wanted + min(rules.features_per_split, WIDTH), len(features))
    return split


@lean_step
def _partition(table: Ints, node: Ints, split: Split, spare: Ints) -> tuple[int, int, bool]:
    """Move the left child's entries to the front. Return their number, and the rule to keep.

    The kept cut lies halfway across the gap between the children's codes. If the node has no
    missing values, later ones follow the larger child.
    """
    left = right = 0
    gap, lowest = CODES - 1 - split.cut, CODES
    for entry in node:
        code = table[row_of(entry), np.uint64(split.feature)]
        node[np.uint64(left)] = spare[np.uint64(right)] = entry
        is_left = goes_left(code, split.cut, split.missing_left)
        left += is_left
        right += 1 - is_left
        gap, lowest = min(gap, (code - split.cut - 1) & 0xFF), min(lowest, code)
    for position in range(right):
        node[np.uint64(left + position)] = spare[position]
    if split.cut == MISSING:
        return left, MISSING, True
    cut = split.cut + (gap + (len(node) & 1)) // 2
    return left, cut, split.missing_left if lowest == MISSING else left >= right


@lean_step
def _write_node(
    tree: Trees, position: int, feature: int, cut: int, missing_left: bool, link: int
) -> None:
    tree.node_features[position], tree.node_cuts[position] = feature, cut
    tree.node_missing_left[position], tree.node_links[position] = missing_left, link


@lean_step
def _write_ballot(tree: Trees, ballot: int, runs: Runs, run_count: int) -> None:
    """A class's vote is its weight times its draws, as a share of the leaf's."""
    total = 0.0
    for run in range(run_count):
        total += runs.draws[run] * runs.weights[run]
    first = tree.ballot_starts[ballot]
    for run in range(run_count):
        tree.ballot_classes[first + run] = runs.labels[run]
        tree.ballot_shares[first + run] = runs.draws[run] * runs.weights[run] / total
    tree.ballot_starts[ballot + 1] = first + run_count
