"""Repeat a trial in each setting, and tally what it claimed."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.simulations.settings import Setting

LEAST_COVERAGE = 0.93
MOST_FALSE = 0.07
MOST_WIDTH = 1.3


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    truth: float


Claims = Mapping[str, Interval | bool]
"""By the name of its row: an interval, or whether a false verdict was given."""

Trial = Callable[[Setting, np.random.Generator], Claims]
"""Draws one sample, and runs the product on it. It claims nothing where it does not apply."""


def repeat(trial: Trial, setting: Setting, trials: int) -> dict[str, list[Interval | bool]]:
    """Seeded by name, so that a cell does not depend on which others are run."""
    rng = np.random.default_rng(zlib.crc32(f"{trial.__name__} {setting.name}".encode()))
    rows = defaultdict(list)
    for _ in range(trials):
        for name, claim in trial(setting, rng).items():
            rows[name].append(claim)
    return rows


def coverage(intervals: Sequence[Interval]) -> tuple[float, float]:
    """The share that hold the truth, and their mean width over the central 95% of the errors."""
    estimate, low, high, truth = np.array(intervals).T
    needed = np.ptp(np.quantile(estimate - truth, [0.025, 0.975]))
    ratio = np.mean(high - low) / needed if needed > 1e-6 else np.nan
    return float(np.mean((low <= truth) & (truth <= high))), float(ratio)


def cell(claims: Sequence[Interval | bool]) -> str:
    """A figure that misses its target is bold."""
    if not isinstance(claims[0], Interval):
        false = np.mean(claims)
        return _shown(f"{100 * false:.1f}", false > MOST_FALSE)
    covered, ratio = coverage(claims)
    width = "" if np.isnan(ratio) else f" ({_shown(f'{ratio:.2f}', round(ratio, 2) > MOST_WIDTH)})"
    return _shown(f"{100 * covered:.1f}", covered < LEAST_COVERAGE) + width


def table(chosen: Iterable[Trial], settings: Sequence[Setting], trials: int) -> Iterable[str]:
    """The lines of a Markdown table."""
    yield _line(["Interval, or false verdict", *(setting.name for setting in settings)])
    yield "|---" * (len(settings) + 1) + "|"
    for trial in chosen:
        columns = [repeat(trial, setting, trials) for setting in settings]
        for name in dict.fromkeys(name for column in columns for name in column):
            yield _line([name, *(cell(each[name]) if name in each else "" for each in columns)])


def _shown(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
