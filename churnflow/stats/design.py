"""Which rows were tested in which fold, and which of them are independent of each other."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from churnflow.arrays import Array, Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite, as_labels

UNTESTED = -1


@dataclass(frozen=True)
class Design:
    """The layout of a comparison. A unit is a group of rows or, without groups, a single row."""

    folds: list[list[Ints]]
    """For each repeat, each fold's test rows."""
    tested: Ints
    """The rows that are in some fold."""
    units: Ints
    """Each tested row's unit. Units are numbered stratum by stratum."""
    stratum_sizes: Ints
    """The number of units in each stratum. A unit's stratum is the rarest class among its rows."""
    checksum: int

    def by_unit(self, deviations: Floats) -> Floats:
        """Add up the rows of each unit, allowing for the mean being taken from few units."""
        sums = np.bincount(self.units, weights=deviations[self.tested])
        return np.asarray(sums * np.sqrt((1 - 1 / len(self.tested)) / (1 - 1 / len(sums))))


def read_design(codes: Ints, folds: ArrayLike, groups: ArrayLike | None) -> Design:
    numbers = _fold_numbers(folds, len(codes))
    tested = np.flatnonzero((numbers != UNTESTED).any(axis=0))
    labels = None if groups is None else as_labels(groups, "groups", len(codes))[tested]
    units, stratum_sizes = stratified_units(codes[tested], labels)
    if stratum_sizes.sum() == 1:
        raise InputError("The tested rows are a single row or group. A test needs at least two.")
    return Design(
        folds=[_test_rows(repeat) for repeat in numbers],
        tested=tested,
        units=units,
        stratum_sizes=stratum_sizes,
        checksum=zlib.crc32(np.concatenate([codes, numbers.ravel(), units]).data),
    )


def stratified_units(codes: Ints, groups: Array | None) -> tuple[Ints, Ints]:
    """Each row's unit, numbered so that a stratum's are adjacent, and the strata's sizes."""
    members = np.arange(len(codes)) if groups is None else pd.factorize(groups)[0]
    commonness = _ranks(np.bincount(codes))
    strata = np.full(members.max() + 1, len(commonness))
    np.minimum.at(strata, members, commonness[codes])
    sizes = np.bincount(strata)
    return _ranks(strata)[members], sizes[sizes > 0]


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
    used = np.flatnonzero(np.bincount(repeat[repeat != UNTESTED]))
    return [np.flatnonzero(repeat == fold) for fold in used]


def _ranks(values: Ints) -> Ints:
    ranks = np.empty(len(values), dtype=np.intp)
    ranks[np.argsort(values, kind="stable")] = np.arange(len(values))
    return ranks
