"""When customers were seen, by which the meaning of a contract's dates can be checked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import PAYMENTS, thing

DAYS_APART = 10**7
"""A customer's number times this, plus a day, sorts by customer and then by day."""


class Activity:
    def __init__(self, logs: list[Draft]) -> None:
        parts = [pd.DataFrame({"customer": log.customers, "day": log.days}) for log in logs]
        rows = pd.concat(parts or [pd.DataFrame({"customer": [], "day": []})]).dropna()
        codes, self._customers = pd.factorize(rows["customer"])
        self._moments = np.sort(codes * DAYS_APART + rows["day"].to_numpy())

    def __bool__(self) -> bool:
        return len(self._moments) > 0

    def count(
        self, customers: pd.Series, after: pd.Series | float, until: pd.Series | float
    ) -> pd.Series:
        """Each customer's rows after one day, up to and including another."""
        base = self._customers.get_indexer(customers) * DAYS_APART
        first, last = (
            np.searchsorted(self._moments, base + day, "right") for day in (after, until)
        )
        return pd.Series(last - first, customers.index)


@dataclass(frozen=True)
class Sightings:
    """Payments are kept apart: a customer may pay without using, or use what they have paid for."""

    usage: Activity
    payments: Activity
    both: Activity

    @classmethod
    def of(cls, logs: list[Draft]) -> "Sightings":
        paid = [log for log in logs if thing(log.name) in PAYMENTS]
        used = [log for log in logs if log not in paid]
        return cls(Activity(used), Activity(paid), Activity(logs))
