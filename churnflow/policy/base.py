"""What a model's predictions are used for: the part of a list that says what to do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError


class Policy(ABC):
    order: ClassVar[tuple[str, ...]]
    """The columns on which a list is sorted, highest first."""

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The columns of the user's table that it needs beside the features."""
        return ()

    @property
    def warnings(self) -> list[str]:
        return []

    @property
    def most_calls(self) -> int | None:
        """No customer of a lower rank is called. None if rank does not matter."""
        return None

    def blank_warnings(self, blanks: Mapping[str, int]) -> list[str]:
        """Given the number of blanks in each value column."""
        return [
            f"{blanks[name]:,} rows have no {name!r}. That counts as 0, so they are not called."
            for name in self.value_columns
            if blanks[name]
        ]

    @abstractmethod
    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        """What a list says of each row before it is ranked. Rows come a chunk at a time."""

    def decide(self, ranked: pd.DataFrame) -> pd.DataFrame:
        """Add what depends on the whole list."""
        return ranked

    def called(self, rows: Dataset, scores: Floats, customers: int) -> Mask | None:
        """Which of these rows would be called, if they stood for a campaign over `customers`."""
        return None

    def calls_in(self, decided: pd.DataFrame) -> Floats:
        """Their number, and their expected profit."""
        return np.zeros(2)

    def outlook(self, listed: pd.DataFrame, unlisted: Floats) -> tuple[dict[str, float], list[str]]:
        """The figures to expect of a list, and sentences. `unlisted` is `calls_in` the rest."""
        return {}, []

    @abstractmethod
    def with_terms(self, given: Mapping[str, Any]) -> Self:
        """The same policy under the costs that `score` was given."""

    def holding_out(self, share: float) -> Self:
        """The same policy for a list with a control group."""
        raise InputError(
            "--control holds out some of those worth calling, and this list has no calls."
        )

    def recalibrated(self) -> Self:
        """The same policy for a model whose probabilities have been shifted."""
        return self

    def changes_from(self, old: Self) -> str:
        """The terms that differ from another model's, as options."""
        return ""

    @abstractmethod
    def to_state(self) -> State | None: ...
