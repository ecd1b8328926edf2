"""Has a file to score moved further from the training rows than a fresh sample of them would?"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.inspection.contributions import Predict
from churnflow.learners.intervals import interval_counts
from churnflow.model.profile import BLANK, KNOWN, NOVEL, ColumnProfile
from churnflow.monitoring.damage import damages, drawn_rows
from churnflow.monitoring.symptoms import Observed, symptoms
from churnflow.notices import Notice
from churnflow.schema.levels import PSEUDONYM

FALSE_ALARMS = 0.02
"""The chance that a fresh sample raises any warning at all. It is shared out over the checks."""

CHECKS_A_COLUMN = 4

LEAST_RISE = 0.02
"""A share of blank or out-of-range rows must rise by this much to matter, however sure it is."""

LEAST_SHIFT = 0.1
"""Likewise for the largest gap between the two cumulative distributions."""

MOST_GROWTH = 3
"""How far a column that grows with time may pass its greatest value, in training ranges."""

RARE = 20
"""A level with fewer training rows is compared only together with the other rare ones."""

LEVELS_NAMED = 3

TOLD_IN_FULL = 8
"""So many findings get a warning each. One more warning lists the rest."""

SAMPLE_ROWS = 3000

LEAST_DAMAGE = 0.15
"""A broken column spoils a list if it moves the predictions by this share of their spread."""


class Finding(NamedTuple):
    column: str
    rows: int
    text: str


@dataclass(frozen=True)
class Drift:
    warnings: list[Notice]
    """All that has moved. Those that affect most rows come first."""
    breaks: dict[str, Notice]
    """By column, what looks like a fault in the export, and would spoil the list."""

    def check(self, file: str, *, strict: bool) -> None:
        """Stop at a break, and with `strict` at any drift."""
        if self.breaks:
            heading = f"{file} is unlike the training table, so no list was written:"
            advice = "Correct the export. If a change is real, name its column in --allow-drift."
            raise InputError("\n".join([heading, *self.breaks.values(), advice]))
        if strict and self.warnings:
            heading = f"{file} has drifted, so no list was written:"
            advice = "Columns that may move can be named in --allow-drift."
            raise InputError("\n".join([heading, *self.warnings, advice]))


class DriftDetector:
    """Tallies a file chunk by chunk, and then says what has moved."""

    def __init__(self, profiles: Sequence[ColumnProfile], allowed: Collection[str] = ()) -> None:
        """Watch all the features of a model, of which the `allowed` ones may move."""
        self.profiles, self.allowed = profiles, allowed
        self.histograms = {each.name: np.zeros(len(each.counts), int) for each in profiles}
        self.new_levels: dict[str, Counter[str]] = defaultdict(Counter)
        self.level = FALSE_ALARMS / (CHECKS_A_COLUMN * max(len(profiles), 1))
        self.rows_a_customer = 1.0
        self._random = np.random.default_rng(0)
        self._lowest = np.zeros(0)
        self._candidates: list[pd.DataFrame] = []  # for the sample, by their random numbers

    def see(self, X: pd.DataFrame) -> None:
        """Tally a chunk's features."""
        for profile in self.profiles:
            cells = X[profile.name]
            histogram = _histogram(profile, cells)
            self.histograms[profile.name] += histogram
            if profile.levels is not None and histogram[NOVEL]:
                unseen = cells[~cells.isin(profile.levels)].value_counts()
                most = unseen[unseen > 0].head(LEVELS_NAMED)
                self.new_levels[profile.name].update(most.to_dict())
        # The rows with the lowest random numbers are the same sample however the file is cut.
        numbers = self._random.random(len(X))
        self._lowest = np.sort(np.append(self._lowest, numbers))[:SAMPLE_ROWS]
        chosen = np.flatnonzero(numbers <= self._lowest.max(initial=0))
        self._candidates.append(X.take(chosen).set_axis(numbers[chosen]))

    def result(self, predict: Predict, rows_a_customer: float = 1.0) -> Drift:
        """Say what has moved, and which of it changes what the model would `predict`."""
        warnings = self.warnings(rows_a_customer)
        return Drift(warnings, self._breaks(predict) if warnings else {})

    def warnings(self, rows_a_customer: float = 1.0) -> list[Notice]:
        """Say what has moved. A customer's several rows count as evidence only once."""
        self.rows_a_customer = rows_a_customer
        findings = [each for each in self._all_findings() if each.column not in self.allowed]
        told = [f"Column {each.column!r} {each.text}." for each in findings[:TOLD_IN_FULL]]
        if rest := [f"{each.column!r} ({each.rows:,})" for each in findings[TOLD_IN_FULL:]]:
            told.append(f"More has drifted, in this many rows: {', '.join(rest)}.")
        return [Notice("drift", text) for text in told]

    def _breaks(self, predict: Predict) -> dict[str, Notice]:
        """Find the columns that look broken, and whose repair would move the predictions."""
        largest = {each.column: each for each in reversed(self._all_findings())}
        categories = [each.name for each in self.profiles if each.levels is not None]
        sample = pd.concat(self._candidates).sort_index().iloc[:SAMPLE_ROWS]
        sample = sample.astype(dict.fromkeys(categories, "category"))
        # A small file is repeated, so that it meets rare values among those that are drawn.
        sample = pd.concat([sample] * (SAMPLE_ROWS // len(sample)), ignore_index=True)
        drawn = drawn_rows(self.profiles, len(sample))
        columns = [
            Observed(each, self.histograms[each.name], sample[each.name], drawn[each.name])
            for each in self.profiles
        ]
        customers = self.histograms[self.profiles[0].name].sum() / self.rows_a_customer
        found = symptoms(columns, largest, customers / self.profiles[0].counts.sum())
        found = {name: each for name, each in found.items() if name not in self.allowed}
        if not found:
            return {}
        damage = damages(predict, sample, drawn, {name: found[name].repaired for name in found})
        return {
            name: Notice("broken", f"Column {name!r} {found[name].text}: it {largest[name].text}.")
            for name in sorted(found, key=lambda name: -damage[name])
            if damage[name] >= LEAST_DAMAGE
        }

    def _all_findings(self) -> list[Finding]:
        found = chain(*map(self._findings, self.profiles))
        return sorted(found, key=lambda finding: -finding.rows)

    def _findings(self, profile: ColumnProfile) -> Iterator[Finding]:
        histogram, new = self.histograms[profile.name], self.new_levels[profile.name]
        then, rows = profile.counts, int(histogram.sum())

        def finding(count: int, what: str, detail: str = "") -> Finding:
            affected = f"{count:,} of {rows:,} rows ({count / rows:.1%})"
            return Finding(profile.name, count, f"{what} {affected}{detail}")

        if self._risen(histogram[BLANK], rows, then[BLANK], then.sum(), LEAST_RISE):
            was = then[BLANK] / then.sum()
            yield finding(histogram[BLANK], "is blank in", f", against {was:.1%} in training")

        least = LEAST_RISE if profile.levels is None else 0  # any new level may be a renamed one
        if self._risen(histogram[NOVEL], rows, profile.expected_novelties, then.sum(), least):
            if profile.levels is None:
                yield finding(histogram[NOVEL], "is outside its training range in")
            else:
                named = ", ".join(repr(level) for level, _ in new.most_common(LEVELS_NAMED))
                what = "has levels that training did not, in"
                yield finding(histogram[NOVEL], what, f": {named}")
        elif shift := self._shift(profile, histogram):
            moved = round(shift * histogram[KNOWN].sum())
            yield finding(moved, "is distributed otherwise than in training, by at least")
        elif (gone := self._vanished(profile, histogram)).any():
            expected = round(rows * then[KNOWN][gone].sum() / then.sum())
            what = _spelled(profile, gone)
            yield finding(expected, f"has no row with {what}, where training would have")

    def _vanished(self, profile: ColumnProfile, histogram: Ints) -> Mask:
        """Mark the levels, or a number's end bins, that are too common to be absent by chance."""
        then, rows = profile.counts[KNOWN], histogram[KNOWN].sum() / self.rows_a_customer
        absent = (histogram[KNOWN] == 0) & (then > 0)
        if profile.edges is not None:
            # Values that rise leave the lowest bins empty, so only a flag's lowest counts.
            absent[:-1] &= len(then) == 2 and not profile.grows
        others = np.maximum(then.sum() - then, 1)
        chance = _beta_binomial(0, round(rows), np.maximum(then, 1e-9), others)
        return np.asarray(absent & (chance < self.level / max(len(then), 1)))

    def _risen(
        self, count: int, rows: int, count_then: float, rows_then: float, least: float
    ) -> bool:
        """Tell whether `count` is improbably high, given that training's rate is an estimate."""
        if not rows or count / rows - count_then / rows_then <= least:
            return False
        count, rows = int(count / self.rows_a_customer), round(rows / self.rows_a_customer)
        others = max(rows_then - count_then, 1)
        # The chances fall from `count` on, so the first often shows that their sum is small.
        if _beta_binomial(count, rows, count_then + 1, others) * (rows + 1) < self.level:
            return True
        tail = _beta_binomial(np.arange(count, rows + 1), rows, count_then + 1, others).sum()
        return bool(tail < self.level)

    def _shift(self, profile: ColumnProfile, histogram: Ints) -> float:
        """Return the Kolmogorov-Smirnov distance over the bins if significant and large, else 0."""
        now, then = _comparable(profile, histogram), _comparable(profile, profile.counts)
        if not now.any() or not then.any():
            return 0.0
        falls = now.cumsum() / now.sum() - then.cumsum() / then.sum()
        distance = float((falls if profile.grows else np.abs(falls)).max())
        spread = self.rows_a_customer / now.sum() + 1 / then.sum()
        critical = np.sqrt(np.log(2 / self.level) / 2 * spread)
        return distance if distance > max(critical, LEAST_SHIFT) else 0.0


def _spelled(profile: ColumnProfile, gone: Mask) -> str:
    if profile.levels is None:
        return "its highest values" if gone[-1] else "its lowest value"
    levels = [level for level in compress(profile.levels, gone) if not PSEUDONYM.fullmatch(level)]
    return ", ".join(map(repr, levels[:LEVELS_NAMED])) or "some rare levels"


def _histogram(profile: ColumnProfile, cells: pd.Series) -> Array:
    """Values that time has raised count as the greatest. Those further out stay novel."""
    histogram = profile.histogram(cells)
    if histogram[NOVEL] and profile.edges is not None and profile.grows:
        near = profile.edges[-1] + np.array([0, MOST_GROWTH * np.ptp(profile.edges)])
        _blank, _below, grown, _beyond = interval_counts(cells.to_numpy(), near)
        histogram[NOVEL] -= grown
        histogram[-1] += grown
    return histogram


def _beta_binomial(count: int | Ints, rows: int, a: float | Floats, b: float | Floats) -> Floats:
    """Return the chance of `count` among `rows`, if their rate has the distribution Beta(a, b).

    >>> _beta_binomial(np.arange(3), 2, 2, 1).round(3).tolist()
    [0.167, 0.333, 0.5]
    """
    log_ways = -np.log(rows + 1) - betaln(rows - count + 1, count + 1)
    return np.asarray(np.exp(log_ways + betaln(count + a, rows - count + b) - betaln(a, b)))


def _comparable(profile: ColumnProfile, histogram: Array) -> Array:
    """Return the counts whose shares a fresh sample should repeat.

    Rare levels are known only because training happened to draw them, so it overstates their share.
    Together with the levels that it missed, it does not.
    """
    if profile.levels is None:
        return histogram[KNOWN]
    rare = profile.counts[KNOWN] < RARE
    return np.append(histogram[KNOWN][~rare], histogram[KNOWN][rare].sum() + histogram[NOVEL])
