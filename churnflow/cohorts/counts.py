"""Adding up customers and revenue by period, cohort and segment, a batch of customers at a time.

Unless it says otherwise, an array here has a row for each period and a column for each customer.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.cohorts.periods import Periods
from churnflow.snapshots.labels.membership import Membership

AT_END = ("new", "reactivated", "joined_and_left", "customers_at_end")
"""These are counted in the customer's segment at the period's end, and the others at its start."""


@dataclass(frozen=True, eq=False)
class Revenue:
    """Each customer's revenue when a period starts, and later. It is NaN where it is not known."""

    start: Floats
    end: Floats
    a_year_on: Floats


def movements(members: Membership, periods: Periods) -> dict[str, Array]:
    """Who was won and lost. Customers + new + reactivated - churned are the next customers."""
    at_start, at_end = members.present[:-1], members.present[1:]
    joins = periods.containing(members.joined) == np.arange(len(periods))[:, None]
    stays = at_start & ~members.left
    return {
        "customers": at_start,
        "new": joins & at_end,
        "reactivated": at_end & ~stays & ~joins,
        "churned": members.left,
        "other_leavers": members.left_otherwise,
        "joined_and_left": joins & ~at_end,
        "customers_at_end": at_end,
    }


def kept_revenue(revenue: Revenue, at_start: Mask) -> dict[str, Array]:
    """What is left of the revenue of the customers `at_start`, in sums that can be divided."""
    sums: dict[str, Array] = {
        "revenue": np.where(at_start, np.nan_to_num(revenue.start), 0),
        "unknown_revenue": at_start & np.isnan(revenue.start),
    }
    for prefix, later in {"": revenue.end, "annual_": revenue.a_year_on}.items():
        # A blank price would pass for a loss, so its customer is left out at both ends.
        known = at_start & ~np.isnan(revenue.start + later)
        sums[f"{prefix}base"] = np.where(known, revenue.start, 0)
        sums[f"{prefix}gross"] = np.where(known, np.minimum(revenue.start, later), 0)
        sums[f"{prefix}net"] = np.where(known, later, 0)
    return sums


class Counts:
    """The sums of all batches so far, for each of some `segments`."""

    def __init__(self, periods: Periods, segments: int) -> None:
        self._periods = periods
        shape = (segments, len(periods))
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(shape))
        self._cohort_sizes = np.zeros(shape, np.int64)
        self._retained = np.zeros((*shape, len(periods)), np.int64)
        """By segment, cohort, and the period at whose end they were customers."""
        self._lives: list[pd.DataFrame] = []

    def add(
        self, members: Membership, figures: dict[str, Array], segment: Ints, on_joining: Ints
    ) -> None:
        """Add a batch, whose `segment` has a row for each of the periods' bounds."""
        count, cells = len(self._periods), self._cohort_sizes.size
        period = np.arange(count)[:, None]
        at_start, at_end = ((each * count + period).ravel() for each in (segment[:-1], segment[1:]))
        for name, values in figures.items():
            cell = at_end if name in AT_END else at_start
            self._sums[name] += np.bincount(cell, values.ravel(), cells).reshape(-1, count)

        cohort = self._periods.containing(members.joined)
        has_cohort = members.is_seen_joining & (cohort >= 0) & (cohort < count)
        cell = (on_joining * count + cohort)[has_cohort]
        self._cohort_sizes += np.bincount(cell, minlength=cells).reshape(-1, count)
        for end, present in enumerate(members.present[1:, has_cohort]):
            self._retained[..., end] += np.bincount(cell[present], None, cells).reshape(-1, count)

        lives = {"joined": members.joined, "last_day": members.last_day, "churns": members.churns}
        self._lives.append(pd.DataFrame(lives | {"segment": on_joining})[members.is_seen_joining])

    def put_all_at_risk(self) -> None:
        """Take the churn rates from all customers, in place of those that the label has."""
        sums = self._sums
        sums["at_risk"] = sums["customers"] - sums["other_leavers"]
        sums["churners"] = sums["churned"] - sums["other_leavers"]

    def peaks(self, first: int) -> Floats:
        """The most customers that each segment had at once, from the period `first` on."""
        most = np.maximum(self._sums["customers"], self._sums["customers_at_end"])
        return np.asarray(most[:, first:].max(axis=1))

    def sums(self, segments: Ints) -> pd.DataFrame:
        """Each figure in each period, of some segments together."""
        return pd.DataFrame({name: each[segments].sum(axis=0) for name, each in self._sums.items()})

    def cohorts(self, segments: Ints) -> pd.DataFrame:
        """Each `cohort`'s `customers`, and the share `retained` at each `age` it has reached."""
        sizes, retained = (each[segments].sum(0) for each in (self._cohort_sizes, self._retained))
        cohort, end = np.triu_indices(len(sizes))
        cohort, end = cohort[sizes[cohort] > 0], end[sizes[cohort] > 0]
        cells = {"cohort": cohort, "age": end - cohort, "customers": sizes[cohort]}
        return pd.DataFrame(cells | {"retained": retained[cohort, end] / sizes[cohort]})

    def lives(self, segments: Ints) -> pd.DataFrame:
        """When each customer `joined`, their first spell's `last_day`, and if that `churns`."""
        lives = pd.concat(self._lives)
        return lives[lives["segment"].isin(segments)]
