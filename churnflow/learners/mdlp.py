"""Fayyad and Irani's supervised discretisation: split on entropy while the MDL test passes."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from churnflow.arrays import Floats, Ints
from churnflow.kernels import inlined, kernel
from churnflow.learners.base import TableEstimator, columns_of

BIT = 2**28
"""Information is counted in whole fractions of a bit, so that running sums never drift."""

TIE = 64
"""Cuts this close are equal but for the rounding of the table, and the lowest wins."""


class MDLPDiscretizer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Cuts numeric columns where that predicts `y`, by Fayyad and Irani's MDL criterion.

    >>> MDLPDiscretizer().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).cut_points_
    [array([5.])]

    Attributes
    ----------
    cut_points_ : one sorted array a column, of midpoints between neighbouring values. It is empty
        for a column that says too little about the class, and for a category.
    """

    def fit(self, X: Any, y: Any) -> Self:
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
    return _intervals(column, cuts) if levels is None else np.fmax(column + 1, 0).astype(np.uint32)


@kernel
def _intervals(column: Floats, cuts: Floats) -> Ints:
    """A value on a cut is below it."""
    codes = np.empty(len(column), np.uint16)
    for row in range(len(column)):
        codes[row] = not np.isnan(column[row])
    for cut in cuts:  # there are few, so comparing with all of them beats a search
        for row in range(len(column)):
            codes[row] += column[row] > cut
    return codes


def _column_cuts(column: Floats, labels: Ints, n_classes: int, n_log_n: Ints) -> Floats:
    """Each label is packed into its value's last bits, as a sort is far quicker than an argsort.

    So values that differ only there, in their fifteenth digit, count as equal.
    """
    last_bits = (1 << (n_classes - 1).bit_length()) - 1
    keys = (column.view(np.int64) & ~last_bits | labels).view(np.float64)
    keys.sort()
    patterns = keys[: np.searchsorted(keys, np.nan)].view(np.int64)
    values = (patterns & ~last_bits).view(np.float64)
    starts = _split(values, (patterns & last_bits).view(np.uint64), n_classes, n_log_n)
    return values.take(starts - 1) / 2 + values.take(starts) / 2


@kernel
def _split(values: Floats, labels: Ints, n_classes: int, n_log_n: Ints) -> Ints:
    """The sorted rows that start a new interval."""
    starts = np.zeros(len(values), np.bool_)
    stack = [(0, len(values), _class_counts(labels, n_classes))]
    while stack:
        start, stop, whole = stack.pop()
        cut = start + _best_cut(values[start:stop], labels[start:stop], whole, n_log_n)
        left = _class_counts(labels[start:cut], n_classes)
        if cut > start and _passes_mdl_test(whole, left, n_log_n):
            starts[cut] = True
            stack.append((start, cut, left))
            stack.append((cut, stop, whole - left))
    return np.nonzero(starts)[0]


@kernel
def _class_counts(labels: Ints, n_classes: int) -> Ints:
    counts = np.zeros(n_classes, np.int64)
    for label in labels:
        counts[label] += 1
    return counts


@kernel
def _best_cut(values: Floats, labels: Ints, whole: Ints, n_log_n: Ints) -> int:
    """How many rows lie below the cut of least entropy; 0 if all values are equal.

    A side's information is n log n less the same for each class, so moving one row across changes
    only two of the classes' entries, whatever the number of classes.
    """
    left = np.zeros_like(whole)
    by_class, best, least = 0, 0, np.iinfo(np.int64).max
    for size in range(1, len(values)):
        label = labels[size - 1]
        below, above = left[label], whole[label] - left[label]
        left[label] += 1
        by_class += n_log_n[below + 1] - n_log_n[below] + n_log_n[above - 1] - n_log_n[above]
        if values[size - 1] < values[size]:
            information = n_log_n[size] + n_log_n[len(values) - size] - by_class
            if information < least - TIE:
                best, least = size, information
    return best


@kernel
def _passes_mdl_test(whole: Ints, left: Ints, n_log_n: Ints) -> bool:
    """Whether a cut saves more bits on the labels than it takes to describe."""
    right = whole - left
    saved = _bits(whole, n_log_n) - _bits(left, n_log_n) - _bits(right, n_log_n)
    codes = _code_bits(left, n_log_n) + _code_bits(right, n_log_n) - _code_bits(whole, n_log_n)
    n_classes = np.count_nonzero(whole)
    class_sets = n_classes * np.log2(3) + np.log2(1 - 2 / 3.0**n_classes)  # log2(3^k - 2)
    return bool(saved > 0 and saved > np.log2(whole.sum() - 1) + class_sets + codes)


@kernel
def _bits(counts: Ints, n_log_n: Ints) -> float:
    """The rows times their class entropy."""
    information = n_log_n[counts.sum()]
    for count in counts:
        information -= n_log_n[count]
    return float(information / BIT)


@inlined
def _code_bits(counts: Ints, n_log_n: Ints) -> float:
    """The classes present times their entropy."""
    return float(np.count_nonzero(counts) * _bits(counts, n_log_n) / counts.sum())
