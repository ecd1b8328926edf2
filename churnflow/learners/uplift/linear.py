"""Meta-learners on logistic and ridge regression."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from churnflow.arrays import Floats, Ints, State
from churnflow.learners.checks import stored_floats
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.products import class_scores, project, scores_without
from churnflow.learners.uplift.meta import MetaLearner, Method

TOLERANCE = 1e-10

PENALTIES = np.logspace(-3, 2, 21)
"""For each row. The second stage takes the best by generalised cross-validation."""


@dataclass(eq=False, repr=False, kw_only=True)
class LinearUplift(MetaLearner[Floats]):
    """`ridge` and `ranks` are as in `MultinomialLogit`. Its S-learner would be "risk"."""

    method: Method = "DR"
    ridge: float = 30.0
    ranks: bool = True

    def _prepare(self, table: Floats) -> None:
        self._encoding = LogitEncoding.learn(table, self.levels_, ranks=self.ranks)

    def _classifier(self, table: Floats, outcome: Ints) -> Floats:
        design, rows = self._encoding.design(table), len(table)
        tolerance = TOLERANCE * rows
        return fit_logit(
            design, outcome, np.ones(rows), 2, ridge=self.ridge, tolerance=tolerance
        ).point

    def _regressor(self, table: Floats, target: Floats) -> Floats:
        design, rows, centred = self._encoding.design(table), len(table), target - target.mean()
        gram = design.gram(np.ones(rows))
        means = gram[0, 1:] / rows
        spreads, axes = eigh(gram[1:, 1:] - rows * np.outer(means, means))
        products = axes.T @ project(design, np.array([centred, centred]))[1:, 0]
        slopes = products / (spreads + rows * PENALTIES[:, None])
        misses = centred @ centred - (slopes * (2 * products - spreads * slopes)).sum(axis=1)
        freedom = (spreads / (spreads + rows * PENALTIES[:, None])).sum(axis=1)
        best = axes @ slopes[np.argmin(misses / np.square(rows - freedom))]
        return np.append(target.mean() - means @ best, best)[:, None]

    def _margin(self, part: Floats, table: Floats, typical: Floats | None = None) -> Floats:
        design, features = self._encoding.design(table), np.arange(table.shape[1])
        if typical is None:
            return np.asarray(class_scores(design, part)[1])
        return np.asarray(scores_without(design, self._encoding.design(typical), part, features)[1])

    def _stored(self, part: Floats) -> Floats:
        return part

    def _restored(self, stored: Floats) -> Floats:
        return stored_floats(stored, (self._encoding.layout().n_terms, 1))

    def _fitted_state(self) -> State:
        return super()._fitted_state() | {"encoding": self._encoding.to_state()}

    def _restore_fitted(self, state: State) -> None:
        self._encoding = LogitEncoding.from_state(state["encoding"], self.levels_)
        super()._restore_fitted(state)
