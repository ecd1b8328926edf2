"""The blend of uplift learners. No single one is safe, so their effects are stacked.

The doubly robust scores are regressed on the members' out-of-fold effects. The scores are noisy,
so the weights are shrunk towards those of a plain average, and are never negative.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit

from churnflow.arrays import Floats, Ints
from churnflow.learners.uplift.meta import offset
from churnflow.stats.qini import effect_scores

PRIOR_SD = 0.2

FLOOR = 1e-4


@dataclass(frozen=True, eq=False)
class Stack:
    weights: Floats
    """Of each member's effect."""
    offsets: Floats
    """Added to the members' mean log-odds without the offer, and to their stacked effect."""

    @classmethod
    def fit(cls, scores: Sequence[Floats], cells: Ints) -> Self:
        changes, members = _changes(scores), len(scores)
        observed = effect_scores(cells, np.mean(scores, axis=0))
        centred = changes - changes.mean(axis=0)
        prior = np.eye(members) * observed.std() / PRIOR_SD
        target = np.r_[observed - observed.mean(), prior.diagonal() / members]
        weights = nnls(np.vstack([centred, prior]), target)[0]
        controls = cells < 2
        level = offset(_log_odds(scores)[controls], cells[controls].mean())
        return cls(weights, np.array([level, observed.mean() - changes.mean(axis=0) @ weights]))

    def apply(self, scores: Sequence[Floats]) -> Floats:
        without = expit(_log_odds(scores) + self.offsets[0])
        with_offer = without + _changes(scores) @ self.weights + self.offsets[1]
        return np.column_stack([without, with_offer.clip(0, 1)])


def _changes(scores: Sequence[Floats]) -> Floats:
    """(rows, members)."""
    return np.column_stack([member[:, 1] - member[:, 0] for member in scores])


def _log_odds(scores: Sequence[Floats]) -> Floats:
    mean = np.mean([member[:, 0] for member in scores], axis=0)
    return np.asarray(logit(mean.clip(FLOOR, 1 - FLOOR)))
