"""Checks on parameters and stored arrays that several estimators share."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError, did_you_mean


def check_ridge(ridge: Any) -> None:
    if not (isinstance(ridge, Real) and 0 <= float(ridge) < np.inf):
        raise InputError(f"ridge is {ridge!r}; give a finite number that is zero or more.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} is {value!r}; give a whole number that is {least} or more.")


def column_positions(estimator: Any, columns: Sequence[str | int], option: str) -> list[int]:
    """Where `columns`, each a name or a position, are in the table that `estimator` has seen."""
    names = list(getattr(estimator, "feature_names_in_", []))
    known: dict[str | int, int] = {
        position: position for position in range(estimator.n_features_in_)
    }
    known |= {name: position for position, name in enumerate(names)}
    for column in columns:
        if column not in known:
            by_position = f" It has {len(known)} feature(s) without names: give positions, from 0."
            hint = did_you_mean(str(column), names) if names else by_position
            raise InputError(f"{option} names the column {column!r}, which the table lacks.{hint}")
    return [known[column] for column in columns]


def check_stored(intact: bool, fault: str) -> None:
    if not intact:
        raise InputError(
            f"The stored model is damaged: {fault}. Restore it from a copy, or train it again."
        )


def stored_floats(values: Any, shape: tuple[int, ...], dtype: type = np.float64) -> Floats:
    """A stored array, once it is known to be safe for a kernel that expects `shape`."""
    array: Floats = np.array(values, dtype, order="C")
    if array.size == 0 and 0 in shape:
        return np.empty(shape, dtype)
    check_stored(array.shape == shape, f"an array has shape {array.shape} in place of {shape}")
    check_stored(bool(np.isfinite(array).all()), "an array holds a NaN or an infinity")
    return array


def stored_positions(values: Any, count: int) -> Ints:
    """Stored positions among `count` things."""
    positions = np.array(values, np.intp)
    within = bool(((positions >= 0) & (positions < count)).all())
    check_stored(within, f"a position is outside 0 to {count - 1}")
    return positions
