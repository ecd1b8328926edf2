"""Checks that turn input into arrays, for metrics, tests, samplers and learners."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.errors import InputError, did_you_mean


def as_floats(values: ArrayLike, name: str) -> Floats:
    """`values` as floats of any shape. NaN and infinity pass."""
    try:
        array = np.asarray(values)
        return array if array.dtype == np.float32 else array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers, in rows of one length: {error}") from None


def as_finite(values: ArrayLike, name: str, *shape: int | None) -> Floats:
    """`values` as finite floats of the given shape, in which None is any length but zero."""
    array = as_floats(values, name)
    check_shape(array, name, *shape)
    finite = np.isfinite(array)
    if not shape and not finite:
        raise InputError(f"{name} is {values!r}, but must be a finite number.")
    if not finite.all():
        raise InputError(
            f"{name} is NaN or infinite in {(~finite).sum()} of {finite.size} places. "
            "Only finite numbers are allowed: fill those in, or leave their rows out."
        )
    return array


def as_probabilities(values: ArrayLike, name: str, rows: int | None = None) -> Floats:
    """`values` as one number from 0 to 1 a row."""
    array = as_finite(values, name, rows)
    low, high = array.min(), array.max()
    if low < 0 or high > 1:
        raise InputError(f"{name} run from {low} to {high}, but must be within 0 to 1.")
    return array


def as_labels(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """One label a row, of any type, with none missing."""
    labels = np.asarray(values)
    if labels.dtype.kind == "U":  # NumPy would spell a NaN among strings as the label "nan".
        labels = np.asarray(values, dtype=object)
    check_shape(labels, name, rows)
    unusable = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    if unusable.any():
        raise InputError(
            f"{name} is missing or infinite in {unusable.sum()} of {len(labels)} rows. "
            "Every row needs a value: leave those rows out."
        )
    return labels


def as_codes(values: ArrayLike, name: str, classes: int, rows: int | None = None) -> Ints:
    """One class number a row, from 0 to `classes` - 1."""
    numbers = as_finite(values, name, rows)
    wrong = (numbers < 0) | (numbers >= classes) | (numbers != np.floor(numbers))
    if wrong.any():
        raise InputError(
            f"{name} holds {numbers[wrong][0]:g}, but {classes} classes are numbered from 0 to "
            f"{classes - 1}. Give each row the position of its class."
        )
    return numbers.astype(np.intp)


def is_binary(labels: Array) -> bool:
    """Whether the labels name their own churner: 1 against 0 or -1, or True against False."""
    if labels.dtype == bool:
        return True
    others = labels[labels != 1]
    return bool((others == 0).all() or (others == -1).all())


def as_outcomes(y: ArrayLike, name: str = "y") -> Mask:
    """Whether each row churned. It may be that all did, or none."""
    labels = as_labels(y, name)
    if not is_binary(labels):
        raise InputError(
            f"{name} holds {pd.unique(labels)[:5].tolist()}, but must be 0/1, -1/1 or boolean. "
            f"Pass `{name} == the positive label`."
        )
    return np.asarray(labels == 1)


def as_churners(y: ArrayLike) -> Mask:
    """Whether each row churned, among rows that must hold both churners and stayers."""
    churned = as_outcomes(y)
    check_several_classes(churned)
    return churned


def as_share(value: float, name: str, *, zero: bool = False, one: bool = False) -> float:
    """A number between 0 and 1. `zero` and `one` allow the ends."""
    share = float(as_finite(value, name))
    if not (0 < share < 1 or (zero and share == 0) or (one and share == 1)):
        raise InputError(
            f"{name} is {share:g}, but must be {'at least' if zero else 'above'} 0 and "
            f"{'at most' if one else 'below'} 1. Write 10% as 0.1."
        )
    return share


def check_several_classes(labels: Array) -> None:
    if (labels == labels[0]).all():
        raise InputError(
            f"y has only one class in its {len(labels)} rows. Give rows of at least two classes."
        )


def check_shape(array: Array, name: str, *shape: int | None) -> None:
    """Stop unless `array` has this shape, in which None is any length but zero."""
    if array.size == 0:
        raise InputError(f"{name} is empty. Give at least one row.")
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        lengths = " x ".join("any length" if length is None else str(length) for length in shape)
        needed = f"a {len(shape)}-dimensional array of {lengths}" if shape else "a single number"
        raise InputError(f"{name} has shape {array.shape}, but must be {needed}.")


def column_positions(
    columns: Sequence[str | int], names: Sequence[str], count: int, option: str
) -> list[int]:
    """Where `columns`, each a name or a position, are among `count` columns with these `names`."""
    if isinstance(columns, str):
        raise InputError(f"{option} must be a list. Write [{columns!r}].")
    known: dict[str | int, int] = {position: position for position in range(count)}
    known |= {name: names.index(name) for name in names}
    for column in columns:
        if column not in known:
            by_position = f" It has {count} feature(s), at positions from 0 to {count - 1}."
            hint = did_you_mean(str(column), names) or by_position
            raise InputError(f"{option} names the column {column!r}, which the table lacks.{hint}")
    return [known[column] for column in columns]
