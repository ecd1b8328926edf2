"""The order of a list: each customer once, and the most worthwhile first."""

from collections import Counter

import numpy as np
import pandas as pd

from churnflow.lists.columns import ARM, BARRED, CALL, DURATION_SO_FAR, KEY, PERIOD, RANK, WHY_NOT
from churnflow.model.policies.base import Policy


def in_order(table: pd.DataFrame, policy: Policy) -> pd.DataFrame:
    """Sort by the policy's columns. The index is each row's place in the file, and breaks ties."""
    return table.take(np.lexsort([table.index, *(-table[name] for name in policy.order[::-1])]))


def once_each(table: pd.DataFrame, latest: float | None, policy: Policy) -> pd.DataFrame:
    """Keep each customer's row that is worth most, and every row without an id.

    Of a panel only the `latest` period counts, since the others' customers have left or are in it
    too. A row without a period counts if its customer has no other.
    """
    table = in_order(table, policy)
    if BARRED in table:
        # A customer has left if any of their rows says so. But where a row is one stay, they have
        # come back if any still runs.
        are_stays = DURATION_SO_FAR in table
        table = table.sort_values(BARRED, key=pd.notna if are_stays else pd.isna, kind="stable")
    if latest is not None:
        table = table[~(table[PERIOD] < latest)].sort_values(PERIOD, kind="stable")
    return table[~table[KEY].duplicated() | (table[KEY] == "")]


class Shortlist:
    """Keeps the first `top` of the customers that it is given, and counts the others' calls.

    Whoever is already in this period's campaign has a place first. The barred have none: they are
    listed only where everyone is.
    """

    def __init__(self, policy: Policy, top: int | None) -> None:
        self.policy, self.top = policy, top
        self.customers, self.calls_below_top = 0, np.zeros(2)  # their number and their profit
        self.barred: Counter[str] = Counter()  # by the reason
        self._kept: pd.DataFrame | None = None
        self._barred_rows: list[pd.DataFrame] = []

    def add(self, customers: pd.DataFrame) -> None:
        self.customers += len(customers)
        if BARRED in customers and customers[BARRED].notna().any():
            barred = customers[customers[BARRED].notna()]
            customers = customers[customers[BARRED].isna()]
            self.barred.update(barred[BARRED].value_counts().to_dict())
            if not self.top:
                self._barred_rows.append(barred.assign(**{CALL: False, WHY_NOT: barred[BARRED]}))
        table = in_order(pd.concat([self._kept, customers]), self.policy)
        if ARM in table:
            table = table.sort_values(ARM, key=pd.isna, kind="stable")
        # Whoever the budget may still reach is kept, so the others' calls are already decided.
        keep = max(self.top or len(table), self.policy.most_calls or 0)
        self._kept = table
        if len(table) > keep:
            self._kept = table.iloc[:keep].copy()  # a view would hold on to all the rows
            self.calls_below_top += self.policy.calls_in(self.policy.decide(_ranked(table))[keep:])

    def finish(self) -> pd.DataFrame:
        """Return the list, with its ranks and calls."""
        table = self.policy.decide(_ranked(self._kept))
        listed = table.iloc[: self.top]
        self.calls_below_top += self.policy.calls_in(table.iloc[len(listed) :])
        if self._barred_rows or ARM in listed:  # their places are now those of their worth
            return _ranked(in_order(pd.concat([listed, *self._barred_rows]), self.policy))
        return listed


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{RANK: np.arange(1, len(table) + 1)})
