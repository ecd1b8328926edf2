"""The training rows in which groups and drivers are looked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.inspection.bins import Bins
from churnflow.inspection.conditions import Condition
from churnflow.inspection.contributions import mean_move
from churnflow.inspection.outcomes import Figures, Outcome
from churnflow.inspection.similarity import similar_sets
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile


@dataclass(frozen=True)
class Topic:
    """Some columns that say nearly the same."""

    columns: Sequence[str]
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

    @cached_property
    def speakers(self) -> list[str]:
        """The column that names each topic: it parts the customers best, or is easier to say.

        Contributions would be a poor guide, since a model shares them out among twins at will.
        """

        def merit(name: str) -> float:
            spread = max(self.spread(name, outcome) for outcome in self.outcomes)
            return spread * self.wordings[name].bonus

        return [max(topic.columns, key=merit) for topic in self.topics]

    def spread(self, name: str, outcome: Outcome) -> float:
        """The standard deviation, over the rows, of the mean prediction in each row's bin."""
        codes = self.bins[name].codes
        means = np.bincount(codes, outcome.predicted) / np.bincount(codes).clip(1)
        return float(means[codes].std())


@dataclass(frozen=True, eq=False)
class AllRows:
    """All the training rows, to count what happened: a sample has too few of a rare outcome."""

    X: pd.DataFrame
    positions: Ints
    """Where each of the outcomes' rows is in `X`, which is too large to copy."""
    outcomes: Sequence[Outcome]
    """In the order of the sample's. Their predictions mean nothing."""

    def figures(self, outcome: int, condition: Condition) -> Figures:
        return self.outcomes[outcome].figures(condition.holds(self.X)[self.positions])


def ranked_topics(profiles: Sequence[ColumnProfile], by_column: Floats) -> list[Topic]:
    """A model's topics, the strongest first. `by_column` has the contributions of some rows."""
    topics = []
    for columns in similar_sets(profiles):
        # Similar columns may share one contribution, or cancel out, so they are added first.
        (move,) = mean_move(by_column[columns].sum(axis=0, keepdims=True))
        topics.append(Topic([profiles[each].name for each in columns], float(move)))
    return sorted(topics, key=lambda each: -each.move)
