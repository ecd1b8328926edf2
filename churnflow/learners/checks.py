"""Checks on parameters and stored arrays that several estimators share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from churnflow.arrays import Floats
from churnflow.errors import InputError


def check_ridge(ridge: Any) -> None:
    if not (isinstance(ridge, Real) and 0 <= float(ridge) < np.inf):
        raise InputError(f"ridge is {ridge!r}; give a finite number that is zero or more.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} is {value!r}; give a whole number that is {least} or more.")


def stored_floats(values: Any, shape: tuple[int, ...], dtype: type = np.float64) -> Floats:
    """A stored array, once it is known to be safe for a kernel that expects `shape`."""
    array: Floats = np.array(values, dtype, order="C")
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(
            f"The stored model is damaged: it needs finite numbers of shape {shape}, and has an "
            f"array of shape {array.shape}. Restore it from a copy, or train it again."
        )
    return array
