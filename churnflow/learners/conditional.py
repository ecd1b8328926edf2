"""McFadden's conditional logit: a choice explained by the attributes of the alternatives."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, softmax

from churnflow.arrays import Floats, Ints, Mask, State
from churnflow.errors import InputError
from churnflow.learners.base import TableClassifier
from churnflow.learners.checks import check_number, stored_floats, stored_positions
from churnflow.learners.convergence import warn_unless
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.lbfgs import minimise
from churnflow.learners.linear.likelihood import EXACT, MIN_RIDGE, Ridge, preconditioner
from churnflow.learners.linear.products import class_scores, project, scores_without

Columns = Sequence[str | int]


class Choices(NamedTuple):
    """The rows of a wide table, taken apart."""

    individual: Design
    attributes: Floats  # (attributes, classes, rows)
    available: Mask  # (classes, rows)

    def log_probabilities(self, beta: Floats, coefficients: Floats) -> Floats:
        of_attributes = np.tensordot(beta, self.attributes, 1)
        scores = class_scores(self.individual, coefficients) + of_attributes
        return np.asarray(log_softmax(np.where(self.available, scores, -np.inf), axis=0))


@dataclass(eq=False, repr=False)
class ConditionalLogit(TableClassifier):
    """A logit whose alternatives have attributes, such as a price each, on one row a choice.

    Every other column describes the individual, and is treated as in `MultinomialLogit`. Each
    alternative must have been chosen at least once.

    >>> prices, bought = [[1, 2], [3, 1], [2, 4], [5, 3]], ["a", "b", "a", "b"]
    >>> ConditionalLogit({"price": [0, 1]}).fit(prices, bought).predict([[9, 7]]).tolist()
    ['b']

    Parameters
    ----------
    attributes : each attribute's name and its columns, one for each class in the order of
        `classes_`, by name or position. A missing cell takes its column's mean.
    available : one 0/1 column for each class; a 0 takes it out of that row's choice set, and a
        missing cell counts as 1.
    ridge : the L2 penalty, as in `MultinomialLogit`; it falls on standardised attributes too.
    constants : give each class but the first a constant. Without, a category's levels still act as
        constants.

    Attributes
    ----------
    beta_ : one coefficient for each attribute, in their order and their own units.
    intercept_, coef_ : the constants and the individual's coefficients, as in `MultinomialLogit`.
    """

    attributes: Mapping[str, Columns] | None = None
    available: Columns | None = None
    ridge: float = 1.0
    _: KW_ONLY
    constants: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        """Fit by ridge-penalised maximum likelihood. `y` is the alternative that each row chose."""
        check_number("ridge", self.ridge)
        table, labels = self._learn(X, y)
        self._locate_columns()
        available = self._availability(table)
        self._check_chosen(available, labels)
        cells = table.T[self._attribute_columns]
        known = available & ~np.isnan(cells)
        self._attribute_means = cells.sum(axis=2, where=known) / np.maximum(known.sum(axis=2), 1)
        self._encoding = LogitEncoding.learn(
            table[:, self._individual_columns()], self._individual_levels(), clip=self.ridge > 0
        )
        basis = np.eye(self._encoding.layout().n_terms)
        if not self.constants:
            # Centring a number adds a constant, so tie the intercept to the value that undoes it.
            basis[0, 0] = 0
            basis[0] = -self._encoding.in_original_units(basis)[0]
        self._set_coefficients(*_fit_choices(self._choices(table), labels, self.ridge, basis))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, which is zero for one that is not available."""
        choices = self._choices(self._read_table(X))
        return np.exp(choices.log_probabilities(self.beta_, self._coefficients)).T

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        own, usual = self._choices(table), self._choices(typical)
        columns = self._individual_columns()
        scores = class_scores(own.individual, self._coefficients)[:, None].repeat(table.shape[1], 1)
        scores[:, columns] = scores_without(
            own.individual, usual.individual, self._coefficients, np.arange(len(columns))
        )
        scores += np.tensordot(self.beta_, own.attributes, 1)[:, None]
        # An attribute's column belongs to one class, and moves only that class's score.
        changes = usual.attributes.mean(axis=2, keepdims=True) - own.attributes
        for beta, columns, change in zip(self.beta_, self._attribute_columns, changes, strict=True):
            scores[np.arange(len(columns)), columns] += beta * change
        # The choice set stays the row's own.
        shares = softmax(np.where(own.available[:, None], scores, -np.inf), axis=0)
        return np.asarray(shares).transpose(1, 2, 0)

    def _set_coefficients(self, beta: Floats, coefficients: Floats) -> None:
        self.beta_, self._coefficients = beta, coefficients
        self.intercept_, self.coef_ = self._encoding.in_original_units(coefficients)

    def _locate_columns(self) -> None:
        """Find the columns of the attributes, as (attributes, classes), and of availability."""
        attributes = [
            self._one_for_each_class(columns, f"Attribute {name!r}")
            for name, columns in (self.attributes or {}).items()
        ]
        self._attribute_columns: Ints = np.array(attributes, int).reshape(-1, len(self.classes_))
        self._available_columns: Ints = np.empty(0, int)
        if self.available is not None:
            flags = self._one_for_each_class(self.available, "available")
            self._available_columns = np.array(flags, int)

    def _one_for_each_class(self, columns: Columns, option: str) -> list[int]:
        if len(columns) != len(self.classes_):
            raise InputError(
                f"{option} has {len(columns)} columns; give one for each class, in this order: "
                f"{self.classes_.tolist()}."
            )
        positions = self._positions(columns, option)
        for column, position in zip(columns, positions, strict=True):
            if self.levels_[position] is not None:
                raise InputError(f"{option} needs numbers, but {column!r} holds categories.")
        return positions

    def _individual_columns(self) -> Ints:
        taken = np.append(self._attribute_columns, self._available_columns)
        return np.setdiff1d(np.arange(self.n_features_in_), taken)

    def _individual_levels(self) -> list[list[str] | None]:
        return [self.levels_[position] for position in self._individual_columns()]

    def _availability(self, table: Floats) -> Mask:
        """Which classes each row could choose, as (classes, rows). A blank counts as available."""
        if len(self._available_columns) == 0:
            return np.ones((len(self.classes_), len(table)), bool)
        flags = np.nan_to_num(table.T[self._available_columns], nan=1)
        others = np.setdiff1d(flags, [0, 1])
        if len(others):
            raise InputError(
                f"An availability column holds {others[0]:g}; only 0 and 1 are allowed."
            )
        if not flags.any(axis=0).all():
            raise InputError(
                f"The row at position {flags.any(axis=0).argmin()} has no available alternative; "
                "mark one with a 1, or leave the row out."
            )
        return np.asarray(flags == 1)

    def _check_chosen(self, available: Mask, labels: Ints) -> None:
        possible = available[labels, np.arange(len(labels))]
        if not possible.all():
            row = possible.argmin()
            raise InputError(
                f"The row at position {row} chose {self.classes_.tolist()[labels[row]]!r}, which "
                "is marked as not available. Correct it, and check that the availability columns "
                f"are in this order: {self.classes_.tolist()}."
            )

    def _choices(self, table: Floats) -> Choices:
        available, cells = self._availability(table), table.T[self._attribute_columns]
        return Choices(
            self._encoding.design(table[:, self._individual_columns()]),
            np.where(np.isnan(cells) | ~available, self._attribute_means[..., None], cells),
            available,
        )

    def _fitted_state(self) -> State:
        return {
            "attribute_columns": self._attribute_columns,
            "available_columns": self._available_columns,
            "attribute_means": self._attribute_means,
            "beta": self.beta_,
            "encoding": self._encoding.to_state(),
            "coefficients": self._coefficients,
        }

    def _restore_fitted(self, state: State) -> None:
        n_classes = len(self.classes_)
        columns = stored_positions(state["attribute_columns"], self.n_features_in_)
        self._attribute_columns = columns.reshape(-1, n_classes)
        self._available_columns = stored_positions(state["available_columns"], self.n_features_in_)
        n_attributes = len(self._attribute_columns)
        self._attribute_means = stored_floats(state["attribute_means"], (n_attributes, n_classes))
        self._encoding = LogitEncoding.from_state(state["encoding"], self._individual_levels())
        self._set_coefficients(
            stored_floats(state["beta"], (n_attributes,)),
            stored_floats(state["coefficients"], (self._encoding.layout().n_terms, n_classes - 1)),
        )


def _fit_choices(
    choices: Choices, labels: Ints, ridge: float, basis: Floats
) -> tuple[Floats, Floats]:
    """The attributes' beta and the individual's coefficients, which are `basis` times free ones."""
    design, n_attributes = choices.individual, len(choices.attributes)
    n_classes, n_rows = choices.available.shape
    chosen = labels, np.arange(n_rows)
    contrasts, scales = _standardised_contrasts(choices)
    choices = choices._replace(attributes=contrasts)
    penalty, strength = Ridge(ridge, n_classes), max(ridge, MIN_RIDGE)

    def parts(point: Floats) -> tuple[Floats, Floats]:
        return point[:n_attributes], point[n_attributes:].reshape(design.n_terms, n_classes - 1)

    def objective(point: Floats) -> tuple[float, Floats]:
        beta, free = parts(point)
        logs = choices.log_probabilities(beta, basis @ free)
        residuals = np.exp(logs)
        residuals[chosen] -= 1
        shrinkage = np.append(strength * beta, penalty.gradient(free))
        slopes = np.append(np.tensordot(contrasts, residuals), basis.T @ project(design, residuals))
        return float(shrinkage @ point / 2 - logs[chosen].sum()), slopes + shrinkage

    # The two kinds of coefficient are preconditioned apart, as if they were unrelated.
    gram = basis.T @ design.gram(np.ones(n_rows)) @ basis
    gram[0, 0] = n_rows  # stays invertible when the intercept is tied
    for_free = preconditioner(gram, np.bincount(labels) / n_rows, penalty)
    curvature = np.tensordot(contrasts, contrasts, ([1, 2], [1, 2])) / n_classes
    for_beta = np.linalg.inv(curvature + (strength + 1e-9 * n_rows) * np.eye(n_attributes))

    def precondition(gradient: Floats) -> Floats:
        beta, free = parts(gradient)
        return np.append(for_beta @ beta, for_free(free))

    start = np.zeros(n_attributes + design.n_terms * (n_classes - 1))
    found = minimise(objective, start, precondition, EXACT * n_rows)
    warn_unless(found.converged)
    beta, free = parts(found.point)
    return beta / scales, basis @ free


def _standardised_contrasts(choices: Choices) -> tuple[Floats, Floats]:
    """Attributes as differences within each choice set, which alone matter, and their scales."""
    # Taking off one alternative's value first makes equal attributes exactly zero.
    first = choices.available.argmax(axis=0)[None, None]
    differences = choices.attributes - np.take_along_axis(choices.attributes, first, axis=1)
    means = differences.mean(axis=1, where=choices.available, keepdims=True)
    contrasts = (differences - means) * choices.available
    scales = np.sqrt(np.square(contrasts).sum(axis=(1, 2)) / choices.available.sum())
    scales[scales == 0] = 1
    return contrasts / scales[:, None, None], scales
