"""The list that `score` writes: each customer once, and the most worthwhile first."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.lists.columns import ARM, BARRED, CALL, KEY, PERIOD, RANK, WHY_NOT
from churnflow.model.policies.base import Policy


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
    if BARRED in table:  # a customer has left if any of their rows says so
        table = table.sort_values(BARRED, key=pd.isna, kind="stable")
    if latest is not None:
        table = table.sort_values(PERIOD, kind="stable")
    return table[~table[KEY].duplicated() | (table[KEY] == "")]


@dataclass(eq=False)
class Shortlist:
    """The first `top` of the customers that it is given, and the calls among the others.

    Whoever is already in this period's campaign has a place first. The barred have none: they are
    listed only where everyone is.
    """

    policy: Policy
    top: int | None
    customers: int = 0
    _kept: list[pd.DataFrame] = field(default_factory=list)
    _barred: list[pd.DataFrame] = field(default_factory=list)
    _dropped: Floats = field(default_factory=lambda: np.zeros(2))

    def add(self, customers: pd.DataFrame) -> None:
        """Whoever a budget may still reach is kept, so the others' calls are already decided."""
        self.customers += len(customers)
        if BARRED in customers and (is_barred := customers[BARRED].notna()).any():
            self._barred += [] if self.top else [customers[is_barred]]
            customers = customers[~is_barred]
        table = in_order(pd.concat([*self._kept, customers]), self.policy)
        if ARM in table:
            table = table.sort_values(ARM, key=pd.isna, kind="stable")
        keep = max(self.top or len(table), self.policy.most_calls or 0)
        self._kept = [table.iloc[:keep].copy()]
        if len(table) > keep:
            self._dropped += self.policy.calls_in(self._decided(table).iloc[keep:])

    def finish(self) -> tuple[pd.DataFrame, Floats]:
        """The list, and `calls_in` the customers below it."""
        table = self._decided(self._kept[0])
        listed = table.iloc[: self.top]
        unlisted = self._dropped + self.policy.calls_in(table.iloc[len(listed) :])
        if self._barred or ARM in listed:
            barred = [each.assign(**{CALL: False, WHY_NOT: each[BARRED]}) for each in self._barred]
            listed = _ranked(in_order(pd.concat([listed, *barred]), self.policy))
        return listed, unlisted

    def _decided(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.policy.decide(_ranked(table))


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{RANK: np.arange(1, len(table) + 1)})
