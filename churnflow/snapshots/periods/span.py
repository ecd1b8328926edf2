"""The days that a table covers. A mistyped or post-dated line must not pass for its end."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints

MOST_STRAYS = 0.02
"""At most this share of the lines can be strays."""
SHORTEST_GAP_DAYS = 7
SPARSENESS = 20
"""Stray lines are at least this many times sparser than the lines next to them."""
FEWEST_LINES = 20
RECENT_DAYS = 90


@dataclass(frozen=True)
class Span:
    """The first and the last day of regular trade."""

    first: int
    last: int
    lull: float
    """For so many days it may have no line without having stopped."""
    lines: int
    longest_gap: float
    """The most days from one line to the next, among its last days."""
    has_rhythm: bool
    """Whether it has enough days for `longest_gap` to mean something."""

    @classmethod
    def of(cls, lines_by_day: pd.Series) -> Self:
        """The span of a table that has so many lines on each day."""
        days, lines = lines_by_day.index.to_numpy(np.float64), lines_by_day.to_numpy()
        lull = _long_gap(days) if lines.sum() >= FEWEST_LINES and len(days) > 2 else np.inf
        # The first day is found as the last one is, with time running backwards.
        first, last = -_last_day(-days[::-1], lines[::-1]), _last_day(days, lines)
        gaps = np.diff(days[days <= last][-RECENT_DAYS:])
        return cls(
            first, last, lull, int(lines.sum()), gaps.max(initial=1), len(gaps) >= FEWEST_LINES
        )

    def has_stopped(self, day: int) -> bool:
        return day - self.last > self.lull

    def is_silent_until(self, day: int) -> bool:
        """Whether it is then silent for longer than lately, which in a busy table is a day."""
        return self.has_stopped(day) or (self.has_rhythm and day - self.last >= self.longest_gap)


def _long_gap(days: Floats) -> float:
    return max(SHORTEST_GAP_DAYS, 3 * float(np.quantile(np.diff(days), 0.95)))


def _last_day(days: Floats, lines: Ints) -> int:
    """The day after which most lines are lacking, if they are too few to be a quiet spell."""
    later = lines.sum() - lines.cumsum()
    regular = np.flatnonzero(later > max(1, MOST_STRAYS * lines.sum()))
    if lines.sum() < FEWEST_LINES or not len(regular):
        return int(days[-1])
    # Each day from the edge on could be the last. It is, if the lines after it fall furthest short
    # of what the recent rate would give.
    edge = regular[-1] + 1
    recent = np.flatnonzero(later >= max(FEWEST_LINES, lines.sum() / 10))
    start = recent[-1] if len(recent) else 0
    rate = (later[start] - later[edge]) / (days[edge] - days[start])
    long_gap = _long_gap(days[: edge + 1])
    remaining = days[-1] - days[edge:]
    lacking = np.where(remaining > long_gap, rate * remaining - SPARSENESS * later[edge:], 0)
    return int(days[edge + lacking.argmax()] if lacking.max() > 0 else days[-1])
