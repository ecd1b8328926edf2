"""The intervals and the trend of `retention`, on companies whose hazard of leaving is known."""

import numpy as np
from numpy.random import Generator

from churnflow.cohorts.counts import Counts, movements
from churnflow.cohorts.figures import Figures
from churnflow.cohorts.lifetimes import first_with_leavers
from churnflow.cohorts.periods import Periods
from churnflow.cohorts.trend import YEAR_DAYS, Stretch, Trend
from churnflow.options.duration import Duration
from churnflow.snapshots.cover import Spells
from churnflow.snapshots.labels.membership import Membership
from experiments.simulations.settings import Setting
from experiments.simulations.table import Claims, Interval

PERIOD, PERIODS, EARLIER_DAYS = Duration(days=30), 18, 360
EVERYONE = np.array([0])


def retention(setting: Setting, rng: Generator) -> Claims:
    """The setting's rows are customers, and its rate is the share who churn in 90 days.

    Two in five joined before the first period. With repeated ids, whoever leaves comes back.
    """
    if setting.base_rate or setting.earlier_rate or setting.auc > 0.9:
        return {}
    periods = Periods(PERIOD.days * np.arange(PERIODS + 1))
    staying = (1 - setting.rate) ** (1 / 90)
    shape = (setting.rows // setting.copies, setting.copies)
    lengths = rng.geometric(1 - staying, shape)
    # A return comes after a whole period, so that nobody has two spells in one.
    steps = lengths + 2 * PERIOD.days
    joined = rng.integers(-EARLIER_DAYS, periods.bounds[-1], (shape[0], 1))
    starts = (joined + steps.cumsum(axis=1) - steps).ravel()
    customer = np.repeat(np.arange(shape[0]), shape[1])
    spells = Spells(customer, starts, starts + lengths.ravel() - 1.0, np.ones(len(starts), bool))

    members = Membership.of(spells, range(shape[0]), periods.bounds.tolist())
    counts, segment = Counts(periods, 1), np.zeros(members.present.shape, int)
    counts.add(members, movements(members, periods), segment, segment[0])
    counts.put_all_at_risk()
    figures = Figures.of(counts, EVERYONE, periods, first=0)

    rate = Stretch.latest(periods, PERIOD, YEAR_DAYS).churn_rate(figures.sums)
    claims = {
        "Retention: a segment's churn rate": Interval(*rate, 1 - staying**PERIOD.days),
        "Retention: steady churn is up or down": (
            Trend.of(figures.sums, periods, PERIOD).direction in ("up", "down")
        ),
        "Retention: a whole export lacks leavers": (
            first_with_leavers(counts.lives(EVERYONE), periods) > 0
        ),
    }
    curve = figures.survival.set_index("months")[["survival", "survival_low", "survival_high"]]
    for name, months in {"3 months": 3, "a year": 12}.items():
        if months in curve.index:
            truth = staying ** (months * Duration(months=1).mean_days)
            claims[f"Retention: survival at {name}"] = Interval(*curve.loc[months], truth)
    return claims


TRIALS = (retention,)
