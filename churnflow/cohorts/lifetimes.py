"""How long customers last, from their joining to the end of their first spell."""

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.cohorts.periods import Periods
from churnflow.stats.survival import SurvivalCurve, kaplan_meier

FEWEST_AT_RISK = 20
"""A curve ends where fewer customers were watched, since each of them would move it far."""
MOST_MONTHS = 120
MISSING_LEAVERS = 10
"""Where so many should have left, chance gives none once in 20,000 times."""
LATE_DAYS = 7
COLUMNS = ["months", "at_risk", "survival", "survival_low", "survival_high"]


def survival_table(lives: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    """The share who have not churned at each age in whole `months`, with its 95% interval."""
    watched = _watched(lives, periods.bounds[0], periods.bounds[-1])
    months = np.arange(1, MOST_MONTHS + 1)
    # A step of the curve needs customers who were watched through it, at every age up to it.
    entered, gone = (np.sort(watched[each]) for each in ("entry", "time"))
    at_risk = np.searchsorted(entered, months) - np.searchsorted(gone, months)
    from_the_start = np.searchsorted(entered, 0, "right")
    shown: Mask = np.minimum.accumulate(np.minimum(at_risk, from_the_start)) >= FEWEST_AT_RISK
    if not shown.any():
        return pd.DataFrame(columns=COLUMNS, dtype=np.float64)
    curve = _curve(watched).at(months[shown])
    # Until someone has left, Greenwood's interval has no width. The binomial's exact limit has.
    unscathed = 0.025 ** (1 / np.minimum.accumulate(at_risk[shown]))
    low = np.where(curve.survival == 1, unscathed, curve.low)
    values = (months[shown], at_risk[shown], curve.survival, low, curve.high)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def first_with_leavers(lives: pd.DataFrame, periods: Periods) -> int:
    """The position of the first period whose leavers are in the data.

    Many exports lack whoever left before some day, so that churn seems to rise from nothing. A
    young company has no early leavers either, but there nobody had reached the ages at which
    customers later leave.
    """
    first_ending = lives["last_day"].min()
    period = int(periods.containing(first_ending))
    if not 0 <= period < len(periods):
        return 0
    start = periods.starts[period]
    # A few days are spared, since a term of 30 days is more of some months than of others.
    day = start - LATE_DAYS
    ages = months_between(lives["joined"][lives["joined"] < day].to_numpy(), day)
    later = _curve(_watched(lives, start, periods.bounds[-1]))
    if (1 - later.at(ages).survival).sum() < MISSING_LEAVERS:
        return 0
    is_partial = first_ending > start + LATE_DAYS
    return min(period + int(is_partial), len(periods) - 1)


def months_between(first: Floats, later: Floats | int) -> Floats:
    """Calendar months, so that a term of a year is 12 whether or not it has a leap day.

    >>> months_between(np.array([0, 31]), 365).tolist()
    [12.0, 11.0]
    """
    (month, day), (later_month, later_day) = _month_and_day(first), _month_and_day(later)
    return later_month - month + (later_day - day) / 31


def _month_and_day(days: Floats | int) -> tuple[Floats, Floats]:
    dates = np.asarray(days).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return months.astype(np.float64), (dates - months).astype(np.float64)


def _watched(lives: pd.DataFrame, first: int, end: int) -> pd.DataFrame:
    """The part of each life that lies from the day `first` until before `end`, as ages.

    Whoever joined earlier enters at their age on that day. Other leavers are censored.
    """
    lives = lives[(lives["last_day"] >= first) & (lives["joined"] < end)]
    joined, last_day = lives["joined"].to_numpy(), lives["last_day"].to_numpy()
    return pd.DataFrame(
        {
            "entry": months_between(joined, np.maximum(joined, first)),
            "time": months_between(joined, np.minimum(last_day + 1, end)),
            "event": lives["churns"].to_numpy() & (last_day < end),
        }
    )


def _curve(watched: pd.DataFrame) -> SurvivalCurve:
    return kaplan_meier(watched["time"], watched["event"], watched["entry"])
