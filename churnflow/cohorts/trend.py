"""How the latest periods went, beside earlier ones."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.cohorts.periods import Periods
from churnflow.options.duration import Duration
from churnflow.stats.effects import rate_difference, wilson

QUARTER_DAYS, YEAR_DAYS = 91, 365
SIGNIFICANCE = 0.05
SLACK = 1.1
"""A horizon that is so much longer than a period, as 30 days are than February, still fits it."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some periods whose labels' windows do not overlap, so that no churner counts twice."""

    positions: Ints

    @classmethod
    def latest(cls, periods: Periods, horizon: Duration, days: float) -> Self:
        """The latest periods whose windows take up about so many `days`."""
        stride = math.ceil(horizon.mean_days / SLACK / periods.usual_days)
        count = max(1, round(min(days / (stride * periods.usual_days), len(periods))))
        return cls(np.arange(len(periods) - 1, -1, -stride)[:count][::-1])

    def total(self, sums: pd.DataFrame) -> pd.Series:
        return sums.iloc[self.positions].sum()

    def churn_rate(self, sums: pd.DataFrame) -> Floats:
        """The pooled rate and its 95% limits, which are all NaN if nobody was at risk."""
        total = self.total(sums)
        if not total["at_risk"]:
            return np.full(3, np.nan)
        return wilson(total["churners"] / total["at_risk"], total["at_risk"])


@dataclass(frozen=True, eq=False)
class Trend:
    """The last quarter's churn, and how it compares."""

    recent: Stretch
    earlier: Stretch | None = None
    is_a_year_apart: bool = False
    direction: Literal["up", "down", "unclear"] | None = None

    @classmethod
    def of(cls, sums: pd.DataFrame, periods: Periods, horizon: Duration) -> Self:
        """Compare with a year earlier, which had the same season, or else with the time before."""
        recent = Stretch.latest(periods, horizon, QUARTER_DAYS)
        a_year_on = periods.a_year_on()
        earlier: Ints = np.flatnonzero(np.isin(a_year_on, recent.positions))
        is_a_year_apart = len(earlier) == len(recent.positions)
        if not is_a_year_apart:
            both = Stretch.latest(periods, horizon, math.inf).positions
            count = min(len(recent.positions), max(1, len(both) // 2))
            recent, earlier = Stretch(both[-count:]), both[-2 * count : -count]
        now, then = recent.total(sums), Stretch(earlier).total(sums)
        if not (now["at_risk"] and then["at_risk"]):
            return cls(recent)
        change = rate_difference(now["churners"], now["at_risk"], then["churners"], then["at_risk"])
        if change.pvalue >= SIGNIFICANCE:
            return cls(recent, Stretch(earlier), is_a_year_apart, "unclear")
        direction: Literal["up", "down"] = "up" if change.difference > 0 else "down"
        return cls(recent, Stretch(earlier), is_a_year_apart, direction)
