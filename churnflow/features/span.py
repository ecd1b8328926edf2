"""The days that a log covers. A mistyped or post-dated line must not pass for its end."""

import numpy as np

from churnflow.arrays import Floats, Ints

MOST_STRAYS = 0.02
"""As a share of the lines."""
SHORTEST_GAP_DAYS = 7
SPARSENESS = 20
"""Stray lines are at least this many times sparser than the lines next to them."""
FEWEST_LINES = 20


def span_of(times: Floats) -> tuple[int, int]:
    """The first and the last day of regular trade."""
    days, lines = np.unique(np.floor(times[~np.isnan(times)]), return_counts=True)
    return -_last_day(-days[::-1], lines[::-1]), _last_day(days, lines)


def _last_day(days: Floats, lines: Ints) -> int:
    """The day after which most lines are lacking, if they are too few to be a quiet spell."""
    later = lines.sum() - lines.cumsum()
    regular = np.flatnonzero(later > max(1, MOST_STRAYS * lines.sum()))
    if lines.sum() < FEWEST_LINES or not len(regular):
        return int(days[-1])
    edge = regular[-1] + 1
    recent = np.flatnonzero(later >= max(FEWEST_LINES, lines.sum() / 10))
    start = recent[-1] if len(recent) else 0
    rate = (later[start] - later[edge]) / (days[edge] - days[start])
    long_gap = max(SHORTEST_GAP_DAYS, 3 * np.quantile(np.diff(days[: edge + 1]), 0.95))
    remaining = days[-1] - days[edge:]
    lacking = np.where(remaining > long_gap, rate * remaining - SPARSENESS * later[edge:], 0)
    return int(days[edge + lacking.argmax()] if lacking.max() > 0 else days[-1])
