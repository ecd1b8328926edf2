"""The training rows in which groups and drivers are looked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from churnflow.arrays import Floats
from churnflow.inspection.bins import Bins
from churnflow.inspection.contributions import mean_move
from churnflow.inspection.outcomes import Outcome
from churnflow.inspection.similarity import similar_sets
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile


@dataclass(frozen=True)
class Topic:
    """Some columns that say nearly the same."""

    columns: Sequence[str]
    """The first speaks for them: the model relies on it most, or it is easier to say."""
    move: float = 0.0
    """How far they move a customer's predictions together, on average."""


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Some training rows, with their outcomes and out-of-fold predictions."""

    X: pd.DataFrame
    outcomes: Sequence[Outcome]
    wordings: Mapping[str, Wording]
    topics: Sequence[Topic]

    @cached_property
    def bins(self) -> dict[str, Bins]:
        customers = self.outcomes[0].customers
        return {name: Bins.of(self.X[name], self.wordings[name], customers) for name in self.X}


def ranked_topics(
    profiles: Sequence[ColumnProfile], wordings: Mapping[str, Wording], by_column: Floats
) -> list[Topic]:
    """A model's topics, the strongest first. `by_column` has the contributions of some rows."""
    strengths = mean_move(by_column) * [wordings[each.name].bonus for each in profiles]
    topics = []
    for columns in similar_sets(profiles):
        names = [profiles[each].name for each in sorted(columns, key=lambda c: -strengths[c])]
        # Similar columns may share one contribution, or cancel out, so they are added first.
        (move,) = mean_move(by_column[columns].sum(axis=0, keepdims=True))
        topics.append(Topic(names, float(move)))
    return sorted(topics, key=lambda each: -each.move)
