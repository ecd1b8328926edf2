"""Who left in each band of time, and how long each customer was at risk in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from churnflow.arrays import Floats
from churnflow.curves import time_in_bands
from churnflow.target import Target

PRIOR_EVENTS = 0.5
"""Each band gets this many more at the overall rate, so that none has a hazard of 0."""


@dataclass(frozen=True, eq=False)
class LifeTable:
    """Both arrays are (rows, bands), and count each row by its weight."""

    events: Floats
    exposure: Floats

    @classmethod
    def of(cls, target: Target, ends: Floats) -> Self:
        exits, weights = exit_times(target), target.weights
        events = np.zeros((len(target), len(ends)))
        events[np.arange(len(target)), ends[:-1].searchsorted(exits)] = weights * target.ended
        return cls(events, weights[:, None] * time_in_bands(ends, target.entries, exits))

    def baseline(self, relative_risks: Floats | float = 1.0) -> Floats:
        """Each band's hazard at a relative risk of 1, which is Breslow's estimate."""
        events, exposure = self.events.sum(axis=0), (self.exposure * relative_risks).sum(axis=0)
        overall = max(events.sum(), PRIOR_EVENTS) / exposure.sum()
        return np.asarray((events + PRIOR_EVENTS) / (exposure + PRIOR_EVENTS / overall))


def resolution(durations: Floats) -> float:
    """The usual step between durations, which is 1 if they are whole months."""
    steps = np.diff(np.unique(durations))
    return float(np.median(steps)) if len(steps) else 1.0


def exit_times(target: Target) -> Floats:
    """When each row stopped being at risk.

    Whoever left in their third month did so in its middle, on average. That also gives some time at
    risk to one who left at once, with a duration of 0.
    """
    half = resolution(target.values) / 2
    left_at = np.maximum(target.values - half, target.entries + half)
    return np.where(target.ended, left_at, target.values)
