"""What a model's predictions are used for: the part of a list that says what to do."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask, State
from churnflow.errors import InputError
from churnflow.lists.columns import RANK
from churnflow.notices import Notice
from churnflow.options.base import flag
from churnflow.options.money import MoneyOptions


class Policy:
    """A plain ranking. A subclass adds its columns, and perhaps decides whom to call."""

    order: ClassVar[tuple[str, ...]]
    """The columns on which a list is sorted, highest first."""

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The columns of the user's table that it needs beside the features."""
        return ()

    @property
    def given_terms(self) -> dict[str, Any]:
        """The costs and the budget that somebody gave, by their options' names."""
        return {}

    @property
    def warnings(self) -> list[Notice]:
        return []

    @property
    def holds_out(self) -> bool:
        """Whether its list has a control group."""
        return False

    @property
    def most_calls(self) -> int | None:
        """No customer of a lower rank is called. None if rank does not matter."""
        return None

    def blank_warnings(self, blanks: Mapping[str, int]) -> list[Notice]:
        """A warning for each value column that has `blanks`."""
        text = "{:,} rows have no {!r}. That counts as 0, so they are not called."
        names = [name for name in self.value_columns if blanks[name]]
        return [Notice("blank_values", text.format(blanks[name], name)) for name in names]

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        """What a list says of each row before it is ranked. Rows come a chunk at a time."""
        return predictions.assign(**{RANK: 0})

    def decide(self, ranked: pd.DataFrame) -> pd.DataFrame:
        """Add what depends on the whole list."""
        return ranked

    def called(self, values: Mapping[str, Floats], scores: Floats, customers: int) -> Mask | None:
        """Which of these rows would be called, if they stood for a campaign over `customers`."""
        return None

    def calls_in(self, decided: pd.DataFrame) -> Floats:
        """The number of calls, and their expected profit."""
        return np.zeros(2)

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        """The same policy under the costs that `score` was given."""
        for name in MoneyOptions.model_fields:
            if given.get(name) is not None:
                raise InputError(f"{flag(name)} prices a call, and this model's list has no calls.")
        return self

    def recalibrated(self) -> Self:
        """The same policy for a model whose probabilities have been shifted."""
        return self

    def idle(self, why: str | None = None) -> Self:
        """The same policy, calling nobody. `why` is for the list to say."""
        return self

    def to_state(self) -> State | None:
        return None
