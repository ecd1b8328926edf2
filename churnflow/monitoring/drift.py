"""Has a file to score moved further from the training rows than a fresh sample of them would?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from churnflow.arrays import Array, Ints
from churnflow.model.profile import BLANK, KNOWN, NOVEL, ColumnProfile

FALSE_ALARMS = 0.02
"""The chance that a fresh sample raises any warning at all. It is shared out over the checks."""

CHECKS_A_COLUMN = 3

LEAST_RISE = 0.02
"""A share of blank or out-of-range rows must rise by this much to matter, however sure it is."""

LEAST_SHIFT = 0.1
"""Likewise for the largest gap between the two cumulative distributions."""

MOST_GROWTH = 3
"""How far a column that grows with time may pass its greatest value, in training ranges."""

RARE = 20

LEVELS_NAMED = 3

TOLD_IN_FULL = 8
"""Of the findings that affect most rows. One more warning lists the rest."""


class Finding(NamedTuple):
    column: str
    rows: int
    text: str


class DriftDetector:
    """Tallies a file chunk by chunk, and then says what has moved."""

    def __init__(self, profiles: Sequence[ColumnProfile]) -> None:
        self.profiles = profiles
        self.histograms = [np.zeros(len(profile.counts), int) for profile in profiles]
        self.new_levels: list[Counter[str]] = [Counter() for _ in profiles]
        self.level = FALSE_ALARMS / (CHECKS_A_COLUMN * max(len(profiles), 1))
        self.rows_a_customer = 1.0

    def see(self, X: pd.DataFrame) -> None:
        for profile, histogram, new in zip(
            self.profiles, self.histograms, self.new_levels, strict=True
        ):
            cells = X[profile.name]
            histogram += profile.histogram(_without_growth(profile, cells))
            if profile.levels is not None:
                unseen = cells[~cells.isin(profile.levels)].value_counts()
                new.update(unseen[unseen > 0].head(LEVELS_NAMED).to_dict())

    def warnings(self, rows_a_customer: float = 1.0) -> list[str]:
        """Those that affect most rows come first. A customer's rows are evidence only once."""
        self.rows_a_customer = rows_a_customer
        found = chain(*map(self._findings, self.profiles, self.histograms, self.new_levels))
        findings = sorted(found, key=lambda finding: -finding.rows)
        told = [f"Column {each.column!r} {each.text}." for each in findings[:TOLD_IN_FULL]]
        rest = ", ".join(f"{each.column!r} ({each.rows:,})" for each in findings[TOLD_IN_FULL:])
        return [*told, f"More has drifted, in this many rows: {rest}."] if rest else told

    def _findings(
        self, profile: ColumnProfile, histogram: Ints, new: Counter[str]
    ) -> Iterator[Finding]:
        then, rows = profile.counts, int(histogram.sum())

        def finding(count: int, what: str, detail: str = "") -> Finding:
            affected = f"{count:,} of {rows:,} rows ({count / rows:.1%})"
            return Finding(profile.name, count, f"{what} {affected}{detail}")

        if self._risen(histogram[BLANK], rows, then[BLANK], then.sum(), LEAST_RISE):
            was = then[BLANK] / then.sum()
            yield finding(histogram[BLANK], "is blank in", f", against {was:.1%} in training")

        least = LEAST_RISE if profile.levels is None else 0
        if self._risen(histogram[NOVEL], rows, profile.expected_novelties, then.sum(), least):
            if profile.levels is None:
                yield finding(histogram[NOVEL], "is outside its training range in")
            else:
                named = ", ".join(repr(level) for level, _ in new.most_common(LEVELS_NAMED))
                yield finding(
                    histogram[NOVEL], "has levels that training did not, in", f": {named}"
                )
        elif shift := self._shift(profile, histogram):
            moved = round(shift * histogram[KNOWN].sum())
            yield finding(moved, "is distributed otherwise than in training, by at least")

    def _risen(
        self, count: int, rows: int, count_then: float, rows_then: float, least: float
    ) -> bool:
        """Is `count` improbably high, given that the training rate is itself only an estimate?"""
        if not rows or count / rows - count_then / rows_then <= least:
            return False
        count, rows = int(count / self.rows_a_customer), round(rows / self.rows_a_customer)
        others = max(rows_then - count_then, 1)
        return bool(
            betabinom.pmf(np.arange(count, rows + 1), rows, count_then + 1, others).sum()
            < self.level
        )

    def _shift(self, profile: ColumnProfile, histogram: Ints) -> float:
        """The Kolmogorov-Smirnov distance over the bins if significant and large, else 0."""
        now, then = _comparable(profile, histogram), _comparable(profile, profile.counts)
        if not now.any() or not then.any():
            return 0.0
        falls = now.cumsum() / now.sum() - then.cumsum() / then.sum()
        distance = float((falls if profile.grows else np.abs(falls)).max())
        spread = self.rows_a_customer / now.sum() + 1 / then.sum()
        critical = np.sqrt(np.log(2 / self.level) / 2 * spread)
        return distance if distance > max(critical, LEAST_SHIFT) else 0.0


def _without_growth(profile: ColumnProfile, cells: pd.Series) -> pd.Series:
    """What lies further out than time explains, such as days for months, is still novel."""
    if profile.edges is None or not profile.grows:
        return cells
    most = profile.edges[-1]
    return cells.mask(cells.between(most, most + MOST_GROWTH * np.ptp(profile.edges)), most)


def _comparable(profile: ColumnProfile, histogram: Array) -> Array:
    """The counts whose shares a fresh sample should repeat.

    Rare levels are known only because training happened to draw them, so it overstates their share.
    Together with the levels that it missed, it does not.
    """
    if profile.levels is None:
        return histogram[KNOWN]
    rare = profile.counts[KNOWN] < RARE
    return np.append(histogram[KNOWN][~rare], histogram[KNOWN][rare].sum() + histogram[NOVEL])
