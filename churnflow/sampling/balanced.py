"""Balanced sampling by the cube method of Deville and Tillé."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite
from churnflow.sampling.flight import fly_and_land
from churnflow.sampling.variables import as_table, balancing_variables

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

MIN_SPREAD = 1e-7
"""A variable's spread is magnified by no more than this allows, or rounding would be balanced."""


def cube(X: Any, inclusion_probabilities: ArrayLike, random_state: Seed = 0) -> Ints:
    """The sorted row numbers of a random sample whose estimated totals of X match the true ones.

    Each row is drawn with exactly its inclusion probability. If those add up to a whole number,
    that is the sample's size. Where the balance cannot be exact, the last columns give way first.
    A DataFrame may hold categories, and any X missing values.

    >>> cube([[0], [0], [1], [1]], [0.5, 0.5, 0.5, 0.5]) // 2
    array([0, 1])
    """
    table = as_table(X)
    given = as_finite(inclusion_probabilities, "inclusion_probabilities", len(table))
    if given.min() < 0 or given.max() > 1:
        raise InputError(
            f"inclusion_probabilities run from {given.min()} to {given.max()}, but must be within "
            "0 to 1."
        )
    rng = np.random.default_rng(random_state)
    certain = np.flatnonzero(given == 1)
    rows = rng.permutation(np.flatnonzero((given > 0) & (given < 1)))
    if len(rows) == 0:
        return certain
    probabilities = given[rows].astype(float)
    values = _expanded(balancing_variables(table.take(rows)), probabilities)
    # The walk leaves the total's fractional part on a single unit, so this decides that unit.
    size = int(round(probabilities.sum(), 4) + rng.random())
    fly_and_land(values, probabilities, rng)
    drawn = rows[np.argsort(-probabilities, kind="stable")[:size]]
    return np.sort(np.concatenate([certain, drawn]))


def _expanded(variables: list[Floats], probabilities: Floats) -> Floats:
    """A column of ones, and each variable over the probabilities, standardised.

    With the size fixed, shifting and scaling a column does not change what balances it.
    """
    expansion = probabilities.min() / probabilities
    columns = [np.ones(len(probabilities))]
    for variable in variables:
        column = variable * expansion
        if column.min() < column.max():
            column /= np.abs(column).max()
            columns.append((column - column.mean()) / max(column.std(), MIN_SPREAD))
    return np.ascontiguousarray(np.array(columns).T)
