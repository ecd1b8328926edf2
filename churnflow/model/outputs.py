"""The half of a task that predicting needs: from the learners' predictions to a table.

A model's *scores* are an array with one entry or row for each customer. Only its `Output` knows
what they mean. The other half, which training needs, is in `tasks`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.lists.columns import EFFECT, PROBABILITY, RANK
from churnflow.model.blends import Blend, EffectStack, LogitBlend
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.model.policies.effects import EffectPolicy
from churnflow.model.policies.top_three import TopThree
from churnflow.stats.qini import changes

ReadColumn = Callable[[str], Floats]


class Output(ABC):
    key: str
    """Stored models and the cache name their task by it, so it never changes."""

    def to_scores(self, predictions: Floats) -> Floats:
        """The scores that one learner's predictions stand for."""
        return predictions

    @abstractmethod
    def no_scores(self, classes: Sequence[str]) -> Floats:
        """The scores of no rows. scikit-learn's checks refuse an empty table."""

    @abstractmethod
    def to_explained(self, scores: Floats) -> Floats:
        """What reasons and drivers are about. Of several columns, reasons take a row's largest."""

    @abstractmethod
    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        """What a served model returns."""

    @abstractmethod
    def restore_blend(self, weights: Floats, offsets: Floats) -> Blend: ...

    @abstractmethod
    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy: ...


class Probabilities(Output):
    """Scores that are the probabilities of classes."""

    @abstractmethod
    def to_probabilities(self, scores: Floats) -> Floats:
        """The inverse of `to_scores`: a column for each class."""

    @abstractmethod
    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        """The inverse of `tabulate`, given a function that reads a column by its name."""

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return self.to_scores(np.empty((0, len(classes))))

    def to_explained(self, scores: Floats) -> Floats:
        return self.to_probabilities(scores)

    def restore_blend(self, weights: Floats, offsets: Floats) -> LogitBlend:
        return LogitBlend(weights, offsets, self.to_probabilities, self.to_scores)


@dataclass(frozen=True)
class Risk(Probabilities):
    """A row's score is its probability of churning."""

    key = "churn"

    def to_scores(self, predictions: Floats) -> Floats:
        return predictions[:, 1].copy()  # a view would keep both columns in memory

    def to_probabilities(self, scores: Floats) -> Floats:
        return np.array([1 - scores, scores]).T

    def to_explained(self, scores: Floats) -> Floats:
        return scores[:, None]

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({PROBABILITY: scores, RANK: ranks(scores)})

    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        return column(PROBABILITY)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return CallPolicy.from_state(state or {})


@dataclass(frozen=True)
class Choices(Probabilities):
    """A row's scores are its probability of buying each product."""

    key = "next_product"

    def to_probabilities(self, scores: Floats) -> Floats:
        return scores

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(scores, columns=[f"probability_{label}" for label in classes])
        likeliest = np.array(classes)[scores.argmax(axis=1)]
        # A customer who owns every product has only zeros.
        table.insert(0, "prediction", np.where(scores.any(axis=1), likeliest, ""))
        return table

    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        return np.column_stack([column(f"probability_{label}") for label in classes])

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return TopThree(classes)


@dataclass(frozen=True)
class Effects(Output):
    """A row's scores are the outcome's probability without the offer, and with it."""

    key: str
    sign: int
    """-1 if the offer should prevent the outcome, and 1 if it should bring it about."""

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return np.empty((0, 2))

    def to_explained(self, scores: Floats) -> Floats:
        return self.sign * changes(scores)[:, None]

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        effect = self.sign * (scores[:, 1] - scores[:, 0])
        return pd.DataFrame({PROBABILITY: scores[:, 0], EFFECT: effect, RANK: ranks(effect)})

    def restore_blend(self, weights: Floats, offsets: Floats) -> EffectStack:
        return EffectStack(weights, offsets)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return replace(EffectPolicy.from_state(state or {}), sign=self.sign)


def ranks(scores: Floats) -> Ints:
    """From 1 for the highest. Of equal scores, the earlier row comes first."""
    return np.argsort(np.argsort(-scores, kind="stable")) + 1


RISK, CHOICES = Risk(), Choices()
PREVENTING, RAISING = Effects("uplift", -1), Effects("uplift_raise", 1)

OUTPUTS: dict[str, Output] = {each.key: each for each in (RISK, CHOICES, PREVENTING, RAISING)}


def output_named(key: str) -> Output:
    if key not in OUTPUTS:
        raise InputError(
            f"This model is of the task {key!r}, which this churnflow lacks. Upgrade churnflow, or"
            " first import the package that adds the task."
        )
    return OUTPUTS[key]
