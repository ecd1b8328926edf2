"""The multinomial logit, which for two classes is logistic regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from churnflow.arrays import Floats, State
from churnflow.learners.base import TableClassifier
from churnflow.learners.checks import as_weights, check_number, stored_floats
from churnflow.learners.convergence import warn_unless
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import EXACT, fit_logit
from churnflow.learners.linear.products import scores_without


@dataclass(eq=False, repr=False)
class MultinomialLogit(TableClassifier):
    """Logistic regression for two classes or more, on numbers, categories and missing values.

    Numbers are standardised; a missing one takes the mean and raises a flag. Each level of a
    category has a coefficient, and the rare ones share one. Many thousands of terms are slow, as
    the fit uses the products of all pairs. One that does not converge gives a `ConvergenceWarning`.

    >>> model = MultinomialLogit(ridge=0).fit([[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1])
    >>> model.predict_proba([[1]]).round(2)
    array([[0.25, 0.75]])

    Parameters
    ----------
    ridge : the L2 penalty on standardised numbers, flags and levels, against the summed
        log-likelihood: scikit-learn's 1 / C. Zero is plain maximum likelihood. Any other value also
        clips the far outliers of each column.
    ranks : add each numeric column's rank as a second term, which lets its effect bend.

    Attributes
    ----------
    intercept_ : one for each class but the first, which is the reference.
    coef_ : (classes but the first, terms), in the columns' own units. A table of complete numbers
        has one term a column.
    term_features_ : the position of the column that each term comes from.
    """

    ridge: float = 1.0
    _: KW_ONLY
    ranks: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table. A weight counts as so many copies of its row."""
        check_number("ridge", self.ridge)
        table, labels = self._learn(X, y)
        weights = None if sample_weight is None else as_weights(sample_weight, len(table))
        if weights is not None and not weights.all():
            table, labels, weights = table[weights > 0], labels[weights > 0], weights[weights > 0]
        self._encoding = LogitEncoding.learn(
            table, self.levels_, weights, clip=self.ridge > 0, ranks=self.ranks
        )
        design = self._encoding.design(table)
        del table  # The design replaces it, and the fit needs the memory.
        weights = np.ones(len(labels)) if weights is None else weights
        n_classes, tolerance = len(self.classes_), EXACT * weights.sum()
        fitted = fit_logit(
            design, labels, weights, n_classes, ridge=self.ridge, tolerance=tolerance
        )
        warn_unless(fitted.converged)
        self._set_coefficients(fitted.point)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        columns = self._read_columns(X)
        scores = self._encoding.scores(columns, self._coefficients)
        return np.asarray(softmax(scores, axis=0)).T

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        design, usual = map(self._encoding.design, (table, typical))
        scores = scores_without(design, usual, self._coefficients, np.arange(table.shape[1]))
        return np.asarray(softmax(scores, axis=0)).transpose(1, 2, 0)

    def _set_coefficients(self, coefficients: Floats) -> None:
        self._coefficients = coefficients
        self.intercept_, self.coef_ = self._encoding.in_original_units(coefficients)
        self.term_features_ = self._encoding.layout().term_features()[1:]

    def _fitted_state(self) -> State:
        return {"encoding": self._encoding.to_state(), "coefficients": self._coefficients}

    def _restore_fitted(self, state: State) -> None:
        self._encoding = LogitEncoding.from_state(state["encoding"], self.levels_)
        shape = self._encoding.layout().n_terms, len(self.classes_) - 1
        self._set_coefficients(stored_floats(state["coefficients"], shape))
