"""The training rows in which groups and drivers are looked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from churnflow.inspection.bins import Bins
from churnflow.inspection.outcomes import Outcome
from churnflow.inspection.similarity import similar_sets
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile
from churnflow.schema.schema import Schema


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Some training rows, with their outcomes and out-of-fold predictions."""

    X: pd.DataFrame
    outcomes: Sequence[Outcome]
    wordings: Mapping[str, Wording]
    topics: Mapping[str, int]
    """Columns that say nearly the same share a number."""

    @classmethod
    def of(
        cls,
        X: pd.DataFrame,
        outcomes: Sequence[Outcome],
        schema: Schema,
        profiles: Sequence[ColumnProfile],
    ) -> Self:
        sets = enumerate(similar_sets(profiles))
        topics = {profiles[column].name: topic for topic, columns in sets for column in columns}
        return cls(X, outcomes, Wording.of(schema), topics)

    @cached_property
    def bins(self) -> dict[str, Bins]:
        customers = self.outcomes[0].customers
        return {name: Bins.of(self.X[name], self.wordings[name], customers) for name in self.X}
