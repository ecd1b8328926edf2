"""Predicting with trees of up to a few thousand nodes, on sets of rows that are one bit a row.

For a block of 1,024 rows, a table holds the rows up to each bin of each feature. A node then splits
its set by two of those in a few instructions, however many rows it has. The votes are exactly those
of `count_votes`.

A forest is first written out as a `Program` of such steps, which name sets by their *places* in the
table. Every tree uses the same places for its leaves, so the table stays in the cache.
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

NOBODY, EVERYONE, UNUSED, FIRST_CODE = range(4)
"""Places in the table. The sets of codes, ranked levels and leaves follow, in that order."""


class Program(NamedTuple):
    """A forest as steps on sets of rows."""

    steps: Ints
    """(steps, 5) places: the rows to split, two sets whose difference goes left, and where the
    left and the right rows are put."""
    step_starts: Ints
    """Each tree's first step, and then the count of all."""
    leaf_starts: Ints
    """Likewise for the leaves."""
    leaf_votes: Floats
    """(pairs of classes, leaves, 2)."""
    code_starts: Ints
    """Each feature's first place. A number's set has the rows up to a code, and a category's the
    rows of that code."""
    level_starts: Ints
    """As `Bins.level_starts`."""
    first_leaf: int
    """The place of a tree's first leaf."""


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
    numbers, first_leaf = _leftmost_leaves(tree, nodes, left), starts[-1] + levels.sum()
    leaves = leaves[np.lexsort([numbers[leaves], tree[leaves]])]
    # A node's rows are kept in the place of its leftmost leaf, so that few places are written.
    places = first_leaf + numbers
    places[roots] = EVERYONE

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
    splits = np.column_stack([places[nodes], *tests, places[left], places[left + 1]])

    # A stable sort by tree leaves a tree's rankings before its splits, and parents before children.
    owners = np.append(np.arange(n_trees).repeat(levels.sum()), tree[nodes])
    return Program(
        np.vstack([rankings, splits])[np.argsort(owners, kind="stable")].astype(np.uint32),
        np.cumsum([0, *np.bincount(owners, minlength=n_trees)]),
        np.searchsorted(tree[leaves], np.arange(n_trees + 1)),
        _votes_by_pair(trees, classes).take(trees.node_links[leaves], axis=1),
        starts,
        bins.level_starts,
        int(first_leaf),
    )


def _leftmost_leaves(tree: Ints, nodes: Ints, left: Ints) -> Ints:
    """The number, within its tree, of the leaf that each node reaches by always going left.

    A root has number 0, and each right child the next number. A left child has its parent's.
    """
    numbers = np.zeros(len(tree), int)
    numbers[left + 1] = 1 + np.arange(len(nodes)) - np.searchsorted(tree[nodes], tree[nodes])
    ancestor = np.arange(len(tree))
    ancestor[left] = nodes
    # Each round doubles the distance, until all have reached a root or a right child.
    while not np.array_equal(ancestor, further := ancestor[ancestor]):
        ancestor = further
    return np.asarray(numbers[ancestor])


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
    steps = np.stack(np.broadcast_arrays(before, level, NOBODY, UNUSED, rest), axis=-1)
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
    places = program.first_leaf + np.diff(program.leaf_starts).max() + 1
    table, planes = aligned((places, WORDS), np.uint16), aligned((2 * BITS, WORDS), np.uint16)
    table[EVERYONE] = 2**BITS - 1
    # The last block is filled up with blanks, and a feature's codes lie as a set's words do.
    codes = np.pad(binned.codes[:, rows.start : rows.stop], [(0, 0), (0, -len(rows) % ROWS)])
    votes = np.zeros((len(program.leaf_votes), codes.shape[1], 2))
    _run(program, codes.reshape(len(codes), -1, WORDS), table, planes, votes)
    return votes[:, : len(rows)].swapaxes(1, 2).reshape(-1, len(rows))


@lean_kernel
def _run(program: Program, codes: Ints, table: Ints, planes: Ints, votes: Floats) -> None:
    steps, last = program.steps, len(program.steps) - 1
    for block in range(codes.shape[1] // BITS):
        _tabulate(program, codes, block, table)
        for tree in range(len(program.leaf_starts) - 1):
            for position in range(program.step_starts[tree], program.step_starts[tree + 1]):
                step = steps[np.uint64(position)]
                prefetch(table, (steps[np.uint64(min(position + AHEAD, last)), 1], 0), WORDS, L1)
                rows, to_left, to_right = get(table, step[0]), step[3], step[4]
                left = rows & (get(table, step[1]) ^ get(table, step[2]))
                put(table, to_left, left)
                put(table, to_right, rows ^ left)
            # With a leaf number for each row, its vote is one lookup, whatever the tree's size.
            leaf = program.leaf_starts[tree]
            _number_leaves(table, program.first_leaf, program.leaf_starts[tree + 1] - leaf, planes)
            for pair in range(len(votes)):
                values, sums = program.leaf_votes[pair, leaf:], votes[pair, block * ROWS :]
                for bit in range(BITS):
                    for word in range(WORDS):
                        row = bit * WORDS + word
                        store(sums, row, load(sums, row, 2) + load(values, planes[bit, word], 2))


@lean_loop
def _tabulate(program: Program, codes: Ints, block: int, table: Ints) -> None:
    """Fill in the sets of all features' codes, for one block of rows."""
    for feature in range(len(codes)):
        start, stop = program.code_starts[feature], program.code_starts[feature + 1]
        sets, column = table[start:stop], codes[feature, block * BITS :]
        # Everyone is split by the lowest binary digit of their code, each half by the next digit,
        # and so on, until each code has a set of its own.
        put(sets, 0, get(table, EVERYONE))
        digit = 0
        while 1 << digit < len(sets):
            ones = get(table, NOBODY)
            for bit in range(BITS):
                ones = ones ^ (((get(column, bit) >> digit) & 1) << bit)
            for code in range(min(1 << digit, len(sets) - (1 << digit))):
                rows = get(sets, code)
                put(sets, code + (1 << digit), rows & ones)
                put(sets, code, rows ^ (rows & ones))
            digit += 1
        # For a number, add up the sets. They share no row, so ^ is their union.
        if program.level_starts[feature] == program.level_starts[feature + 1]:
            seen = get(table, NOBODY)
            for code in range(len(sets)):
                seen = seen ^ get(sets, code)
                put(sets, code, seen)


@lean_loop
def _number_leaves(table: Ints, first: int, leaves: int, planes: Ints) -> None:
    """Write each row's leaf number to the first half of `planes`, and use up the leaves' sets.

    The rows in odd leaves have the number's lowest binary digit. Merging the leaves in pairs then
    gives the next digit. The second half of `planes` holds one such set a digit.
    """
    nobody, digits = get(table, NOBODY), 0
    while leaves > 1:
        # An empty partner, in case the number of leaves is odd.
        put(table, first + leaves, nobody)
        leaves, odd = (leaves + 1) // 2, nobody
        for pair in range(leaves):
            second = get(table, first + 2 * pair + 1)
            put(table, first + pair, get(table, first + 2 * pair) ^ second)
            odd = odd ^ second
        put(planes, BITS + digits, odd)
        digits += 1
    # Transpose: each row has one bit in every digit's set, and gets one word with all its digits.
    for bit in range(BITS):
        numbers = nobody
        for digit in range(digits):
            numbers = numbers ^ (((get(planes, BITS + digit) >> bit) & 1) << digit)
        put(planes, bit, numbers)
