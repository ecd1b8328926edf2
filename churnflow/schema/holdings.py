"""The columns that say which products a customer already has."""

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.schema.classes import CHURNS
from churnflow.schema.columns import Column
from churnflow.schema.levels import learn_levels, level_key

PLACE = "{class}"


def owned_columns(raw: RawTable, pattern: str, classes: tuple[str, ...]) -> dict[str, str]:
    """Return each class's column. A product without a column is one that nobody has."""
    if PLACE not in pattern:
        raise InputError(f"--owned needs {PLACE} where the product's name stands: has_{PLACE}.")
    found = {label: raw.find(pattern.replace(PLACE, label)) for label in classes}
    if not any(found.values()):
        raw.require([pattern.replace(PLACE, classes[0])])  # This raises the usual error.
    return {label: name for label, name in found.items() if name}


def constant_column(cells: RawColumn) -> Column:
    """A product that nobody had in training stays a feature, as somebody may have it later."""
    return Column(cells.name, "category", learn_levels(cells))


def is_owned(cells: pd.Series) -> Mask:
    """Return the rows that hold a yes, or a number above 0. A blank is a no."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return np.asarray(cells > 0)
    answers = [_answer(str(cells.name), level) for level in cells.cat.categories]
    # A blank has the code -1, which picks the last answer.
    return np.asarray(np.array([*answers, False])[cells.cat.codes])


def without_owned(probabilities: Floats, owned: Mask | None) -> Floats:
    """Give what is owned a probability of exactly 0, and let the rest add up to 1."""
    if owned is None:
        return probabilities
    rest = np.where(owned, 0, np.maximum(probabilities, 1e-12))
    return np.asarray(rest / np.maximum(rest.sum(axis=1, keepdims=True), 1e-12))


def _answer(column: str, level: str) -> bool:
    key = level_key(level)
    if key not in CHURNS and not key.isdigit():
        raise InputError(f"--owned: column {column!r} holds {level!r}, which is not yes or no.")
    return CHURNS.get(key, True)
