"""The one way in for every estimator: a table becomes a checked matrix of floats.

A number stays itself. A category becomes the position of its level among those that the training
rows had, or UNSEEN. A missing cell of either kind is NaN. Only a DataFrame has categories: its
columns of category, string or object type, unless the objects are all numbers. Infinities and dates
are refused.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from churnflow.arrays import Array, Floats, Ints, State
from churnflow.errors import InputError
from churnflow.learners.distinct import Distinct
from churnflow.learners.levels import level_codes, levels_of
from churnflow.metrics.checks import check_several_classes, column_positions

Derived = TypeVar("Derived")

NUMERIC_CELLS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
"""What pandas calls the columns of objects that hold only numbers."""


class SharedTable:
    """A DataFrame that several estimators read, one after the other.

    They get one matrix or one set of columns, in which a column is coded again only if its levels
    are new.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._matrix = np.empty(0)
        self._codings: dict[int, tuple[list[str] | None, bool]] = {}
        self._derived: dict[Hashable, Any] = {}

    @cached_property
    def cells(self) -> list[pd.Series]:
        """The frame's columns, which pandas is slow to hand out."""
        return [cells for _, cells in self.frame.items()]

    def once(self, key: Hashable, derive: Callable[[], Derived]) -> Derived:
        """The result of `derive`, which is called only for the first estimator with this `key`."""
        if key not in self._derived:
            self._derived[key] = derive()
        return cast(Derived, self._derived[key])

    def matrix(self, column_levels: Sequence[list[str] | None], *, literal: bool) -> Floats:
        """The table coded by these levels. The next call may overwrite it."""
        is_new = not self._codings
        if is_new:
            self._matrix = np.empty(self.frame.shape, order="F")
        for position, levels in enumerate(column_levels):
            if self._codings.get(position) != (levels, literal):
                self._codings[position] = levels, literal
                self._matrix[:, position] = _coded(self.cells[position], levels, literal)
        if is_new:
            check_array(self._matrix, ensure_all_finite="allow-nan", input_name="X")
        return self._matrix

    def columns(
        self, column_levels: Sequence[list[str] | None], *, literal: bool
    ) -> list[Distinct]:
        """The columns of `matrix`, each as its distinct values."""

        def distinct(position: int) -> Distinct:
            column = Distinct.of(_coded(self.cells[position], column_levels[position], literal))
            assert_all_finite(column.values, allow_nan=True, input_name="X")
            return column

        return [
            self.once((position, repr(levels), literal), partial(distinct, position))
            for position, levels in enumerate(column_levels)
        ]


class TableEstimator(BaseEstimator):
    """An estimator that takes numbers, categories and missing values as they come."""

    levels_: list[list[str] | None]
    """For each column its sorted levels, or None if it holds numbers."""

    _literal_levels = False
    """True of models in formats 1 and 2, which go on matching levels by `str` alone."""

    def _learn(self, X: Any, y: Any) -> tuple[Floats, Ints]:
        """The training table as a matrix, and each row's position in `classes_`."""
        table = self._learn_table(X)
        return table, self._learn_classes(y, table)

    def _learn_table(self, X: Any) -> Floats:
        """Remember the training table's columns, and return it as a matrix."""
        matrix = self._validated(X, reset=True)
        self._literal_levels = False
        if matrix is not None:
            self.levels_ = [None] * matrix.shape[1]
            return matrix
        table = SharedTable(X)
        self.levels_ = list(map(_levels_of, table.cells))
        return self._encoded(table)

    def _read_table(self, X: Any) -> Floats:
        """Return a later table as a matrix, coded as the training table was."""
        check_is_fitted(self)
        table = X if isinstance(X, SharedTable) else SharedTable(X)
        matrix = self._validated(table.frame, reset=False)
        return self._encoded(table) if matrix is None else matrix

    def _read_columns(self, X: Any) -> list[Distinct]:
        """Return the columns of `_read_table`, for a learner that codes each on its own."""
        check_is_fitted(self)
        table = X if isinstance(X, SharedTable) else SharedTable(X)
        if not isinstance(table.frame, pd.DataFrame) or table.frame.empty:
            return list(map(Distinct.of, columns_of(self._read_table(table))))
        self._validated(table.frame, reset=False)
        return table.columns(self.levels_, literal=self._literal_levels)

    def _learn_classes(self, y: Any, table: Any) -> Ints:
        """Set `classes_`, and return each row's position in it."""
        y = column_or_1d(y, warn=True)
        check_array(y, ensure_2d=False, dtype=None, estimator=self, input_name="y")
        check_consistent_length(table, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        check_several_classes(codes)
        return codes

    def _positions(self, columns: Sequence[str | int], option: str) -> list[int]:
        names = list(getattr(self, "feature_names_in_", []))
        return column_positions(columns, names, self.n_features_in_, option)

    def _validated(self, X: Any, *, reset: bool) -> Floats | None:
        """Check names and shape. Return the matrix, or None for a DataFrame, which needs coding."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return None
        if not reset and any(levels is not None for levels in self.levels_):
            raise InputError("The estimator was fitted with categories: give it a DataFrame.")
        matrix: Floats = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan"
        )
        return matrix

    def _encoded(self, table: SharedTable) -> Floats:
        return table.matrix(self.levels_, literal=self._literal_levels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _table_state(self) -> State:
        names = getattr(self, "feature_names_in_", None)
        return {
            "names": None if names is None else names.tolist(),
            "levels": self.levels_,
            "literal_levels": self._literal_levels,
        }

    def _restore_table(self, state: State) -> None:
        self.levels_ = state["levels"]
        self._literal_levels = state["literal_levels"]
        self.n_features_in_ = len(self.levels_)
        if state["names"] is not None:
            self.feature_names_in_ = np.array(state["names"], dtype=object)


class Learner(TableEstimator):
    """An estimator that a model can store and explain."""

    def predictions(self, X: Any) -> Floats:
        """One entry or row for each row of `X`. The task's `Output` knows what they mean."""
        raise NotImplementedError

    def to_state(self) -> State:
        """What predicting needs, in the stored model's format."""
        return self._table_state() | self._fitted_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        """An estimator that predicts as the one that gave `state` did."""
        estimator = cls()
        estimator._restore(state)
        return estimator

    def _restore(self, state: State) -> None:
        self._restore_table(state)
        self._restore_fitted(state)

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        """The `predictions` once for each feature, with it averaged out. See `predictions_of`."""
        raise NotImplementedError(f"{type(self).__name__} cannot be explained.")

    def _fitted_state(self) -> State:
        """What this kind of learner stores, as JSON values and arrays."""
        raise NotImplementedError(f"{type(self).__name__} cannot be stored.")

    def _restore_fitted(self, state: State) -> None:
        """Take that state back, checking it, since kernels trust the arrays they are given."""
        raise NotImplementedError(f"{type(self).__name__} cannot be stored.")


class TableClassifier(ClassifierMixin, Learner):
    """A classifier over such tables. A subclass gives `fit` and `predict_proba`."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])

    def predictions(self, X: Any) -> Floats:
        return np.asarray(self.predict_proba(X))

    def to_state(self) -> State:
        return super().to_state() | {"classes": self.classes_.tolist()}

    def _restore(self, state: State) -> None:
        self.classes_ = np.array(state["classes"])
        super()._restore(state)


def predictions_of(learner: Learner, X: Any, typical: Any = None) -> Floats:
    """The learner's predictions for X or, given `typical` rows, those without each column.

    All of X then comes once for each column, with that column averaged out: it takes each of its
    typical values, and the model's log-odds, votes or effects are averaged over them. Learners work
    out only the terms or trees that this changes.
    """
    if typical is None:
        return learner.predictions(X)
    tables = learner._without_each(learner._read_table(X), learner._read_table(typical))
    return tables.reshape(-1, *tables.shape[2:])


def columns_of(table: Floats) -> Iterator[Floats]:
    """Each column as contiguous float64. Taking several at once reads a row-major table once."""
    for first in range(0, table.shape[1], 8):
        yield from np.ascontiguousarray(table[:, first : first + 8].T, np.float64)


def _levels_of(column: pd.Series) -> list[str] | None:
    """The levels of a training column, or None if it holds numbers."""
    has_number_objects = column.dtype == object and infer_dtype(column) in NUMERIC_CELLS
    if is_numeric_dtype(column) or has_number_objects:
        return None
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates or durations: make them numbers.")
    return levels_of(column)


def _coded(column: pd.Series, levels: list[str] | None, literal: bool) -> Floats:
    """The column as floats: its numbers, or the positions of its cells among `levels`."""
    if levels is not None:
        return level_codes(column, levels, literal=literal)
    try:
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    except ValueError as error:
        raise InputError(
            f"Column {column.name!r} held numbers in training, and now holds text ({error}). "
            "Make it numbers, or missing."
        ) from error
