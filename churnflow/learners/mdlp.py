"""Fayyad and Irani's supervised discretisation: split on entropy while the MDL test passes."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_kernel
from churnflow.learners.base import TableEstimator, columns_of
from churnflow.learners.intervals import interval_codes

BIT = 2**28
"""Information is counted in whole fractions of a bit, so that running sums never drift."""

TIE = 64
"""Cuts this close are equal but for the rounding of the table, and the lowest wins."""


class MDLPDiscretizer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Cuts numeric columns where that predicts `y`, by Fayyad and Irani's MDL criterion.

    It has no parameters: the criterion decides how many cuts a column gets.

    >>> MDLPDiscretizer().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).cut_points_
    [array([5.])]

    Attributes
    ----------
    cut_points_ : one sorted array a column, of midpoints between neighbouring values. It is empty
        for a column that says too little about the class, and for a category.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Find the cut points of every numeric column."""
        table, labels = self._learn(X, y)
        self.cut_points_ = learn_cuts(table, self.levels_, labels)
        return self

    def transform(self, X: Any) -> Floats:
        """Each number's interval and each category's level, from 0; NaN if missing or unseen."""
        columns = columns_of(self._read_table(X))
        codes = np.array(list(map(cell_codes, columns, self.cut_points_, self.levels_))).T
        return np.where(codes == 0, np.nan, codes - 1.0)


def learn_cuts(table: Floats, levels: list[list[str] | None], labels: Ints) -> list[Floats]:
    """The cut points of every column, from the rows where it is not missing."""
    counts = np.arange(len(table) + 1)
    n_log_n = np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)
    n_classes = int(labels.max()) + 1
    return [
        _column_cuts(column, labels, n_classes, n_log_n) if names is None else np.empty(0)
        for column, names in zip(columns_of(table), levels, strict=True)
    ]


def cell_codes(column: Floats, cuts: Floats, levels: list[str] | None) -> Ints:
    """Each cell's interval or level, from 1, or 0 if it is missing or its level is UNSEEN."""
    if levels is None:
        return interval_codes(column, cuts)
    # `fmax` ignores a NaN, and UNSEEN is -1, so both become 0.
    return np.fmax(column + 1, 0).astype(np.uint32)


def _column_cuts(column: Floats, labels: Ints, n_classes: int, n_log_n: Ints) -> Floats:
    """The cut points of one column.

    Each label is packed into its value's last bits, as a sort is far quicker than an argsort. So
    values that differ only there, in their fifteenth digit, count as equal.
    """
    last_bits = (1 << (n_classes - 1).bit_length()) - 1
    keys = (column.view(np.int64) & ~last_bits | labels).view(np.float64)
    keys.sort()
    # Missing values sort last, and are cut off.
    patterns = keys[: np.searchsorted(keys, np.nan)].view(np.int64)
    values = (patterns & ~last_bits).view(np.float64)
    starts = _split(values, patterns & last_bits, n_classes, n_log_n)
    # Halving first cannot overflow.
    return values.take(starts - 1) / 2 + values.take(starts) / 2


def _split(values: Floats, labels: Ints, n_classes: int, n_log_n: Ints) -> Ints:
    """The sorted rows that start a new interval."""
    starts, stack = [], [(0, len(values), np.bincount(labels, minlength=n_classes))]
    while stack:
        start, stop, whole = stack.pop()
        left = np.zeros_like(whole)
        cut = start + _best_cut(values[start:stop], labels[start:stop], whole, n_log_n, left)
        if cut > start and _passes_mdl_test(whole, left, n_log_n):
            starts.append(cut)
            stack += [(start, cut, left), (cut, stop, whole - left)]
    return np.array(sorted(starts), int)


@lean_kernel
def _best_cut(values: Floats, labels: Ints, whole: Ints, n_log_n: Ints, left: Ints) -> int:
    """How many rows lie below the cut of least entropy, or 0. Their classes are counted in `left`.

    A side's information is n log n less the same for each class, so moving one row across changes
    only two of the classes' entries, whatever the number of classes.
    """
    by_class, best, least = 0, 0, np.iinfo(np.int64).max
    for size in range(1, len(values)):
        label = np.uint64(labels[size - 1])
        below, above = left[label], whole[label] - left[label]
        left[label] += 1
        by_class += n_log_n[below + 1] - n_log_n[below] + n_log_n[above - 1] - n_log_n[above]
        if values[size - 1] < values[size]:
            information = n_log_n[size] + n_log_n[len(values) - size] - by_class
            if information < least - TIE:
                best, least = size, information
    # The scan moved all rows but the last to the left. Move back those above the best cut.
    for row in range(best, len(values) - 1):
        left[np.uint64(labels[row])] -= 1
    return best


def _passes_mdl_test(whole: Ints, left: Ints, n_log_n: Ints) -> bool:
    """Whether a cut saves more bits on the labels than it takes to describe.

    For N rows of k classes with entropy E, and sides with k1, E1 and k2, E2, Fayyad and Irani
    (1993) put that cost at log2(N - 1) + log2(3**k - 2) - (k E - k1 E1 - k2 E2).
    """
    counts, signs = np.array([whole, left, whole - left]), np.array([1, -1, -1])
    rows, classes = counts.sum(axis=1), (counts > 0).sum(axis=1)
    bits = (n_log_n[rows] - n_log_n[counts].sum(axis=1)) / BIT
    saved, codes = signs @ bits, -signs @ (classes * bits / rows)
    class_sets = math.log2(3 ** int(classes[0]) - 2)
    return bool(saved > 0 and saved > math.log2(rows[0] - 1) + class_sets + codes)
