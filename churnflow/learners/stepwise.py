"""Forward stepwise selection by the AIC of a logit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin

from churnflow.arrays import Floats, Ints
from churnflow.learners.base import TableEstimator
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.products import probabilities, project

SHORTLIST = 3
FINAL_SHORTLIST = 10
"""How many candidates are fitted at each step, and how many before the search gives up."""

SMALL_DESIGN = 50_000
"""Up to this many rows times terms, every candidate is fitted at every step."""

TOLERANCE = 1e-4
"""In log-likelihood, which is ample beside the 1 that the AIC charges for a coefficient."""

COLLINEAR = 1e-9
"""A direction with less than this share of the variance left counts as spanned already."""


class ForwardStepwise(TransformerMixin, TableEstimator):
    """Adds the column that lowers a logit's AIC most, until none does. A category enters whole.

    Attributes
    ----------
    selected_ : the positions that `transform` keeps, in the table's order. If no column entered it
        holds the one that came nearest, because a learner needs one.
    """

    def fit(self, X: Any, y: Any) -> Self:
        table, labels = self._learn(X, y)
        design = LogitEncoding.learn(table, self.levels_, clip=False).design(table)
        del table
        self.selected_ = np.sort(select_forward(design, labels, range(self.n_features_in_)))
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns, as they were given."""
        table = self._read_table(X)
        table = X if isinstance(X, pd.DataFrame) else table
        return table.take(self.selected_, axis=1)


def select_forward(
    design: Design, labels: Ints, features: Sequence[int], most: int | None = None
) -> list[int]:
    """From one to `most` of the `features`, as they entered. Every class must have rows."""
    search = _ForwardSearch(design.select(np.array(features)), labels)
    while len(search.model.features) != most and (best := search.best_extension()):
        if best.aic >= search.model.aic:
            return search.model.features or best.features
        search.accept(best)
    return search.model.features or [features[0]]


class _SubsetFit(NamedTuple):
    features: list[int]
    coefficients: Floats  # for every term of the design; zero for those left out
    rank: int
    aic: float


class _ForwardSearch:
    """The model so far, and what it leaves unexplained of each term.

    `unexplained` is the Gram matrix with the model's terms swept out. It gives a candidate's
    degrees of freedom, and with one pass over the residuals an approximate score test of them all.
    """

    def __init__(self, design: Design, labels: Ints) -> None:
        self.design, self.labels, self.n_classes = design, labels, int(labels.max()) + 1
        self.weights = np.ones(len(labels))
        self.gram = design.gram(self.weights)
        self.unexplained = self.gram - np.outer(self.gram[0], self.gram[0]) / self.gram[0, 0]
        owners = design.term_features()
        self.candidates = {int(f): np.flatnonzero(owners == f) for f in np.unique(owners[1:])}
        shares = np.bincount(labels) / len(labels)
        start = np.zeros((design.n_terms, self.n_classes - 1))
        start[0] = np.log(shares[1:] / shares[0])
        self.model = self._fitted([], start, rank=1)

    def best_extension(self) -> _SubsetFit | None:
        """The best model with one more feature, or None if no feature adds a term."""
        small = self.design.n_rows * self.design.n_terms <= SMALL_DESIGN
        best = None
        for tried, model in enumerate(self._extensions(), start=1):
            if best is None or model.aic < best.aic:
                best = model
            if not small and tried >= (SHORTLIST if best.aic < self.model.aic else FINAL_SHORTLIST):
                break
        return best

    def accept(self, model: _SubsetFit) -> None:
        """Make `model` the model so far, and sweep its new feature out of the Gram matrix."""
        terms = self.candidates.pop(model.features[-1])
        explained = self.unexplained[:, terms] @ self._new_directions(terms)
        self.unexplained -= explained @ explained.T
        self.model = model

    def _extensions(self) -> Iterator[_SubsetFit]:
        """The models with one more feature, the most promising first, each fitted on demand."""
        scores = self._whitened_scores()
        aic_changes = []
        for feature, terms in self.candidates.items():
            directions = self._new_directions(terms)
            if rank := directions.shape[1]:
                # Rao's score statistic estimates the fall in deviance without a fit.
                statistic = np.square(directions.T @ scores[terms]).sum()
                aic_changes.append((2 * rank * (self.n_classes - 1) - statistic, feature, rank))
        for _, feature, rank in sorted(aic_changes):
            features = [*self.model.features, feature]
            yield self._fitted(features, self.model.coefficients, self.model.rank + rank)

    def _whitened_scores(self) -> Floats:
        """The log-likelihood's gradient for all terms, in units of the mean class covariance."""
        features = np.array(self.model.features, np.intp)
        own = self.model.coefficients[self.design.terms_of(features)]
        fitted = probabilities(self.design.select(features), own)
        covariance = (np.diag(fitted.sum(axis=1)) - fitted @ fitted.T)[1:, 1:] / len(self.labels)
        # The probabilities become residuals.
        fitted[self.labels, np.arange(len(self.labels))] -= 1
        return project(self.design, fitted) @ _whitener(covariance, COLLINEAR)

    def _new_directions(self, terms: Ints) -> Floats:
        """The combinations of `terms` that the model does not span yet, at unit length."""
        floor = COLLINEAR * self.gram[terms, terms].sum()
        return _whitener(self.unexplained[terms[:, None], terms], floor)

    def _fitted(self, features: list[int], start: Floats, rank: int) -> _SubsetFit:
        """The logit on `features`, which has `rank` independent terms, fitted from `start`."""
        chosen = np.array(features, np.intp)
        terms = self.design.terms_of(chosen)
        fit = fit_logit(
            self.design.select(chosen),
            self.labels,
            self.weights,
            self.n_classes,
            ridge=0,
            gram=self.gram[np.ix_(terms, terms)],
            tolerance=TOLERANCE,
            start=start[terms],
        )
        coefficients = np.zeros_like(start)
        coefficients[terms] = fit.point
        aic = 2 * (fit.loss + rank * (self.n_classes - 1))
        return _SubsetFit(features, coefficients, rank, aic)


def _whitener(covariance: Floats, floor: float) -> Floats:
    """W with W'CW = I, over the directions whose variance is above `floor`."""
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray(directions[:, variances > floor] / np.sqrt(variances[variances > floor]))
