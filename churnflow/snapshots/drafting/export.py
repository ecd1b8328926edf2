"""All the tables of a draft, and when they show each customer to have been there."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, QUARTER, WEEK
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import PAYMENTS
from churnflow.snapshots.timeline import STRIDE


@dataclass(frozen=True)
class Export:
    """The tables that reach a customer, the day of their export, and the user's answers."""

    tables: list[Draft]
    today: int
    answers: Answers
    left_out: dict[str, str]
    """The reason for each table that the recipe goes without."""

    @property
    def owned(self) -> list[Draft]:
        """The tables whose rows belong to customers."""
        return [table for table in self.tables if not table.is_lookup]

    @property
    def everyone(self) -> pd.Series:
        return pd.concat(table.customers for table in self.owned)

    def lookups_of(self, table: Draft) -> list[Draft]:
        return [each for each in self.tables if table.name in each.keys.get("describes", ())]


class Activity:
    """The days on which some logs show each customer. It is false if they show nobody."""

    def __init__(self, logs: list[Draft], today: int) -> None:
        parts = [pd.DataFrame({"customer": log.customers, "day": log.days}) for log in logs]
        rows = pd.concat(parts or [pd.DataFrame({"customer": [], "day": []})]).dropna()
        codes, self._customers = pd.factorize(rows["customer"])
        self._moments, self.today = np.sort(codes * STRIDE + rows["day"].to_numpy()), today

    def __bool__(self) -> bool:
        return len(self._moments) > 0

    def count(self, customers: pd.Series, after: pd.Series | int, to: pd.Series | int) -> pd.Series:
        """Each customer's rows after one day, up to and including another."""
        base = self._customers.get_indexer(customers) * STRIDE
        first, last = (np.searchsorted(self._moments, base + day, "right") for day in (after, to))
        return pd.Series(last - first, customers.index)

    def since(self, customers: pd.Series, day: pd.Series | int) -> pd.Series:
        """Which customers have been seen after their day."""
        return self.count(customers, day, self.today) > 0

    def fall_silent(self, days: pd.Series) -> bool | None:
        """Whether customers are hardly seen after their day. None if too little came before it."""
        days = days[days < self.today - MONTH]
        customers, window = days.index.to_series(), np.minimum(QUARTER, self.today - WEEK - days)
        before = self.count(customers, days - window, days).sum()
        after = self.count(customers, days + WEEK, days + WEEK + window).sum()
        return bool(after < 0.1 * before) if len(days) >= FEWEST and before >= 2 * FEWEST else None


class Sightings(Activity):
    """Activity of any kind, and apart from each other `usage` and `payments`.

    A customer may pay without using, or go on using what they have paid for.
    """

    def __init__(self, logs: list[Draft], today: int) -> None:
        super().__init__(logs, today)
        self.payments = Activity([log for log in logs if log.noun in PAYMENTS], today)
        self.usage = Activity([log for log in logs if log.noun not in PAYMENTS], today)

    def have_left(self, days: pd.Series) -> bool | None:
        """Whether both use and payments stop on the customers' days. None if nothing shows it."""
        is_unused, is_unpaid = self.usage.fall_silent(days), self.payments.fall_silent(days)
        if is_unused is False or is_unpaid is False:
            return False
        # Only payments that are frequent can be seen to stop.
        paid = self.payments.count(days.index.to_series(), days - QUARTER, days)
        return is_unused or (is_unpaid if paid.median() >= 2 else None)
