"""Predicting with trees of up to a few thousand nodes, on sets of rows that are one bit a row.

For a block of 1,024 rows, a table holds the rows up to each code of each feature. A tree's leaves
are numbered from left to right, and the *tail* of a leaf is the rows in it and in all later leaves.
A node lies between two tails, and works out the tail of its right child's first leaf in a few
instructions, however many rows it has. The votes are exactly those of `count_votes`.

A forest is first written out as a `Program` of such steps, which name sets by their *places* in the
table. Every tree uses the same places for its tails, so the table stays in the cache.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_kernel, lean_loop
from churnflow.learners.forest.binning import CODES, Binned, Bins
from churnflow.learners.forest.trees import LEAF, Trees
from churnflow.learners.simd.bitsets import BITS, ROWS, WORDS, get, put
from churnflow.learners.simd.vectors import L1, aligned, load, prefetch, store

MOST_STEPS = 3000
"""Beyond this many steps for the average tree, most sets are empty, and partitioning is faster."""

AHEAD = 16
"""The codes' sets outgrow the cache, so each is asked for so many steps before its use."""

TOGETHER = 4
"""So many trees vote in one pass over the rows. Trees without leaves fill up the last pass."""

NOBODY, EVERYONE, FIRST_CODE = range(3)
"""Places in the table. The sets of codes, ranked levels and tails follow, in that order."""


class Program(NamedTuple):
    """A forest as steps on sets of rows."""

    steps: Ints
    """(steps, 5) places: a set, a part of it that stays whole, two sets whose difference is taken
    out of the rest, and where the result is put."""
    step_starts: Ints
    """Each tree's first step, and then the count of all."""
    leaf_starts: Ints
    """Likewise for the leaves."""
    leaf_votes: Floats
    """(pairs of classes, leaves, 2), and then one vote of zero for the trees without leaves."""
    code_starts: Ints
    """Each feature's first place."""
    first_leaf: int
    """The tail of a tree's leaf n has this place plus n."""


def program_of(trees: Trees, bins: Bins, classes: int) -> Program | None:
    """The forest's program, or None if its trees are too large or too few to pay for the table."""
    n_trees, levels = len(trees.tree_sizes), np.diff(bins.level_starts)
    # A number has one bin more than edges, and a code for missing values.
    sizes = np.where(levels, levels, np.isfinite(bins.edges).sum(axis=1) + 2)
    starts = np.cumsum([FIRST_CODE, *sizes])
    steps = (len(trees.node_features) / 2 + starts[-1]) / n_trees + levels.sum()
    # A leaf's number must fit in a word of BITS bits.
    if steps > MOST_STEPS or trees.tree_sizes.max() > 2**BITS:
        return None

    tree = np.arange(n_trees).repeat(trees.tree_sizes)
    roots, is_leaf = trees.roots, trees.node_features == LEAF
    nodes, leaves = np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)
    left = roots[tree[nodes]] + trees.node_links[nodes]
    first, depth = np.zeros((2, len(tree)), np.int64)
    count = is_leaf.astype(np.int64)
    _span_leaves(nodes, left, first, count, depth)
    leaves = leaves[np.lexsort([first[leaves], tree[leaves]])]
    first_leaf, end = starts[-1] + levels.sum(), first + count
    own_tail = np.where(first, first_leaf + first, EVERYONE)
    next_tail = np.where(end < count[roots[tree]], first_leaf + end, NOBODY)

    # Each split takes the difference of two sets. For a number those are the rows up to the cut and
    # up to code 0, and for a category the rows beyond each. That sends missing values right. To
    # send them left, the second set becomes nobody, or for a category everyone.
    feature, missing_left = trees.node_features[nodes], trees.node_missing_left[nodes]
    cuts = np.array([trees.node_cuts[nodes], np.zeros(len(nodes), int)])
    rankings, beyond = _ranked_levels(trees, bins, starts, tree[nodes], feature, cuts)
    tests = np.where(
        levels[feature], beyond, starts[feature] + np.minimum(cuts, sizes[feature] - 1)
    )
    tests[1, missing_left] = np.where(levels[feature], EVERYONE, NOBODY)[missing_left]
    splits = np.column_stack([own_tail[nodes], next_tail[nodes], *tests, own_tail[left + 1]])

    # A tree's rankings come first. Its splits go by depth, so that few wait for the one before.
    owners = np.append(np.arange(n_trees).repeat(levels.sum()), tree[nodes])
    order = np.lexsort([np.append(np.zeros(len(rankings), int), depth[nodes]), owners])
    votes = _votes_by_pair(trees, classes).take(trees.node_links[leaves], axis=1)
    filled = np.arange(n_trees + -n_trees % TOGETHER + 1)
    return Program(
        np.vstack([rankings, splits])[order].astype(np.uint32),
        np.searchsorted(owners[order], filled),
        np.searchsorted(tree[leaves], filled),
        np.pad(votes, [(0, 0), (0, 1), (0, 0)]),
        starts,
        int(first_leaf),
    )


@lean_kernel
def _span_leaves(nodes: Ints, left: Ints, first: Ints, count: Ints, depth: Ints) -> None:
    """Fill in each node's `count` of leaves, the number of the `first` of them, and its `depth`."""
    for split in range(len(nodes) - 1, -1, -1):
        count[nodes[split]] = count[left[split]] + count[left[split] + 1]
    for split in range(len(nodes)):
        node, child = nodes[split], left[split]
        first[child], first[child + 1] = first[node], first[node] + count[child]
        depth[child] = depth[child + 1] = depth[node] + 1


def _ranked_levels(
    trees: Trees, bins: Bins, starts: Ints, tree: Ints, feature: Ints, cuts: Ints
) -> tuple[Ints, Ints]:
    """The steps that put each tree's levels in order, and the sets that its nodes then use.

    A tree starts from everyone, and takes out a category's levels one by one in the order of their
    ranks. What is left after a step is the set of rows beyond that rank. The second result has the
    place of that set for each of the nodes' `cuts`.
    """
    n_trees, levels = trees.level_ranks.shape
    category = np.arange(len(bins.edges)).repeat(np.diff(bins.level_starts))
    # One number for tree, category and rank together lets one sort and one search serve all.
    keys = (np.arange(n_trees)[:, None] * len(bins.edges) + category) * CODES + trees.level_ranks
    order, code = keys.argsort(axis=1), np.arange(levels) - bins.level_starts[category]
    rest = starts[-1] + np.arange(levels)
    before, level = np.where(code, rest - 1, EVERYONE), (starts[category] + code)[order]
    lower = np.where(code[order], level - 1, NOBODY)
    steps = np.stack(np.broadcast_arrays(before, NOBODY, level, lower, rest), axis=-1)
    # How many levels has the tree taken out when it passes each cut?
    wanted = (tree * len(bins.edges) + feature) * CODES + cuts
    taken = np.sort(keys).ravel().searchsorted(wanted, "right") - tree * levels
    beyond = np.where(taken > bins.level_starts[feature], starts[-1] + taken - 1, EVERYONE)
    return steps.reshape(-1, 5), beyond


def _votes_by_pair(trees: Trees, classes: int) -> Floats:
    """Each leaf's vote as (pairs of classes, leaves, 2), so that one addition serves a pair."""
    mixed = len(trees.leaf_starts) - 1
    votes = np.eye(classes + mixed, classes + classes % 2, dtype=np.float32)
    votes[classes:] = 0
    leaves = classes + np.arange(mixed).repeat(np.diff(trees.leaf_starts))
    votes[leaves, trees.leaf_classes] = trees.leaf_values
    return votes.reshape(len(votes), -1, 2).swapaxes(0, 1)


def run_program(program: Program, binned: Binned, rows: range) -> Floats:
    """The trees' summed votes as (classes, rows), with one more class if their number is odd."""
    places = program.first_leaf + np.diff(program.leaf_starts).max()
    table = aligned((places, WORDS), np.uint16, np.empty)
    table[NOBODY], table[EVERYONE] = 0, 2**BITS - 1
    votes = np.zeros((len(program.leaf_votes), len(rows) + -len(rows) % ROWS, 2))
    planes = aligned((TOGETHER, 2 * BITS, WORDS), np.uint16)
    _run(program, np.ascontiguousarray(binned.codes), rows.start, table, planes, votes)
    return votes[:, : len(rows)].swapaxes(1, 2).reshape(-1, len(rows))


@lean_kernel
def _run(
    program: Program, codes: Ints, first_row: int, table: Ints, planes: Ints, votes: Floats
) -> None:
    for done in range(0, votes.shape[1], ROWS):
        for feature in range(len(codes)):
            sets = table[program.code_starts[feature] : program.code_starts[feature + 1]]
            _tabulate(codes[feature, first_row + done :][:ROWS], table, planes[0], sets)
        for first in range(0, len(program.leaf_starts) - 1, TOGETHER):
            starts = program.leaf_starts[first:]
            for tree in range(TOGETHER):
                _take_steps(program, first + tree, table)
                leaves = starts[tree + 1] - starts[tree]
                _number_leaves(table, program.first_leaf, leaves, planes[tree])
            for pair in range(len(votes)):
                _add_votes(program.leaf_votes[pair], starts, planes, votes[pair, done:])


@lean_loop
def _add_votes(values: Floats, starts: Ints, planes: Ints, sums: Floats) -> None:
    """With a leaf number for each row, its vote is one lookup, whatever the tree's size."""
    # As a tuple they stay in registers.
    own = values[starts[0] :], values[starts[1] :], values[starts[2] :], values[starts[3] :]
    for bit in range(BITS):
        for word in range(WORDS):
            row = bit * WORDS + word
            total = load(sums, row, 2)
            for tree in range(TOGETHER):
                total += load(own[tree], planes[tree, bit, word], 2)
            store(sums, row, total)


@lean_loop
def _take_steps(program: Program, tree: int, table: Ints) -> None:
    """Work out the tails of a tree's leaves."""
    steps, last = program.steps, len(program.steps) - 1
    for position in range(program.step_starts[tree], program.step_starts[tree + 1]):
        step = steps[np.uint64(position)]
        prefetch(table, (steps[np.uint64(min(position + AHEAD, last)), 2], 0), WORDS, L1)
        rows, kept = get(table, step[0]), get(table, step[1])
        to_left = get(table, step[2]) ^ get(table, step[3])
        put(table, step[4], rows ^ ((rows ^ kept) & to_left))


@lean_loop
def _tabulate(codes: Ints, table: Ints, planes: Ints, sets: Ints) -> None:
    """Fill in the `sets` of the rows up to each of a feature's codes."""
    # The last block is filled up with whatever `planes` holds, and those rows' votes are dropped.
    cells = planes.flat
    for row in range(len(codes)):
        cells[row] = codes[row]
    # The codes are compared by their lowest binary digit, then by two digits, and so on.
    everyone, digit = get(table, EVERYONE), 0
    put(sets, 0, everyone)
    while 1 << digit < len(sets):
        zeros = everyone
        for bit in range(BITS):
            zeros = zeros ^ (((get(planes, bit) >> digit) & 1) << bit)
        # A row with a 0 there is below every code with a 1, and one with a 1 above all with a 0.
        for code in range(1 << digit):
            rows = get(sets, code)
            put(sets, code, rows & zeros)
            if code + (1 << digit) < len(sets):
                put(sets, code + (1 << digit), rows | zeros)
        digit += 1


@lean_loop
def _number_leaves(table: Ints, first: int, leaves: int, planes: Ints) -> None:
    """Write each row's leaf number to the first half of `planes`.

    A row's number has a 1 as its binary digit d if the row is in an odd number of the tails of
    leaves 2**d, 2 * 2**d, and so on. The second half of `planes` holds one such set a digit.
    """
    nobody, digits = get(table, NOBODY), 0
    while 1 << digits < leaves:
        digits += 1
    odd = nobody
    for digit in range(digits - 1, -1, -1):
        # The even multiples have been counted for the higher digits.
        for leaf in range(1 << digit, leaves, 2 << digit):
            odd = odd ^ get(table, first + leaf)
        put(planes, BITS + digit, odd)
    # Transpose: each row has one bit in every digit's set, and gets one word with all its digits.
    for bit in range(BITS):
        numbers = nobody
        for digit in range(digits):
            numbers = numbers ^ (((get(planes, BITS + digit) >> bit) & 1) << digit)
        put(planes, bit, numbers)
