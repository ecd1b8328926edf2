"""The tables of `retention`, for all customers and for each segment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.cohorts.counts import Counts
from churnflow.cohorts.lifetimes import survival_table
from churnflow.cohorts.periods import Periods
from churnflow.schema.dates import spell_date
from churnflow.schema.personal import FEWEST_CUSTOMERS
from churnflow.snapshots.timeline import ratio

SMALLEST_SEGMENT = 10
"""A segment that never had so many customers at once joins the rest."""
COUNTS = ["customers", "new", "reactivated", "churned", "other_leavers", "joined_and_left"]
PERIOD_COLUMNS = {
    *("period", *COUNTS, "at_risk", "churners", "churn_rate", "revenue", "revenue_churn"),
    *("gross_retention", "net_retention", "annual_gross_retention", "annual_net_retention"),
}


@dataclass(frozen=True, eq=False)
class Figures:
    """The figures of some customers."""

    sums: pd.DataFrame
    """What `Counts` added up, with a row for each period."""
    periods: pd.DataFrame
    cohorts: pd.DataFrame
    survival: pd.DataFrame

    @classmethod
    def of(cls, counts: Counts, segments: Ints, periods: Periods, first: int) -> Self:
        """The figures of some `segments` together, from the period `first` on."""
        shown = Periods(periods.bounds[first:])
        sums = counts.sums(segments)[first:].reset_index(drop=True)
        cohorts = counts.cohorts(segments)
        cohorts = cohorts[cohorts["cohort"] >= first].reset_index(drop=True)
        cohorts["cohort"] = _spelled(periods.starts)[cohorts["cohort"]]
        survival = survival_table(counts.lives(segments), shown)
        return cls(sums, _period_table(sums, shown), cohorts, survival)

    def as_segment(self) -> Self:
        """The figures with those who changed segment, and without the rows of a few people."""
        sums = self.sums
        expected = sums["customers"] + sums["new"] + sums["reactivated"] - sums["churned"]
        periods = self.periods.assign(moved=(sums["customers_at_end"] - expected).astype(np.int64))
        counted = sums["customers"].where(sums["customers"] > 0, sums["customers_at_end"])
        is_shown = counted >= FEWEST_CUSTOMERS
        cohorts = self.cohorts[self.cohorts["customers"] >= FEWEST_CUSTOMERS]
        return type(self)(sums.mul(is_shown, axis=0), periods[is_shown], cohorts, self.survival)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The figures of each segment of one column."""

    column: str
    origin: str
    """A sentence on where its values come from."""
    segments: dict[str, Figures]

    def largest(self, count: int) -> dict[str, Figures]:
        """The segments that had the most customers over all periods, in that order."""
        by_size = sorted(self.segments.items(), key=lambda item: -item[1].sums["customers"].sum())
        return dict(by_size[:count])


def segment_figures(
    counts: Counts, names: list[str], periods: Periods, first: int
) -> dict[str, Figures]:
    """The figures by segment. Small segments join the last of the `names`, which is the rest."""
    is_own = counts.peaks(first) >= SMALLEST_SEGMENT
    is_own[-1] = False
    members = {names[each]: np.array([each]) for each in np.flatnonzero(is_own)}
    members[names[-1]] = np.flatnonzero(~is_own)
    figures = {
        name: Figures.of(counts, segments, periods, first).as_segment()
        for name, segments in members.items()
    }
    return {
        name: each
        for name, each in figures.items()
        if each.sums[["customers", "customers_at_end"]].max(axis=None) >= SMALLEST_SEGMENT
    }


def _period_table(sums: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    table = sums[[*COUNTS, "at_risk", "churners"]].astype(np.int64)
    table.insert(0, "period", _spelled(periods.starts))
    table["churn_rate"] = ratio(sums["churners"], sums["at_risk"])
    if "revenue" in sums:
        table["revenue"] = sums["revenue"].where(sums["unknown_revenue"] < sums["customers"])
        table["revenue_churn"] = 1 - ratio(sums["gross"], sums["base"])
        for prefix in ("", "annual_"):
            for kind in ("gross", "net"):
                kept = ratio(sums[prefix + kind], sums[f"{prefix}base"])
                table[f"{prefix}{kind}_retention"] = kept
    return table


def _spelled(days: Ints) -> pd.Index:
    return pd.Index([spell_date(day) for day in days], dtype="str")
