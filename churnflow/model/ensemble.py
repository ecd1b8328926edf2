"""The predicting part of a model: each fold's learners are blended, and the folds are averaged.

The order matters. The blend is calibrated on single fold models, and their average is smoother than
any of them, so blending the average would predict too few churners where churn is rare.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from churnflow.arrays import Floats, Mask, State
from churnflow.learners.base import Learner, SharedTable, predictions_of
from churnflow.learners.kinds import restored, stored
from churnflow.model.blends import Blend
from churnflow.model.outputs import Output
from churnflow.schema.holdings import without_owned
from churnflow.schema.schema import Schema


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    learners: Sequence[Learner]
    """One a fold."""

    def to_state(self) -> State:
        return {"name": self.name, "folds": [stored(learner) for learner in self.learners]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["name"], [restored(fold) for fold in state["folds"]])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """From typed features to calibrated scores."""

    output: Output
    schema: Schema
    members: Sequence[Member]
    blend: Blend
    averages_first: bool = False
    """True of models in format 1, which go on predicting as they were tested."""
    shift: float = 0.0
    """Added to the log-odds of the folds' average, so that the ranking stays exactly as it was."""
    calibrated_on: float | None = None
    """The period whose churn rate the shift was taken from."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "output", self.output.for_schema(self.schema))

    def scores(self, X: pd.DataFrame, typical: pd.DataFrame | None = None) -> Floats:
        """Given `typical` rows, X comes once for each column, as in `predictions_of`."""
        if not len(X):
            return self.output.no_scores(self.schema.classes)
        owned = self.schema.holdings(X)
        if owned is not None and typical is not None:
            owned = np.tile(owned, (X.shape[1], 1))
        return shifted(without_owned(self._averaged(X, typical, owned), owned), self.shift)

    def _averaged(
        self, X: pd.DataFrame, typical: pd.DataFrame | None, owned: Mask | None
    ) -> Floats:
        shared = [SharedTable(each) for each in (X, typical) if each is not None]

        def scores(learners: Sequence[Learner]) -> list[Floats]:
            tables = (without_owned(predictions_of(each, *shared), owned) for each in learners)
            return list(map(self.output.to_scores, tables))

        by_member = [member.learners for member in self.members]
        if self.averages_first:
            return self.blend.apply([np.mean(scores(each), axis=0) for each in by_member])
        by_fold = zip(*by_member, strict=True)
        return np.asarray(np.mean([self.blend.apply(scores(each)) for each in by_fold], axis=0))

    def explained(self, X: pd.DataFrame, typical: pd.DataFrame | None = None) -> Floats:
        """What reasons and drivers are about, in columns, whatever the task."""
        return self.output.to_explained(self.scores(X, typical))

    def to_state(self) -> State:
        return {
            "members": [member.to_state() for member in self.members],
            "weights": self.blend.weights,
            "offsets": self.blend.offsets,
            "averages_first": self.averages_first,
            "shift": self.shift,
            "calibrated_on": self.calibrated_on,
        }

    @classmethod
    def from_state(cls, output: Output, schema: Schema, state: State) -> Self:
        return cls(
            output,
            schema,
            [Member.from_state(member) for member in state["members"]],
            output.restore_blend(state["weights"], state["offsets"]),
            state["averages_first"],
            state["shift"],
            state["calibrated_on"],
        )


def shifted(probabilities: Floats, shift: float) -> Floats:
    """The probabilities with `shift` added to their log-odds."""
    return np.asarray(expit(logit(probabilities) + shift)) if shift else probabilities
