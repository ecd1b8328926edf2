"""The predicting part of a model: members that each average their fold models, and a blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, State
from churnflow.evaluation.candidates import as_scores
from churnflow.learners import (
    ConditionalLogit,
    MultinomialLogit,
    RandomForest,
    RandomMNL,
    RandomNB,
)
from churnflow.learners.boosting import Boosting
from churnflow.learners.resampled import Resampled
from churnflow.learners.tables import TableClassifier
from churnflow.model.blend import Blend

KINDS: dict[str, type[TableClassifier]] = {
    "logit": MultinomialLogit,
    "conditional_logit": ConditionalLogit,
    "forest": RandomForest,
    "boosting": Boosting,
    "random_mnl": RandomMNL,
    "random_nb": RandomNB,
}
"""Stored models name their learners by these keys, so a key is never changed."""


def stored(fitted: Any, X: Any = None, y: Ints | None = None) -> State:
    """A fitted learner in the stored format. It also serves as a candidate's `inspect`."""
    learner = fitted.estimator_ if isinstance(fitted, Resampled) else fitted
    kind = next(kind for kind, cls in KINDS.items() if type(learner) is cls)
    return {"kind": kind, "learner": learner.to_state()}


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    learners: Sequence[TableClassifier]

    def scores(self, X: pd.DataFrame) -> Floats:
        return as_scores(np.mean([learner.predict_proba(X) for learner in self.learners], axis=0))

    def to_state(self) -> State:
        return {"name": self.name, "folds": [stored(learner) for learner in self.learners]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        folds = [KINDS[fold["kind"]].from_state(fold["learner"]) for fold in state["folds"]]
        return cls(state["name"], folds)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """From typed features to calibrated scores."""

    members: Sequence[Member]
    blend: Blend

    def scores(self, X: pd.DataFrame) -> Floats:
        return self.blend.apply([member.scores(X) for member in self.members])

    def to_state(self) -> State:
        members = [member.to_state() for member in self.members]
        return {"members": members, "weights": self.blend.weights, "offsets": self.blend.offsets}

    @classmethod
    def from_state(cls, state: State) -> Self:
        members = [Member.from_state(member) for member in state["members"]]
        return cls(members, Blend(state["weights"], state["offsets"]))
