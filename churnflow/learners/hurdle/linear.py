"""A logit of spending nothing, and a Gamma regression of what the buyers spend."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from churnflow.arrays import Floats, Mask, State
from churnflow.errors import InputError
from churnflow.learners.base import Learner
from churnflow.learners.checks import stored_floats
from churnflow.learners.folds import N_FOLDS
from churnflow.learners.hurdle.gamma import fit_gamma
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.products import class_scores, scores_without

TOLERANCE = 1e-10


def log_odds_of(left: Mask) -> float:
    """Return those of the share who left, which are finite even if nobody did."""
    return float(logit((left.sum() + 0.5) / (len(left) + 1)))


@dataclass(eq=False, repr=False, kw_only=True)
class LinearHurdle(Learner):
    """It predicts two columns: the chance of spending nothing, and the spend of one who buys.

    Numbers are logged, since a mean that is exponential in an amount overshoots wildly. `ridge` and
    `ranks` are as in `MultinomialLogit`.
    """

    ridge: float = 30.0
    ranks: bool = True

    def fit(self, X: Any, y: Floats) -> Self:
        self._fit_linear(self._learn_table(X), np.asarray(y))
        return self

    def predictions(self, X: Any) -> Floats:
        return self._scores(self._margins(self._read_table(X)))

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        return self._scores(self._margins(table, typical))

    def _fit_linear(self, table: Floats, amounts: Floats) -> None:
        bought = amounts > 0
        if not bought.any():
            raise InputError("Every amount is 0. Give some customers who spend.")
        self._encoding = LogitEncoding.learn(self._logged(table), self.levels_, ranks=self.ranks)
        design = self._design(table)
        of_buyers = fit_gamma(design.take(np.flatnonzero(bought)), amounts[bought], self.ridge)
        self._coefficients = np.column_stack([self._fit_risk(design, ~bought), of_buyers])
        # Whole logarithms, so that they are no customer's exact figures.
        logs = np.log(amounts[bought])
        self._log_range = np.array([np.floor(logs.min()), np.ceil(logs.max())])

    def _fit_risk(self, design: Design, left: Mask) -> Floats:
        """Where all but a few customers spend, everyone has the same small risk."""
        if left.sum() < N_FOLDS:
            return np.append(log_odds_of(left), np.zeros(design.n_terms - 1))
        weights, tolerance = np.ones(len(left)), TOLERANCE * len(left)
        labels = left.astype(np.intp)
        return fit_logit(design, labels, weights, 2, ridge=self.ridge, tolerance=tolerance).point

    def _margins(self, table: Floats, typical: Floats | None = None) -> Floats:
        """The log-odds of spending nothing, and the log of the spend, along the first axis."""
        design = self._design(table)
        if typical is None:
            return np.asarray(class_scores(design, self._coefficients)[1:])
        features = np.arange(table.shape[1])
        return scores_without(design, self._design(typical), self._coefficients, features)[1:]

    def _scores(self, margins: Floats) -> Floats:
        log_odds, log_spend = margins
        return np.stack([expit(log_odds), np.exp(log_spend.clip(*self._log_range))], axis=-1)

    def _design(self, table: Floats) -> Design:
        return self._encoding.design(self._logged(table))

    def _logged(self, table: Floats) -> Floats:
        """The inverse hyperbolic sine is a logarithm that also takes 0 and negative numbers."""
        is_number = [levels is None for levels in self.levels_]
        return np.asarray(np.arcsinh(table, out=np.array(table, float), where=is_number))

    def _fitted_state(self) -> State:
        return {
            "encoding": self._encoding.to_state(),
            "coefficients": self._coefficients,
            "log_range": self._log_range,
        }

    def _restore_fitted(self, state: State) -> None:
        self._encoding = LogitEncoding.from_state(state["encoding"], self.levels_)
        shape = self._encoding.layout().n_terms, 2
        self._coefficients = stored_floats(state["coefficients"], shape)
        self._log_range = stored_floats(state["log_range"], (2,))
