"""Balanced sampling by the cube method of Deville and Tillé."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype, is_numeric_dtype

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_floats, as_probabilities, check_shape
from churnflow.sampling.flight import fly_and_land

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

MAX_LEVELS = 15
"""A category is balanced on its commonest levels only, as the cost is quadratic in variables."""

MIN_SPREAD = 1e-7
"""A variable's spread is magnified by no more than this allows, or rounding would be balanced."""


def cube(X: Any, inclusion_probabilities: ArrayLike, random_state: Seed = 0) -> Ints:
    """The sorted row numbers of a random sample whose estimated totals of X match the true ones.

    This is the cube method of Deville and Tillé (2004).

    >>> cube([[0], [0], [1], [1]], [0.5, 0.5, 0.5, 0.5]) // 2
    array([0, 1])

    Parameters
    ----------
    X : the balancing variables, which may have missing values and, in a DataFrame, categories.
        Where the balance cannot be exact, the last columns give way first.
    inclusion_probabilities : each row's exact chance of being drawn. If they add up to a whole
        number, that is the sample's size.
    random_state : the seed of the draw.
    """
    table = as_table(X)
    given = as_probabilities(inclusion_probabilities, "inclusion_probabilities", len(table))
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
    # Horvitz and Thompson's estimate of a total adds up value / probability, so that is balanced.
    expansion = probabilities.min() / probabilities
    columns = [np.ones(len(probabilities))]
    for variable in variables:
        column = variable * expansion
        if column.min() < column.max():
            column /= np.abs(column).max()
            columns.append((column - column.mean()) / max(column.std(), MIN_SPREAD))
    return np.ascontiguousarray(np.array(columns).T)


def as_table(X: Any) -> pd.DataFrame:
    """X as a DataFrame. Anything else must be a matrix of numbers."""
    if isinstance(X, pd.DataFrame):
        return X
    matrix = as_floats(X, "X, unless it is a DataFrame,")
    check_shape(matrix, "X", None, None)
    return pd.DataFrame(matrix, copy=False)


def balancing_variables(table: pd.DataFrame) -> list[Floats]:
    """Numbers as they are and levels as indicators, then an indicator for each pattern of gaps."""
    variables: list[Floats] = []
    gaps: dict[bytes, Floats] = {}
    for name, cells in table.items():
        column = _typed(cells) if cells.dtype == object else cells
        if column.dtype.kind in "mM":
            raise InputError(f"Column {name!r} holds dates or durations: make them numbers.")
        if not is_numeric_dtype(column):
            variables += _level_indicators(column)
            continue
        numbers = column.to_numpy(float, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"Column {name!r} holds an infinity. Make it a number, or missing.")
        missing = np.isnan(numbers)
        if missing.all():
            continue
        if missing.any():
            # Columns that are missing in the same rows share one indicator.
            gaps[missing.tobytes()] = missing.astype(float)
            numbers = np.where(missing, numbers[~missing].mean(), numbers)
        variables.append(numbers)
    return variables + list(gaps.values())


def _typed(objects: pd.Series) -> pd.Series:
    """A column of objects as numbers if that is what they are, whatever marks their gaps."""
    return pd.to_numeric(objects) if infer_dtype(objects) == "decimal" else objects.convert_dtypes()


def _level_indicators(column: pd.Series) -> list[Floats]:
    """An indicator for each level, missing included, but the rarest, which the others imply."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    return [(codes == level).astype(float) for level in commonest_first[:-1][:MAX_LEVELS]]
