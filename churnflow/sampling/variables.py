"""A table's columns as the numbers that a sample is balanced on."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.metrics.checks import as_floats, check_shape

MAX_LEVELS = 15
"""A category is balanced on its commonest levels only, as the cost is quadratic in variables."""


def as_table(X: Any) -> pd.DataFrame:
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
            gaps[missing.tobytes()] = missing.astype(float)
            numbers = np.where(missing, numbers[~missing].mean(), numbers)
        variables.append(numbers)
    return variables + list(gaps.values())


def _typed(objects: pd.Series) -> pd.Series:
    """Numbers held as objects are numbers, whatever marks their gaps."""
    return pd.to_numeric(objects) if infer_dtype(objects) == "decimal" else objects.convert_dtypes()


def _level_indicators(column: pd.Series) -> list[Floats]:
    """Missing is a level too. The rarest needs no indicator, since it is what the others leave."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    return [(codes == level).astype(float) for level in commonest_first[:-1][:MAX_LEVELS]]
