"""Naive Bayes as a linear model: its terms are levels, its coefficients log frequencies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.kernels import kernel
from churnflow.learners.base import columns_of
from churnflow.learners.checks import check_stored, stored_floats
from churnflow.learners.linear.design import TILE, Design, tiled, write
from churnflow.learners.linear.products import with_absent_classes
from churnflow.learners.mdlp import interval_codes, learn_cuts
from churnflow.learners.simd.vectors import L2, prefetch

MAX_LEVELS = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class IntervalEncoding:
    """Codes each cell as its MDL interval or its level, from 1. Code 0 is a cell to skip."""

    cuts: list[Floats]
    levels: list[list[str] | None]

    @classmethod
    def learn(cls, table: Floats, levels: list[list[str] | None], labels: Ints) -> Self:
        encoding = cls(learn_cuts(table, levels, labels), levels)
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
                write(design.codes, slots[feature], self._codes(feature, column))
        return design

    def _codes(self, feature: int, column: Floats) -> Ints:
        if self.levels[feature] is None:
            return interval_codes(column, self.cuts[feature])
        return np.fmax(column + 1, 0).astype(np.uint16)  # NaN and UNSEEN both become 0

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
    known = totals - counts[skipped] + (n_codes - 1)[:, None]
    frequencies = np.vstack([totals, (counts[1:] + 1) / np.repeat(known, n_codes, axis=0)])
    frequencies[skipped] = 1
    logs = np.log(frequencies[:, present])
    return with_absent_classes(logs[:, 1:] - logs[:, :1], present)


@kernel
def _count(design: Design, labels: Ints, weights: Ints, counts: Ints) -> None:
    """Row by row, so that successive additions go to different columns' cells and never wait."""
    codes, slots, first_terms = design.codes, design.code_slots, design.first_terms
    for tile in range(len(labels)):
        for slot in slots:
            prefetch(codes, (tile + 1, slot, 0), TILE, L2)
        for row in range(TILE):
            label, weight = labels[tile, row], weights[tile, row]
            if weight:
                for position in range(len(slots)):
                    term = (
                        first_terms[position]
                        + codes[tile, np.uint64(slots[position]), np.uint64(row)]
                    )
                    counts[np.uint64(term), label] += weight
