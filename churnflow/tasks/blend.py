"""Blending and calibrating are one step: a logit on the members' log-probabilities.

With one member this is Platt scaling. It is strictly monotone for two classes, and its offsets
undo whatever sampling or class weights did to the member's probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.scoring import Scoring

FLOOR = 1e-3
"""Added to each probability before its logarithm, since a forest may say exactly 0."""

SHRINKAGE = 4.0
"""An L2 penalty on the weights. It spreads them over near-equal members when rows are few."""

LEAST_WEIGHT = 0.02
"""A member that earns less is left out, and no member that stays has less."""


class Blender(Protocol):
    """Makes one set of scores from the members'. It is stored as its two arrays."""

    @property
    def weights(self) -> Floats: ...

    @property
    def offsets(self) -> Floats: ...

    def apply(self, scores: Sequence[Floats]) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Blend:
    scoring: Scoring
    weights: Floats
    """One a member. They are positive."""
    offsets: Floats
    """One a class."""

    @classmethod
    def fit(
        cls, scoring: Scoring, scores: Sequence[Floats], y: Ints, least: float = LEAST_WEIGHT
    ) -> Self:
        """Maximise the likelihood of `y`, given each member's out-of-fold `scores`."""
        # Rows come last, where sums over the classes are fast.
        evidence = np.array([_evidence(scoring, each).T for each in scores])
        members, classes, rows = evidence.shape
        observed = np.eye(classes)[:, y].copy()
        shrinkage = SHRINKAGE if members > 1 else 0.0

        def loss(parameters: Floats) -> tuple[float, Floats]:
            weights, offsets = parameters[:members], parameters[members:]
            predicted = log_softmax(np.tensordot(weights, evidence, 1) + offsets[:, None], axis=0)
            excess = np.exp(predicted) - observed
            slopes = np.r_[np.tensordot(evidence, excess) + 2 * shrinkage * weights, excess.sum(1)]
            value = shrinkage * weights @ weights - np.vdot(predicted, observed)
            return float(value / rows), slopes / rows

        start = np.r_[np.full(members, 1 / members), np.zeros(classes)]
        bounds = [(least, None)] * members + [(None, None)] * classes
        found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-8).x
        return cls(scoring, found[:members], found[members:])

    def apply(self, scores: Sequence[Floats]) -> Floats:
        evidence = (_evidence(self.scoring, member) for member in scores)
        utilities = sum(map(np.multiply, self.weights, evidence)) + self.offsets
        return self.scoring.to_scores(softmax(utilities, axis=1))

    def shifted(self, trained_rate: float, real_rate: float) -> Self:
        """The same blend for a population with another churn rate."""
        shift = logit(real_rate) - logit(trained_rate)
        return replace(self, offsets=self.offsets + np.array([0, shift]))


def fit_useful_members(scoring: Scoring, scores: Sequence[Floats], y: Ints) -> tuple[Ints, Blend]:
    """The positions of the members that earn a place (one at least), and their blend."""
    useful = np.array([0])
    if len(scores) > 1:
        weights = Blend.fit(scoring, scores, y, least=0).weights
        useful = np.flatnonzero(weights >= min(LEAST_WEIGHT, weights.max()))
    return useful, Blend.fit(scoring, [scores[member] for member in useful], y)


def _evidence(scoring: Scoring, scores: Floats) -> Floats:
    """(rows, classes)."""
    return np.asarray(np.log(scoring.to_probabilities(scores) + FLOOR))
