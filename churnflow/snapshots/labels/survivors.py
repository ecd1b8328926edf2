"""Rows that were picked by how things turned out. A model would learn the picking."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from churnflow.errors import InputError
from churnflow.snapshots.tables.store import Store

FEWEST_CUSTOMERS = 10
HARDLY_ANY = 0.01
MANY = 0.3
MOST = 0.8
NEARLY_ALL = 0.98
LONGEST_TRIAL_DAYS = 62
LATELY_DAYS = 122
BY_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Lives:
    """Each customer's `first` and `last` day, by all rows of the label's table, filtered or not.

    Those whose last day is before `end` have left.
    """

    store: Store
    relation: str
    end: float

    @classmethod
    def of(cls, store: Store, rows: str, last: str, end: float) -> Self:
        """`last` is the SQL for the last day on which a row shows its customer to be one."""
        query = (
            f"SELECT id, min(time) AS first, max({last}) AS last FROM {rows} "
            f"WHERE id IS NOT NULL AND time IS NOT NULL GROUP BY id"
        )
        return cls(store, store.view(query), end)

    def check_filter(self, rows: str, name: str, of_customers: bool) -> None:
        """Stop if the `where` of table `name`, whose unfiltered `rows` these are, knows who left.

        A table is `of_customers` if it decides who is one.
        """
        customers = self.store.frame(
            f"SELECT first, last, removed FROM {self.relation} JOIN "
            f"(SELECT id, bool_and(rejected) AS removed FROM {rows} GROUP BY id) USING (id)"
        )
        removed, kept = customers[customers["removed"]], customers[~customers["removed"]]
        if min(len(removed), len(kept)) < FEWEST_CUSTOMERS:
            return
        left, kept_left = self._share_left(removed), self._share_left(kept)
        if of_customers and kept_left <= HARDLY_ANY and left >= MANY:
            leavers = left * len(removed)
            found = f"it removes {leavers:,.0f} customers who left, and keeps hardly any"
        elif of_customers and kept_left >= NEARLY_ALL and 1 - left >= MANY:
            found = "it keeps only customers who have left"
        elif self._are_leavers(removed, kept):
            found = f"the {len(removed):,} customers whose rows it removes have all left"
        else:
            return
        raise InputError(
            f"The `where` of table {name!r} picks rows by their outcome: {found}. Nobody knew that "
            "at the cutoffs, so it is a leak. Remove that condition; to count only some endings as "
            "churn, move it to the label's `where`. If its columns never change, name them in "
            "`keep`."
        )

    def check_absent(self, rows: str, name: str) -> None:
        """Stop if table `name`, whose `rows` are customers, lacks just those who have left."""
        customers = self.store.frame(
            f"SELECT first, last, id NOT IN (SELECT id FROM {rows} WHERE id IS NOT NULL) "
            f"AS removed FROM {self.relation}"
        )
        if self._are_leavers(customers[customers["removed"]], customers[~customers["removed"]]):
            raise InputError(
                f"Table {name!r} lacks {customers['removed'].sum():,} customers, who have all "
                "left, so its blanks would give the label away. Export it with those who have "
                "left, or take it out of the recipe."
            )

    def _are_leavers(self, removed: pd.DataFrame, kept: pd.DataFrame) -> bool:
        """Whether having left is the only thing that could set the removed customers apart."""
        return bool(
            len(removed) >= FEWEST_CUSTOMERS
            and self._share_left(removed) >= NEARLY_ALL
            and self._share_left(kept) ** len(removed) < BY_CHANCE
            and self._share_left(kept) < MOST
            # Trials have nearly all ended too, but soon, and so have old plans, but long ago.
            and (removed["last"] - removed["first"]).median() > LONGEST_TRIAL_DAYS
            and removed["first"].max() >= kept["first"].median()
            and removed["last"].max() >= self.end - LATELY_DAYS
        )

    def _share_left(self, customers: pd.DataFrame) -> float:
        return float((customers["last"] < self.end).mean())
