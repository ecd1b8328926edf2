"""The splits that estimators make inside `fit`. Each keeps a group's rows on one side.

A model that is tested on one row of a household after training on its others is optimistic, and
whatever is chosen on such a test overfits. Bins, MDL intervals and the selection within blocks make
no split, and learn from all training rows.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from churnflow.arrays import Array, Ints, Mask
from churnflow.errors import InputError

N_FOLDS = 5


def group_codes(groups: Any, n_rows: int) -> Ints | None:
    """Number the groups from 0, as they first appear. A row without a group is one of its own.

    None if every row is alone, or if all are in one group, which could not be held out.

    >>> group_codes(["b", None, "b", None, "a"], 5)
    array([0, 1, 0, 2, 3])
    """
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise InputError(
            f"groups has shape {np.shape(groups)}; give one label for each of {n_rows} rows."
        )
    codes = pd.factorize(pd.Series(groups))[0]
    # A missing group has the code -1. Give each such row a negative number of its own.
    codes, distinct = pd.factorize(np.where(codes < 0, -1 - np.arange(n_rows), codes))
    return np.asarray(codes) if 1 < len(distinct) < n_rows else None


def fit_in_groups(estimator: Any, X: Any, y: Any, groups: Any) -> Any:
    """Fit `estimator`, and tell it the groups if it takes them."""
    if groups is not None and has_fit_parameter(estimator, "groups"):
        return estimator.fit(X, y, groups=groups)
    return estimator.fit(X, y)


def held_out_rows(
    labels: Ints, classes: Array, groups: Ints | None, random: np.random.Generator
) -> list[Mask]:
    """Each fold's test rows. Every training part has every class."""
    sizes = np.bincount(labels, minlength=len(classes))
    if sizes.min() < 2:
        raise InputError(
            f"Class {classes.tolist()[sizes.argmin()]!r} has only one row, and cross-validation "
            "needs at least two. Merge it with another class, or leave it out."
        )
    if groups is None:
        folds = _stratified_folds(labels, N_FOLDS, random)
    else:
        folds = _inner_folds(labels, groups, random)
    return [folds == fold for fold in np.unique(folds)]


def validation_rows(
    labels: Ints, groups: Ints | None, random: np.random.Generator, parts: int = N_FOLDS
) -> Mask:
    """One of `parts` stratified parts, without the classes that are too small to spare a row."""
    sizes = np.bincount(labels)[labels]
    if groups is None:
        return np.asarray(_random_ranks(labels, random) < sizes // parts)
    folds = _inner_folds(labels, groups, random, parts)
    # With few groups, not every fold has the rarest class.
    return np.asarray((folds == folds[sizes.argmin()]) & (sizes >= parts))


def stratified_sample(labels: Ints, size: int, random: np.random.Generator) -> Ints:
    """A sample of `size` rows in the classes' proportions, but enough of each for every fold."""
    ranks = _random_ranks(labels, random)
    quantiles = np.where(ranks < N_FOLDS, 0, (ranks + 0.5) / np.bincount(labels)[labels])
    return np.sort(np.argsort(quantiles, kind="stable")[:size])


def _inner_folds(
    labels: Ints, groups: Ints | None, random: np.random.Generator, count: int = N_FOLDS
) -> Ints:
    """Each row's fold. A class that would lie in one fold is split by row, so that all learn it."""
    folds = stratified_group_folds(labels, groups, count, random)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if np.ptp(folds[rows]) == 0:
            folds[rows] = random.permutation(len(rows)) % count
    return folds


def stratified_group_folds(
    strata: Ints, groups: Ints | None, n_folds: int, random: np.random.Generator
) -> Ints:
    """Each row's fold. The shuffled groups of each stratum go to the folds in turn.

    A group counts in the rarest stratum of its rows. Without `groups`, each row is its own.
    """
    units = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    # Number the strata from the commonest on, so that a group's maximum is its rarest.
    rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
    unit_strata = np.zeros(units.max() + 1, dtype=int)
    np.maximum.at(unit_strata, units, rarity[strata])
    return _stratified_folds(unit_strata, n_folds, random)[units]


def _stratified_folds(strata: Ints, n_folds: int, random: np.random.Generator) -> Ints:
    # Deal the rows out like cards: stratum after stratum, each of them shuffled.
    order = np.lexsort((random.random(len(strata)), strata))
    folds = np.empty(len(order), dtype=np.int8)
    folds[order] = np.arange(len(order)) % n_folds
    return folds


def _random_ranks(labels: Ints, random: np.random.Generator) -> Ints:
    """Each row's position in a random order of its class."""
    ranks = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        ranks[random.permutation(rows)] = np.arange(len(rows))
    return ranks
