"""Prinzie and Van den Poel's benchmark MNL: select within blocks of features, then among them."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.learners.base import TableClassifier
from churnflow.learners.convergence import warn_unless
from churnflow.learners.folds import group_codes, held_out_rows
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.products import probabilities
from churnflow.learners.stepwise import select_forward
from churnflow.metrics import wpcc
from churnflow.metrics.multiclass import mean_auc, pcc

MAX_BLOCKS = 6
MAX_SELECTED = 50
"""The most columns taken from one block."""

RIDGE = 1.0
TOLERANCE = 1e-8


@dataclass(eq=False, repr=False)
class BlockLogit(TableClassifier):
    """A multinomial logit on the best combination of named blocks of columns.

    Forward selection runs within each block. The first block is then tried alone and with every
    subset of the others, and the combination with the best 5-fold wPCC is fitted on all rows.

    Parameters
    ----------
    blocks : each block's name and its columns, by name or position. Other columns are not used.

    Attributes
    ----------
    combinations_ : for each combination its "blocks", its number of "features", and its
        cross-validated "wpcc", "pcc" and "auc". Those are optimistic, as selection saw all rows.
    chosen_ : the "blocks" of the best one.
    """

    blocks: dict[str, list[str]]

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose and fit. With `groups`, a label for each row, the folds keep each group whole."""
        table, labels = self._learn(X, y)
        blocks = self._block_positions()
        groups = group_codes(groups, len(labels))
        folds = held_out_rows(labels, self.classes_, groups, np.random.default_rng(0))
        self._encoding = LogitEncoding.learn(table, self.levels_)
        design = self._encoding.design(table)
        del table
        selected = {
            name: select_forward(design, labels, columns, MAX_SELECTED)
            for name, columns in blocks.items()
        }
        candidates = _combinations(selected)
        self.combinations_: list[dict[str, Any]] = [
            {"blocks": name, "features": len(features)}
            | self._cross_validated(design.select(features), labels, folds)
            for name, features in candidates.items()
        ]
        self.chosen_ = max(self.combinations_, key=lambda row: row["wpcc"])["blocks"]
        self._features = candidates[self.chosen_]
        self._coefficients = self._fitted(design.select(self._features), labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        table = self._read_table(X)
        design = self._encoding.design(table).select(self._features)
        return probabilities(design, self._coefficients).T

    def _block_positions(self) -> dict[str, list[int]]:
        if not 1 <= len(self.blocks) <= MAX_BLOCKS:
            raise InputError(
                f"There are {len(self.blocks)} blocks; give from 1 to {MAX_BLOCKS}, because every "
                "combination of them is tried."
            )
        blocks = {}
        for name, columns in self.blocks.items():
            if len(columns) == 0:
                raise InputError(f"Block {name!r} has no columns; give it some, or leave it out.")
            blocks[name] = self._positions(columns, f"Block {name!r}")
        return blocks

    def _cross_validated(self, design: Design, labels: Ints, folds: list[Mask]) -> dict[str, Any]:
        """The metrics of a logit on this design, from its out-of-fold probabilities."""
        shares = np.empty((len(labels), len(self.classes_)))
        for held_out in folds:
            train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
            coefficients = self._fitted(design.take(train), labels[train])
            shares[test] = probabilities(design.take(test), coefficients).T
        predicted = shares.argmax(axis=1)
        return {
            "wpcc": wpcc(labels, predicted),
            "pcc": pcc(labels, predicted),
            "auc": mean_auc(labels, shares),
        }

    def _fitted(self, design: Design, labels: Ints) -> Floats:
        weights, tolerance = np.ones(len(labels)), TOLERANCE * len(labels)
        fitted = fit_logit(
            design, labels, weights, len(self.classes_), ridge=RIDGE, tolerance=tolerance
        )
        warn_unless(fitted.converged)
        return fitted.point


def _combinations(selected: dict[str, list[int]]) -> dict[str, Ints]:
    """The features of the first block with each subset of the others, the smallest first."""
    first, *others = selected
    return {
        " + ".join([first, *subset]): np.unique(np.hstack([selected[n] for n in (first, *subset)]))
        for size in range(len(selected))
        for subset in combinations(others, size)
    }
