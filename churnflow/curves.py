"""Each customer's survival curve, as a constant hazard within each band of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from churnflow.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """The first band starts at 0, and the last one's hazard goes on beyond its end.

    >>> curves = Curves(np.array([1.0, 10.0]), hazards=np.array([[0.5, 0.1]]))
    >>> curves.risk(start=0, horizon=1).round(2), curves.risk(start=1, horizon=1).round(2)
    (array([0.39]), array([0.1]))
    """

    ends: Floats
    """Of the bands."""
    hazards: Floats
    """(rows, bands): the rate of leaving, in a unit of time."""

    @classmethod
    def of(cls, scores: Floats) -> Self:
        """The curves that gave `scores`."""
        ends = scores[0, 0] if len(scores) else np.arange(1.0, scores.shape[-1] + 1)
        return cls(ends, scores[:, 1])

    @property
    def scores(self) -> Floats:
        """(rows, 2, bands). Each row has the bands' ends too, so any two models can be compared."""
        return np.stack(np.broadcast_arrays(self.ends, self.hazards), axis=-2)

    def take(self, rows: Array) -> Self:
        return type(self)(self.ends, self.hazards[rows])

    def hazard_between(self, start: Floats | float, stop: Floats | float) -> Floats:
        """The cumulative hazard. A time is one for all rows, or one for each."""
        return np.asarray((self.hazards * time_in_bands(self.ends, start, stop)).sum(axis=1))

    def risk(self, start: Floats | float, horizon: Floats | float) -> Floats:
        """The chance that one who has stayed until `start` leaves within the horizon."""
        return np.asarray(-np.expm1(-self.hazard_between(start, start + horizon)))

    def expected_life(self, start: Floats | float, limit: Floats | float) -> Floats:
        """How much of the next `limit` one who has stayed until `start` is expected to stay."""
        spent = self.hazards * time_in_bands(self.ends, start, start + limit)
        reaching = np.exp(spent - spent.cumsum(axis=1))
        return np.asarray((reaching * -np.expm1(-spent) / self.hazards).sum(axis=1))


def time_in_bands(ends: Floats, start: Floats | float, stop: Floats | float) -> Floats:
    """(rows, bands): how much of each stretch of time lies in each band. The last has no end."""
    lower, upper = np.r_[0, ends[:-1]], np.r_[ends[:-1], np.inf]
    start, stop = np.reshape(start, (-1, 1)), np.reshape(stop, (-1, 1))
    return np.asarray((np.minimum(stop, upper) - np.maximum(start, lower)).clip(min=0))
