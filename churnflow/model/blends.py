"""How the members' scores become the model's. The tasks fit the weights, and these apply them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from churnflow.arrays import Floats

LEAST_PROBABILITY = 1e-3
"""Added to each probability before its logarithm, since a forest may say exactly 0."""

LEAST_CHANCE = 1e-4
"""An outcome's chance is kept this far from 0 and 1, so that it has log-odds."""


@dataclass(frozen=True, eq=False)
class Blend(ABC):
    """Every blend is stored as these two arrays."""

    weights: Floats
    """One a member."""
    offsets: Floats

    @abstractmethod
    def apply(self, scores: Sequence[Floats]) -> Floats:
        """One set of scores from each member's."""


@dataclass(frozen=True, eq=False)
class LogitBlend(Blend):
    """A logit on the members' log-probabilities, with an offset for each class.

    It blends and calibrates in one step, and with one member it is Platt scaling. For two classes
    it is strictly monotone, and its offsets undo whatever sampling or class weights did.
    """

    to_probabilities: Callable[[Floats], Floats]
    to_scores: Callable[[Floats], Floats]

    def apply(self, scores: Sequence[Floats]) -> Floats:
        evidence = (log_probabilities(self.to_probabilities(member)) for member in scores)
        utilities = sum(map(np.multiply, self.weights, evidence)) + self.offsets
        return self.to_scores(softmax(utilities, axis=1))


class EffectStack(Blend):
    """The members' mean risk without the offer, and a weighted sum of their effects.

    The first offset is added to the log-odds of that risk, and the second to the effect.
    """

    def apply(self, scores: Sequence[Floats]) -> Floats:
        without = expit(mean_log_odds(scores) + self.offsets[0])
        with_offer = without + member_effects(scores) @ self.weights + self.offsets[1]
        return np.column_stack([without, with_offer.clip(0, 1)])


def log_probabilities(probabilities: Floats) -> Floats:
    return np.asarray(np.log(probabilities + LEAST_PROBABILITY))


def member_effects(scores: Sequence[Floats]) -> Floats:
    """What each member expects the offer to add, as (rows, members)."""
    return np.column_stack([member[:, 1] - member[:, 0] for member in scores])


def mean_log_odds(scores: Sequence[Floats]) -> Floats:
    """The log-odds of the members' mean chance without the offer."""
    mean = np.mean([member[:, 0] for member in scores], axis=0)
    return np.asarray(logit(mean.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)))
