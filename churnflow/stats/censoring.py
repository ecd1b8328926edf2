"""Means over customers of whom some were lost from sight before their outcome was known.

Each known outcome also stands for the like ones that were lost: it is weighted by the inverse of
the chance to be followed that long. That is Graf's Brier score, and for a share it is Kaplan-Meier.
"""

from typing import Self

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.stats.intervals import Estimate
from churnflow.target import Target


class FollowUp:
    """How long some rows were followed. Where times tie, leaving comes before being censored."""

    def __init__(self, time: Floats, ended: Mask, weight: Floats | None = None) -> None:
        self.time, self.ended = time, ended
        self._shares = (
            np.full(len(time), 1 / len(time)) if weight is None else weight / weight.sum()
        )
        self._moments, self._moment = np.unique(time, return_inverse=True)
        lost = self._by_moment(self._shares * ~ended)
        # Of those who could be lost at each moment, the share that was.
        self._losable = _later(self._by_moment(self._shares)) + lost
        self._loss = np.divide(lost, self._losable, out=np.zeros(len(lost)), where=lost > 0)
        self._kept = np.r_[1, np.cumprod(1 - self._loss)]

    @classmethod
    def of(cls, target: Target) -> Self:
        """The rows' time from their entry."""
        return cls(target.values - target.entries, target.ended, target.weights)

    def chance_to_reach(self, times: Floats | float) -> Floats:
        """The chance not to be censored before these times."""
        return np.asarray(self._kept[self._moments.searchsorted(times)])

    def left_by(self, horizon: float) -> Mask:
        return self.ended & (self.time <= horizon)

    def is_known_at(self, horizon: float) -> Mask:
        return self.ended | (self.time >= horizon)

    def weights_at(self, horizon: float) -> Floats:
        """How many rows each stands for. It is 0 for one that was censored before the horizon."""
        chances = self.chance_to_reach(np.minimum(self.time, horizon))
        return np.asarray(self.is_known_at(horizon) / chances)

    def mean_at(self, horizon: float, values: Floats) -> Estimate:
        """The mean of values from 0 to 1 that can be known only with the outcome by the horizon."""
        parts = self._shares * self.weights_at(horizon)
        mean = float(parts @ values)
        centred = parts * (values - mean)
        # A row that is censored hands its weight on to those who outlast it, and so has their mean
        # deviation. Each row pays for that at every moment at which it could have been censored.
        handed_on = _later(self._by_moment(centred)) * (self._moments < horizon)
        stayers = self._losable * (1 - self._loss)
        handed_on = np.divide(handed_on, stayers, out=np.zeros(len(stayers)), where=stayers > 1e-12)
        paid = np.r_[0, np.cumsum(handed_on * self._loss)][self._moment + ~self.ended]
        deviations = centred + self._shares * (handed_on[self._moment] * ~self.ended - paid)
        step = float(parts @ parts / parts.sum()) if parts.any() else 1.0
        return Estimate(mean, deviations, (-mean * step, (1 - mean) * step), (0.0, 1.0))

    def share_left(self, horizon: float) -> Estimate:
        """One less the Kaplan-Meier curve at the horizon.

        >>> rows = FollowUp(np.array([2.0, 3, 3, 5, 8]), np.array([True, True, False, True, False]))
        >>> round(rows.share_left(5).value, 2)
        0.7
        """
        return self.mean_at(horizon, self.left_by(horizon).astype(float))

    def brier(self, horizon: float, risks: Floats) -> Estimate:
        """The mean squared error of each row's chance to have left by the horizon."""
        return self.mean_at(horizon, np.square(self.left_by(horizon) - risks))

    def _by_moment(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._moment, values, len(self._moments)))


def _later(totals: Floats) -> Floats:
    """The sum of what comes after each moment."""
    return np.asarray(np.r_[totals[::-1].cumsum()[::-1][1:], 0])
