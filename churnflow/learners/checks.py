"""Checks on parameters and stored arrays that several estimators share."""

import zlib
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite


def check_number(name: str, value: Any, most: float = np.inf) -> None:
    """Stop unless the parameter is a finite number from 0 to `most`."""
    if not (isinstance(value, Real) and 0 <= float(value) <= most and float(value) < np.inf):
        allowed = "that is zero or more" if most == np.inf else f"from 0 to {most}"
        raise InputError(f"{name} is {value!r}; give a finite number {allowed}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Stop unless the parameter is a whole number of at least `least`."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} is {value!r}; give a whole number that is {least} or more.")


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One weight a row, which is 1 if `sample_weight` is None."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_finite(sample_weight, "sample_weight", n_rows).astype(float)
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must have no negative weight, and not be all zero.")
    return weights


def training_labels(y: Any, n_rows: int, checksum: int | None) -> Ints:
    """The class numbers of `y`, if their CRC-32 shows them to be those that `fit` was given."""
    labels = np.unique(column_or_1d(y), return_inverse=True)[1]
    if n_rows != len(labels) or zlib.crc32(labels.tobytes()) != checksum:
        raise InputError(
            "Out-of-bag rows are known only for the X and y given to fit, in the same order, "
            "and not for a stored model. Give those, or fit again."
        )
    return labels


def check_stored(intact: object, fault: str) -> None:
    """Stop unless a stored model is `intact`. `fault` says what is wrong with it otherwise."""
    if not intact:
        raise InputError(
            f"The stored model is damaged: {fault}. Restore it from a copy, or train it again."
        )


def stored_floats(values: Any, shape: tuple[int, ...], dtype: type = np.float64) -> Floats:
    """A stored array, once it is known to be safe for a kernel that expects `shape`."""
    array: Floats = np.array(values, dtype, order="C")
    # An empty list in JSON has lost its other dimensions.
    if array.size == 0 and 0 in shape:
        return np.empty(shape, dtype)
    check_stored(array.shape == shape, f"an array has shape {array.shape} in place of {shape}")
    check_stored(np.isfinite(array).all(), "an array holds a NaN or an infinity")
    return array


def stored_positions(values: Any, count: int) -> Ints:
    """Stored positions, once they are known to lie among `count` things."""
    positions = np.array(values, np.intp)
    check_stored(is_within(positions, 0, count), f"a position is outside 0 to {count - 1}")
    return positions


def is_within(values: Ints, low: int, stop: int) -> bool:
    """Whether all values are in `range(low, stop)`."""
    return not values.size or bool(low <= values.min() and values.max() < stop)
