"""The list that `score` writes: each customer once, and the most worthwhile first."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.policy.base import Policy

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""

MODEL, SCORED_ON = "model", "scored_on"

KEY, PERIOD = " key", " period"
"""Columns that say whose row it is, and of when. No user's column starts with a space."""


def in_order(table: pd.DataFrame, policy: Policy) -> pd.DataFrame:
    """In order of worth. The index keeps each row's place in the file, and breaks ties."""
    return table.take(np.lexsort([table.index, *(-table[name] for name in policy.order[::-1])]))


def repeats_in(table: pd.DataFrame) -> int:
    return int((table[KEY].duplicated() & (table[KEY] != "")).sum())


def once_each(table: pd.DataFrame, latest: float | None, policy: Policy) -> pd.DataFrame:
    """Each customer's row that is worth most. Rows with a blank key are all kept.

    Of a panel only the `latest` period counts, since the others' customers have left or are in it
    too. A row without a period counts if its customer has no other.
    """
    if latest is not None:
        table = table[~(table[PERIOD] < latest)]
    table = in_order(table, policy)
    if latest is not None:
        table = table.sort_values(PERIOD, kind="stable")
    return table[~table[KEY].duplicated() | (table[KEY] == "")]


@dataclass(eq=False)
class Shortlist:
    """The first `top` of the customers that it is given, and the calls among the others."""

    policy: Policy
    top: int | None
    customers: int = 0
    _kept: list[pd.DataFrame] = field(default_factory=list)
    _dropped: Floats = field(default_factory=lambda: np.zeros(2))

    def add(self, customers: pd.DataFrame) -> None:
        """Whoever a budget may still reach is kept, so the others' calls are already decided."""
        self.customers += len(customers)
        table = in_order(pd.concat([*self._kept, customers]), self.policy)
        keep = max(self.top or len(table), self.policy.most_calls or 0)
        self._kept = [table.iloc[:keep].copy()]
        if len(table) > keep:
            self._dropped += self.policy.calls_in(self._decided(table).iloc[keep:])

    def finish(self) -> tuple[pd.DataFrame, Floats]:
        """The list, and `calls_in` the customers below it."""
        table = self._decided(self._kept[0])
        listed = table.iloc[: self.top]
        return listed, self._dropped + self.policy.calls_in(table.iloc[len(listed) :])

    def _decided(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.policy.decide(table.assign(rank=np.arange(1, len(table) + 1)))
