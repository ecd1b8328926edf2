"""A hazard whose logarithm is linear in the features, as in Cox's model."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from churnflow.arrays import Floats, Ints, State
from churnflow.learners.checks import stored_floats
from churnflow.learners.convergence import warn_unless
from churnflow.learners.hazards.base import HazardLearner
from churnflow.learners.hazards.life_table import LifeTable
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.lbfgs import Preconditioner, minimise
from churnflow.learners.linear.products import class_scores, project, scores_without

PROPORTIONAL = 1e6
"""A `stage_ridge` that leaves all stages the same coefficients, so hazards are proportional."""

SMALL_GAP = 0.05
"""Up to this distance between stages the penalty is a ridge's, and beyond it grows linearly."""

TOLERANCE = 1e-4
"""In log-likelihood."""


@dataclass(eq=False, repr=False, kw_only=True)
class LinearHazard(HazardLearner):
    """`ridge` and `ranks` are as in `MultinomialLogit`.

    Each stage has its own coefficients, and `stage_ridge` penalises their distance from their mean.
    """

    ridge: float = 1.0
    stage_ridge: float = PROPORTIONAL
    ranks: bool = False

    def _fit_risks(self, table: Floats, lives: LifeTable, groups: Ints | None) -> None:
        self._encoding = LogitEncoding.learn(table, self.levels_, ranks=self.ranks)
        design, in_stage = self._encoding.design(table), self._in_stage
        by_band, by_stage = lives.events.sum(axis=0), (lives.events @ in_stage).T
        stages = len(by_stage)

        def objective(coefficients: Floats) -> tuple[float, Floats]:
            """Cox's partial likelihood, in which the baseline has dropped out."""
            log_risks = class_scores(design, coefficients)[1:]
            log_risks -= log_risks.max(axis=1, keepdims=True)
            at_risk = lives.exposure * np.exp(log_risks).T[:, self.stages_]
            totals = at_risk.sum(axis=0).clip(min=1e-300)
            excess = (at_risk @ (in_stage * (by_band / totals)[:, None])).T - by_stage
            price, shrinkage = self._penalty(coefficients)
            loss = by_band @ np.log(totals) - np.vdot(by_stage, log_risks)
            # `project` passes over the first row, which in a logit is the reference class's.
            gradient = project(design, np.vstack([excess[:1], excess])) + shrinkage
            return float(loss + price), gradient

        expected = lives.exposure @ lives.baseline()
        mean = np.full((stages, stages), 1 / stages)
        curvature = self.ridge * mean / stages + self.stage_ridge * (np.eye(stages) - mean)
        guide = _preconditioner(design.gram(expected), by_stage.sum(axis=1), curvature)
        found = minimise(objective, np.zeros((design.n_terms, stages)), guide, TOLERANCE)
        warn_unless(found.converged)
        self._coefficients = found.point

    def _penalty(self, coefficients: Floats) -> tuple[float, Floats]:
        """The penalty and its gradient."""
        means = coefficients.mean(axis=1, keepdims=True)
        apart = coefficients - means
        # Most terms act alike in all stages, but a few, such as a yearly plan, not at all. So the
        # penalty is Huber's, which lets those few go.
        roots = np.sqrt(1 + np.square(apart / SMALL_GAP).sum(axis=1, keepdims=True))
        price = (
            self.ridge * np.square(means).sum() / 2
            + self.stage_ridge * SMALL_GAP**2 * (roots - 1).sum()
        )
        return price, self.ridge * means / coefficients.shape[1] + self.stage_ridge * apart / roots

    def _log_risks(self, table: Floats, typical: Floats | None = None) -> Floats:
        design, features = self._encoding.design(table), np.arange(table.shape[1])
        if typical is None:
            return class_scores(design, self._coefficients)[1:]
        usual = self._encoding.design(typical)
        return scores_without(design, usual, self._coefficients, features)[1:]

    def _fitted_state(self) -> State:
        own = {"encoding": self._encoding.to_state(), "coefficients": self._coefficients}
        return super()._fitted_state() | own

    def _restore_fitted(self, state: State) -> None:
        super()._restore_fitted(state)
        self._encoding = LogitEncoding.from_state(state["encoding"], self.levels_)
        shape = self._encoding.layout().n_terms, self.stages_.max() + 1
        self._coefficients = stored_floats(state["coefficients"], shape)


def _preconditioner(gram: Floats, events: Floats, penalty: Floats) -> Preconditioner:
    """The inverse Hessian, were the terms spread alike in every stage and all risks equal.

    Along each axis of the terms' covariance it is then a small matrix over the stages.
    """
    means = gram[0] / gram[0, 0]
    variances, axes = eigh(gram / gram[0, 0] - np.outer(means, means))
    inverses = np.linalg.inv(variances.clip(min=0)[:, None, None] * np.diag(events) + penalty)
    return lambda gradient: axes @ np.einsum("ast,at->as", inverses, axes.T @ gradient)
