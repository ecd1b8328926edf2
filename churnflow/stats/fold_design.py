"""Which rows were tested in which fold, and which of them are independent of each other."""

import zlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite, as_labels

UNTESTED = -1
"""The fold of a row that a repeat does not test."""


class FoldDesign:
    """The layout of a comparison. A unit is a group of rows or, without groups, a single row."""

    def __init__(self, codes: Ints, folds: ArrayLike, groups: ArrayLike | None) -> None:
        numbers = _fold_numbers(folds, len(codes))
        self.folds = [_test_rows(repeat) for repeat in numbers]
        """For each repeat, each fold's test rows."""
        self.tested = np.flatnonzero((numbers != UNTESTED).any(axis=0))
        """The rows that are in some fold."""
        units = read_units(groups, len(codes), self.tested)
        if units.max() == 0:
            raise InputError("Only one row or group is tested. A test needs at least two.")
        self.units = np.full(len(codes), UNTESTED)
        self.units[self.tested] = units
        sizes = np.bincount(codes[self.tested])[codes[self.tested]]
        self.n_rarest = int(np.count_nonzero(np.bincount(units[sizes == sizes.min()])))
        """The number of units that hold the rarest class."""
        self.checksum = zlib.crc32(np.concatenate([codes, numbers.ravel(), units]).data)
        """It is equal for two models that were tested alike, and can thus be paired."""
        self.variance_factor = 2 if len(self.folds) == 1 and len(self.folds[0]) > 1 else 1
        """Each fold trains the models that the others test, which can as much as double the
        variance. Repeats measure that dependence; without them the worst is assumed."""

    def by_unit(self, deviations: Floats, rows: Ints) -> Floats:
        """Add up the deviations of `rows` by unit, allowing for a mean taken from few units."""
        units = self.units[rows]
        sums = np.bincount(units, weights=deviations)[np.bincount(units) > 0]
        # Deviations carry Bessel's correction for rows. Exchange it for the one for units.
        return np.asarray(sums * np.sqrt((1 - 1 / len(rows)) / (1 - 1 / max(len(sums), 2))))


def read_units(groups: ArrayLike | None, rows: int, chosen: Ints | None = None) -> Ints:
    """Number the units of the chosen rows, or of all, from 0."""
    chosen = np.arange(rows) if chosen is None else chosen
    if groups is None:
        return np.arange(len(chosen))
    return np.asarray(pd.factorize(as_labels(groups, "groups", rows)[chosen])[0])


def _fold_numbers(folds: ArrayLike, rows: int) -> Ints:
    given = as_finite(folds, "folds", None, rows)
    if given.min() < UNTESTED or given.max() > rows or (given != np.floor(given)).any():
        raise InputError(
            f"folds must hold each row's fold number, from 0, or {UNTESTED} if it is not tested."
        )
    if (given == UNTESTED).all(axis=1).any():
        raise InputError("A repeat in folds tests no row at all. Leave that repeat out.")
    return given.astype(np.intp)


def _test_rows(repeat: Ints) -> list[Ints]:
    """The test rows of each fold of one repeat."""
    used = np.flatnonzero(np.bincount(repeat[repeat != UNTESTED]))
    return [np.flatnonzero(repeat == fold) for fold in used]
