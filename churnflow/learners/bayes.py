"""Naive Bayes as a linear model: its terms are levels, its coefficients log frequencies."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.kernels import kernel
from churnflow.learners.base import TableClassifier, columns_of
from churnflow.learners.blurring import blurred_cuts
from churnflow.learners.checks import check_stored, stored_floats
from churnflow.learners.linear.design import TILE, Design, tiled, write
from churnflow.learners.linear.products import probabilities, with_absent_classes
from churnflow.learners.mdlp import cell_codes, learn_cuts
from churnflow.learners.simd.vectors import L2, prefetch

MAX_LEVELS = np.iinfo(np.uint16).max


class NaiveBayes(TableClassifier):
    """Naive Bayes with Laplace estimates, on categories and on numbers in MDL intervals.

    It has no parameters. A missing cell is skipped, in training and in prediction, and so is a
    level never seen.

    >>> NaiveBayes().fit([[1], [9]] * 4, ["left", "stayed"] * 4).predict_proba([[2]]).round(2)
    array([[0.83, 0.17]])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Find each number's intervals, and count the classes in every interval and level."""
        table, labels = self._learn(X, y)
        self._encoding = IntervalEncoding.learn(table, self.levels_, labels)
        design = self._encoding.design(table)
        self._coefficients = fit_bayes(design, labels, np.ones_like(labels), len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        table = self._read_table(X)
        return probabilities(self._encoding.design(table), self._coefficients).T


@dataclass(frozen=True)
class IntervalEncoding:
    """Codes each cell as its MDL interval or its level, from 1. Code 0 is a cell to skip."""

    cuts: list[Floats]
    levels: list[list[str] | None]

    @classmethod
    def learn(cls, table: Floats, levels: list[list[str] | None], labels: Ints) -> Self:
        # An exact midpoint would give a customer's value away once the model is stored.
        midpoints = learn_cuts(table, levels, labels)
        encoding = cls(list(map(blurred_cuts, midpoints, table.T)), levels)
        for feature, size in encoding.sizes().items():
            if size > MAX_LEVELS:
                raise InputError(
                    f"The column at position {feature} has {size:,} levels, and naive Bayes takes "
                    f"at most {MAX_LEVELS:,}. If it is an identifier, drop it."
                )
        return encoding

    def sizes(self) -> dict[int, int]:
        """The number of levels of each column that has several. The others tell nothing."""
        sizes = (
            len(cuts) + 1 if names is None else len(names)
            for cuts, names in zip(self.cuts, self.levels, strict=True)
        )
        return {feature: size for feature, size in enumerate(sizes) if size > 1}

    def layout(self, n_rows: int = 0) -> Design:
        """A design with these terms and no values yet."""
        sizes = self.sizes()
        return Design.blank(n_rows, [], list(sizes), [1 + size for size in sizes.values()])

    def design(self, table: Floats) -> Design:
        design = self.layout(len(table))
        slots = {feature: slot for slot, feature in enumerate(self.sizes())}
        for feature, column in enumerate(columns_of(table)):
            if feature in slots:
                codes = cell_codes(column, self.cuts[feature], self.levels[feature])
                write(design.codes, slots[feature], codes)
        return design

    def to_state(self) -> State:
        return {"cuts": [cuts.tolist() for cuts in self.cuts]}

    @classmethod
    def from_state(cls, state: State, levels: list[list[str] | None]) -> Self:
        check_stored(len(state["cuts"]) == len(levels), "some columns have no cut points")
        return cls([stored_floats(cuts, (len(cuts),)) for cuts in state["cuts"]], levels)


def fit_bayes(design: Design, labels: Ints, weights: Ints, n_classes: int) -> Floats:
    """The coefficients of naive Bayes: plain class shares, and Laplace estimates for the levels."""
    counts = np.zeros((design.n_terms, n_classes), np.uint32)
    _count(design, tiled(labels, np.uint32), tiled(weights, np.uint32), counts)
    totals = np.bincount(labels, weights, n_classes)
    present = totals > 0
    skipped, n_codes = design.first_terms[:-1], np.diff(design.first_terms)
    # Laplace's estimate is (rows of the level + 1) / (rows with any level + number of levels).
    known = totals - counts[skipped] + (n_codes - 1)[:, None]
    frequencies = np.vstack([totals, (counts[1:] + 1) / np.repeat(known, n_codes, axis=0)])
    # A skipped cell adds log 1 = 0 to every class's score.
    frequencies[skipped] = 1
    logs = np.log(frequencies[:, present])
    return with_absent_classes(logs[:, 1:] - logs[:, :1], present)


@kernel
def _count(design: Design, labels: Ints, weights: Ints, counts: Ints) -> None:
    """Add each row's weight to `counts`, which is (terms, classes), at each of its levels.

    It goes row by row, so that successive additions go to different cells and never wait.
    """
    codes, slots, first_terms = design.codes, design.code_slots, design.first_terms
    for tile in range(len(labels)):
        for slot in slots:
            prefetch(codes, (tile + 1, slot, 0), TILE, L2)
        for row in range(TILE):
            label, weight = labels[tile, row], weights[tile, row]
            if weight:
                for position in range(len(slots)):
                    code = codes[tile, np.uint64(slots[position]), np.uint64(row)]
                    counts[np.uint64(first_terms[position] + code), label] += weight
