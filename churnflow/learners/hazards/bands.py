"""Cutting time into bands, in each of which the hazard is taken to be constant.

The bands follow the life table, so that a renewal in which many leave gets one to itself. They are
grouped into a few stages, and a customer's relative risk may differ from one stage to the next.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from churnflow.arrays import Floats, Ints
from churnflow.learners.hazards.life_table import exit_times, resolution
from churnflow.target import Target

MOST_BANDS, MOST_STAGES = 16, 4
CANDIDATES = 100
"""A band can end at so many quantiles of the leavers' durations."""

FEWEST_IN_BAND, FEWEST_IN_STAGE = 10, 50
"""In leavers."""

LEAST_GAIN = 5.0
"""In log-likelihood. The best of many cuts gains nearly this by chance."""

SPIKE = 2.0
"""A band with so many times the hazard of its neighbours is a renewal, or the like."""

LAST_FOLLOWED, LAST_SHARE = 20, 0.002
"""The curves reach as far as so many rows were followed, and at least this share of all."""


class Bands(NamedTuple):
    ends: tuple[float, ...]
    stages: tuple[int, ...]
    """Each band's stage, from 0."""

    @classmethod
    def learn(cls, target: Target, first_stage: float | None = None) -> Self:
        """`first_stage` is where that must end, if the time up to it matters most."""
        reach = max(reach_of(target), first_stage or 0)
        left_at = target.values[target.ended]
        fixed = [first_stage] if first_stage else []
        later = left_at[left_at > first_stage] if first_stage else left_at
        stages = min(MOST_STAGES - len(fixed), len(later) // FEWEST_IN_STAGE)
        stage_ends = np.union1d(fixed, _quantiles(later, stages))
        stage_ends = stage_ends[(stage_ends > 0) & (stage_ends < reach)]

        fine = _quantiles(left_at, CANDIDATES)
        # A duration that is several of the quantiles may need a band of its own.
        common = fine[1:][np.diff(fine) == 0] - resolution(target.values)
        grid = np.unique(np.r_[fine, common, stage_ends])
        grid = np.r_[0, grid[(grid > 0) & (grid < reach)], reach]
        totals = _Totals.of(target, grid)
        cuts = totals.refined([0, *grid.searchsorted(stage_ends), len(grid) - 1])
        ends = grid[cuts[1:]]
        stage = np.where(totals.spikes(cuts), MOST_STAGES, stage_ends.searchsorted(ends))
        return cls(tuple(ends.tolist()), tuple(np.unique(stage, return_inverse=True)[1].tolist()))


def reach_of(target: Target) -> float:
    """How far the durations can be trusted to show the hazard."""
    longest = np.sort(target.values[target.values > 0])[::-1]
    enough = max(LAST_FOLLOWED, round(LAST_SHARE * len(longest)))
    return round_figure(float(longest[:enough][-1]))


def round_figure(time: float) -> float:
    """The time to two digits, as a model stores nobody's exact duration."""
    return float(f"{time:.2g}")


def _quantiles(durations: Floats, parts: int) -> Floats:
    """The durations that cut these into equal parts. Only one that many share stays exact."""
    if parts < 2:
        return np.zeros(0)
    found = np.quantile(durations, np.arange(1, parts) / parts, method="lower")
    is_shared = [(durations == each).sum() >= FEWEST_IN_BAND for each in found]
    return np.sort(np.where(is_shared, found, list(map(round_figure, found))))


class _Totals(NamedTuple):
    """The leavers and the time at risk up to each point of a grid. A cut is a point's position."""

    events: Floats
    exposure: Floats

    @classmethod
    def of(cls, target: Target, grid: Floats) -> Self:
        exits, entries, weights = exit_times(target), target.entries, target.weights
        events = [weights @ (target.ended & (exits <= time)) for time in grid]
        exposure = [weights @ (np.minimum(exits, time) - entries).clip(min=0) for time in grid]
        return cls(np.array(events), np.array(exposure))

    def refined(self, cuts: list[int]) -> Ints:
        """Add cuts, while some stretch within a band has a clearly other hazard than the rest."""
        while len(cuts) < MOST_BANDS:
            gain, *stretch = max(self._best_stretch(*band) for band in pairwise(cuts))
            if gain < LEAST_GAIN:
                break
            cuts = sorted({*cuts, *map(int, stretch)})
        return np.array(cuts)

    def spikes(self, cuts: Ints) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            hazards = np.diff(self.events[cuts]) / np.diff(self.exposure[cuts])
        beside = np.maximum(np.r_[np.inf, hazards[:-1]], np.r_[hazards[1:], 0])
        return np.asarray(hazards > SPIKE * beside)

    def _best_stretch(self, first: int, last: int) -> tuple[float, int, int]:
        """The gain in Poisson likelihood from cutting a band in two or three, and the two cuts."""
        low, high = np.add(np.triu_indices(last - first + 1, 1), first)
        parts = [(first, low), (low, high), (high, last)]
        gains = sum(self._likelihood(*part) for part in parts) - self._likelihood(first, last)
        # The second cut has to earn its place as well.
        gains = gains - LEAST_GAIN / 2 * ((low > first) & (high < last))
        best = int(np.argmax(np.nan_to_num(gains, nan=-np.inf)))
        return float(np.nan_to_num(gains[best], nan=-np.inf)), low[best], high[best]

    def _likelihood(self, low: Ints | int, high: Ints | int) -> Floats:
        """That of a band at its own hazard. It is NaN if the band has too little to go by."""
        events = self.events[high] - self.events[low]
        exposure = self.exposure[high] - self.exposure[low]
        # A band may lack leavers if it would have had enough of them at the overall rate.
        expected = exposure * self.events[-1] / self.exposure[-1]
        is_usable = (exposure > 0) & (np.maximum(events, expected) >= FEWEST_IN_BAND)
        with np.errstate(invalid="ignore", divide="ignore"):
            likelihood = np.where(is_usable, xlogy(events, events / exposure), np.nan)
        return np.where(np.equal(low, high), 0, likelihood)
