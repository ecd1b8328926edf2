"""LightGBM's trees, read from its text and scored without it.

Following one row down a tree is slow, since each branch waits for the last. Here a block of rows
takes every step of a tree together, and a step moves only the rows that are at its node. On 16-bit
codes that is a few vector instructions for dozens of rows.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel
from churnflow.learners.blurring import blurred_cuts
from churnflow.learners.checks import check_stored, is_within
from churnflow.learners.distinct import Distinct
from churnflow.learners.intervals import MOST_CUTS, interval_codes

BLOCK = 1024
"""So many rows go through a tree together."""

IS_CATEGORY, MISSING_LEFT, KNOWS_MISSING = 1, 2, 8
"""The bits of LightGBM's `decision_type`."""

NEAR_ZERO = 1e-34
"""LightGBM cuts off zero by thresholds within this of it, whose side decides where blanks go."""


class Steps(NamedTuple):
    """The rows at `node` go to `inside` if their code is from `low` to `high`, else to `outside`.

    A number's split is one step. A category's has one for each level that goes left.
    Nodes are numbered within their tree, parents first, and its leaves from -1 downwards.
    """

    feature: Ints
    low: Ints
    high: Ints
    node: Ints
    inside: Ints
    outside: Ints
    tree_starts: Ints
    """Each tree's first step, and then the count of all."""
    leaf_starts: Ints
    leaf_values: Floats


class BoostedTrees:
    """A LightGBM model, from the `text` that it writes.

    Its margins are log-odds, or a regression's values. With several outputs the trees take turns.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.outputs = int(_field(self.text, "num_tree_per_iteration", int).sum())
        self.features = int(_field(self.text, "max_feature_idx", int).sum()) + 1
        self.cuts, self.steps = self._read()

    @classmethod
    def learned_from(cls, text: str, table: Floats) -> Self:
        """Trees that part the rows of `table` as LightGBM's do, and keep no row's exact value."""
        feature, kind = _field(text, "split_feature", int), _field(text, "decision_type", int)
        threshold = _field(text, "threshold", float)
        movable = np.flatnonzero((kind & IS_CATEGORY == 0) & (np.abs(threshold) > NEAR_ZERO))
        by_feature = _by_feature(movable, feature[movable], table.shape[1])
        for column, own in zip(table.T, by_feature, strict=True):
            threshold[own] = blurred_cuts(threshold[own], column)
        written = (f"{value:.17g}" for value in threshold)

        def rewritten(line: re.Match[str]) -> str:
            return "\nthreshold=" + " ".join(islice(written, len(line[1].split())))

        return cls(without_ranges(re.sub("\nthreshold=(.*)", rewritten, text)))

    def __len__(self) -> int:
        return len(self.steps.leaf_starts)

    def margins(self, table: Floats) -> Floats:
        """The sums of the trees' leaf values, as (outputs, rows)."""
        return self.margins_of(list(map(Distinct, table.T)))

    def margins_of(self, columns: Sequence[Distinct]) -> Floats:
        """The `margins` of the table that has these columns."""
        return self._sum(np.arange(len(self)), self._codes(columns))

    def margins_without(self, table: Floats, typical: Floats) -> Floats:
        """The mean margins when a feature takes its typical values: (outputs, features, rows)."""
        codes = self._codes(list(map(Distinct, table.T)))
        margins = self._sum(np.arange(len(self)), codes)[:, None].repeat(self.features, axis=1)
        for feature, swaps in enumerate(self._codes(list(map(Distinct, typical.T)))):
            trees = self._trees_of[feature]  # No other tree's values change.
            if len(trees):
                margins[:, feature] -= self._sum(trees, codes)
                own = codes[feature].copy()
                for code, count in zip(*np.unique(swaps, return_counts=True), strict=True):
                    codes[feature] = code
                    margins[:, feature] += count / len(swaps) * self._sum(trees, codes)
                codes[feature] = own
        return margins

    def _codes(self, columns: Sequence[Distinct]) -> Ints:
        """Each cell's interval, as (features, rows). Features without a split are passed over."""
        check_stored(len(columns) == self.features, "its trees do not match its columns")
        codes = np.empty((self.features, len(columns[0])), np.uint16)
        for column, cuts, own in zip(columns, self.cuts, codes, strict=True):
            if len(cuts):
                column.spread(interval_codes(column.values, cuts), own)
        return codes

    def _sum(self, trees: Ints, codes: Ints) -> Floats:
        sums = np.zeros((self.outputs, codes.shape[1]))
        _add_trees(self.steps, trees, codes, np.empty(BLOCK, np.int16), sums)
        return sums

    @cached_property
    def _trees_of(self) -> list[Ints]:
        """The trees that split on each feature."""
        trees = np.arange(len(self)).repeat(np.diff(self.steps.tree_starts))
        return [np.unique(each) for each in _by_feature(trees, self.steps.feature, self.features)]

    def _read(self) -> tuple[list[Floats], Steps]:
        """Each feature's cuts and all trees' steps, checked so that no row can leave its tree."""
        text, names = self.text, ("split_feature", "decision_type", "left_child", "right_child")
        leaves, values = _field(text, "num_leaves", int), _field(text, "leaf_value", float)
        feature, kind, left, right = (_field(text, name, int) for name in names)
        threshold = _field(text, "threshold", float)
        tree = np.arange(len(leaves)).repeat(leaves - 1)
        sizes = set(map(len, (feature, kind, left, right, threshold, tree)))
        check_stored(len(sizes) == 1 and len(values) == leaves.sum(), "its trees are cut short")
        check_stored(self.outputs > 0 and is_within(leaves, 1, 2**15), "its trees have no shape")
        check_stored(is_within(feature, 0, self.features), "a node splits an unknown feature")
        node = np.arange(len(tree)) - np.searchsorted(tree, tree)
        # LightGBM writes leaf i as ~i. A child that comes after its parent cannot make a loop.
        for child in left, right:
            fits = np.where(child < 0, ~child, child + 1) < leaves[tree]
            check_stored(np.all(fits & ((child < 0) | (child > node))), "a child is out of place")

        # Repeat a category's split for each level that goes left: `split` is then each step's node.
        is_category = kind & IS_CATEGORY > 0
        levels, counts = self._left_levels(int(is_category.sum()))
        repeats = np.ones(len(tree), int)
        repeats[is_category] = counts
        split = np.arange(len(tree)).repeat(repeats)
        is_level, upper = is_category[split], threshold[split]
        upper[is_level] = levels
        cuts, high = _ranked(upper, feature[split], is_level, self.features)
        # A feature that had no missing value in training takes one for a zero.
        missing_left = np.where(kind & KNOWS_MISSING, kind & MISSING_LEFT, threshold >= 0)
        # Missing values have code 0, so a number's range starts at 1 to send them right.
        low = np.where(is_level, high, missing_left[split] == 0)
        # Until a split's last step, rows that do not match stay at the node to meet the next level.
        outside = np.where(np.diff(split, append=-1) == 0, node[split], right[split])
        return cuts, Steps(
            feature[split],
            low.astype(np.uint16),
            high.astype(np.uint16),
            node[split].astype(np.int16),
            left[split].astype(np.int16),
            outside.astype(np.int16),
            np.searchsorted(tree[split], np.arange(len(leaves) + 1)),
            leaves.cumsum() - leaves,
            values,
        )

    def _left_levels(self, splits: int) -> tuple[Ints, Ints]:
        """The levels that go left in all splits of categories, end to end, and each one's count."""
        # A split's levels are the set bits of some 32-bit words, whose bounds restart in each tree.
        bounds = np.diff(_field(self.text, "cat_boundaries", int))
        words, sizes = _field(self.text, "cat_threshold", np.uint32), bounds[bounds > 0]
        check_stored(len(sizes) == splits and sizes.sum() == len(words), "it has lost levels")
        bits = np.flatnonzero(words[:, None] >> np.arange(32, dtype=np.uint32) & 1)
        starts = 32 * (sizes.cumsum() - sizes)
        counts = np.diff(np.searchsorted(bits, starts), append=len(bits))
        check_stored(counts.all(), "a split has no levels")
        return bits - starts.repeat(counts), counts


def without_ranges(text: str) -> str:
    """LightGBM's text without each column's least and greatest value, which it does not need.

    The trees' sizes in bytes go too, as it would refuse trees that were rewritten.
    """
    text = re.sub("\ntree_sizes=.*", "", text)
    return re.sub("\nfeature_infos=.*", lambda line: re.sub(r"\[.*?\]", "none", line[0]), text)


def _field(text: str, name: str, kind: type) -> Array:
    """The values of one field of LightGBM's text in all trees, end to end."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), kind)


def _ranked(upper: Floats, feature: Ints, is_level: Array, count: int) -> tuple[list[Floats], Ints]:
    """Each feature's cuts, and the code of each `upper` end. A level is cut off on both sides."""
    cuts, codes = [], np.empty(len(upper), int)
    for own in _by_feature(np.arange(len(upper)), feature, count):
        cuts.append(np.union1d(upper[own], upper[own[is_level[own]]] - 1))
        check_stored(len(cuts[-1]) <= MOST_CUTS, "a feature has too many thresholds")
        codes[own] = np.searchsorted(cuts[-1], upper[own]) + 1
    return cuts, codes


def _by_feature(items: Ints, feature: Ints, count: int) -> list[Ints]:
    """One array of `items` for each of `count` features."""
    return np.split(items[np.argsort(feature)], np.bincount(feature, minlength=count).cumsum()[:-1])


@lean_kernel
def _add_trees(steps: Steps, trees: Ints, codes: Ints, places: Ints, sums: Floats) -> None:
    """Add the leaf values of these `trees` to `sums`. `places` has each row's present node."""
    for first in range(0, codes.shape[1], BLOCK):
        rows = min(BLOCK, codes.shape[1] - first)
        for tree in trees:
            start, stop = steps.tree_starts[tree], steps.tree_starts[tree + 1]
            # A tree without steps is its only leaf.
            root = 0 if start < stop else -1
            for row in range(rows):
                places[row] = root
            for step in range(start, stop):
                column, node = codes[steps.feature[step], first:], steps.node[step]
                low, high = steps.low[step], steps.high[step]
                inside, outside = steps.inside[step], steps.outside[step]
                for row in range(rows):
                    child = inside if (low <= column[row]) & (column[row] <= high) else outside
                    places[row] = child if places[row] == node else places[row]
            values = steps.leaf_values[steps.leaf_starts[tree] :]
            margins = sums[tree % len(sums), first:]
            for row in range(rows):
                margins[row] += values[np.uint16(~places[row])]
