"""The share who last to each time, from lives of which only a part was seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite

CRITICAL = float(ndtri(0.975))


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """A step function. Each array has an entry for each `time`, which holds until the next."""

    time: Floats
    survival: Floats
    """The share whose event comes later than `time`."""
    low: Floats
    high: Floats
    """The limits of the 95% interval at each time. They are NaN once `survival` is 0."""

    def at(self, times: ArrayLike) -> Self:
        """The curve at other times. After its last it stays level."""
        times = np.asarray(times, np.float64)
        step = np.searchsorted(self.time, times, "right")
        survival, low, high = (
            np.append(1.0, each)[step] for each in (self.survival, self.low, self.high)
        )
        return type(self)(times, survival, low, high)


def kaplan_meier(
    time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None
) -> SurvivalCurve:
    """Kaplan and Meier's survival curve, with Greenwood's 95% interval on the log-log scale.

    >>> curve = kaplan_meier([2, 3, 3, 5, 8], event=[1, 1, 0, 1, 0])
    >>> curve.time.tolist(), curve.survival.round(2).tolist()
    ([2.0, 3.0, 5.0, 8.0], [0.8, 0.6, 0.3, 0.3])

    Parameters
    ----------
    time : each one's age at their event, or when they were last seen without it.
    event : 1 if the event came at `time`, and 0 if they were censored then.
    entry : the age from which each was watched, if not from the start. One is at risk at t if
        entry < t <= time. Without it, those who had already lasted would flatter the curve.
    """
    ends = as_finite(time, "time", np.size(time))
    events = as_finite(event, "event", len(ends))
    if not len(ends) or (ends < 0).any() or not np.isin(events, (0, 1)).all():
        raise InputError("Give at least one time, none negative, and an event of 0 or 1 for each.")
    starts = np.full(len(ends), -np.inf)
    if entry is not None:
        starts = as_finite(entry, "entry", len(ends))
    if (starts > ends).any():
        raise InputError(f"{(starts > ends).sum():,} entries are later than their times.")
    watched = starts < ends
    times, step = np.unique(ends[watched], return_inverse=True)
    exits, deaths = np.bincount(step), np.bincount(step, events[watched])
    at_risk = np.searchsorted(np.sort(starts[watched]), times) - (exits.cumsum() - exits)
    survival = np.cumprod(1 - deaths / at_risk)
    # The log-log scale has no room for 0 or 1. At 1 the limits are 1 too, and at 0 they are NaN.
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(deaths / (at_risk * (at_risk - deaths))))
        power = np.exp(CRITICAL * error / -np.log(survival))
        return SurvivalCurve(times, survival, survival**power, survival ** (1 / power))
