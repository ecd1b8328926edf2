"""What groups and drivers measure in some customers: a mean of their outcomes, or an effect.

A task supplies these, and so decides what is measured and in which words.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.campaigns.effects import CampaignRows, with_limits
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.bins import FEWEST_NAMED
from churnflow.metrics.weights import class_weights
from churnflow.stats.effects import rate_difference
from churnflow.stats.intervals import Estimate

HIGH, LOW = 1, -1
"""The two sides of the average on which a group can lie."""

OBSERVED_SHARE = 0.25
"""The outcomes' part in what the search for groups sees. Predictions alone are steadier, but a
smooth model blurs the edge of a sharp group."""

FLOOR = 0.05
"""Predictions far below this share of the mean are all as good as none."""

Figures = dict[str, float]


def share_in_words(share: float) -> str:
    """A share in whole per cent, with decimals where that would say too little.

    >>> [share_in_words(share) for share in (0.702, 0.0283, 0.0004, 0, 0.997)]
    ['70%', '2.8%', '0.04%', '0%', '99.7%']
    """
    if 0 < share < 0.00095:
        return f"{share:.2%}"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def points_in_words(effect: float) -> str:
    return f"{round(100 * effect, 1) + 0.0:+.1f}"


@dataclass(frozen=True)
class Words:
    """How an outcome is spoken of. The examples are churn's."""

    title: str
    """It heads the figure's column, which a task's outcomes share: "Churn rate"."""
    high: str
    """The heading of a group above the average: "At high risk"."""
    low: str
    finding: str
    """It has a place for the figure: "{} of them leave"."""
    total: str = ""
    """What a group has a share of, if the outcome adds up: "all leavers"."""
    spell: Callable[[float], str] = share_in_words
    axis: str = ""
    """It labels a chart, if the title would not tell this outcome from the others."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome(ABC):
    """One outcome of some rows. Every array has one entry a row."""

    rows: ScoredRows
    values: Array
    """What was observed."""
    predicted: Floats
    """What the model expects of the figure, without having learned from the row."""
    words: Words
    key: str = "rate"
    """The figure's name in JSON."""
    most_groups: Mapping[int, int] = field(default_factory=lambda: {HIGH: 3, LOW: 2})
    """How many groups may be named on each side."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What tells its groups in JSON from those of the task's other outcomes."""

    @cached_property
    def weights(self) -> Floats:
        """What each row counts for, which differs only where churners were over-sampled."""
        rows = self.rows
        return class_weights(rows.y, rows.base_rate) if rows.base_rate else np.ones(len(rows.y))

    @cached_property
    def customers(self) -> Ints:
        """A code for each row's customer, whose rows are not independent."""
        groups = self.rows.groups
        return np.arange(len(self.values)) if groups is None else pd.factorize(groups)[0]

    @abstractmethod
    def estimate(self, inside: Mask) -> Estimate:
        """The figure of these rows. Its deviations cover all rows, so two can be subtracted."""

    @abstractmethod
    def figures(self, inside: Mask, level: float = 0.95) -> Figures:
        """The figure of these rows with its interval, and what else is reported of them."""

    @abstractmethod
    def heading(self, side: int, figures: Figures) -> str: ...

    @abstractmethod
    def sentence(self, figures: Figures) -> str:
        """What is said of a group after its rule."""

    @abstractmethod
    def cells(self, figures: Figures) -> dict[str, str]:
        """A group's figures in a table, by their headings."""

    def is_harmed(self, figures: Figures) -> bool:
        """Whether a group must be left alone."""
        return False

    def can_measure(self, inside: Mask) -> bool:
        """Whether these are enough customers for a figure that tells nothing about any one."""
        return len(pd.unique(self.customers[inside])) >= FEWEST_NAMED

    def scores(self, side: int) -> Floats:
        """What the search for groups sees: a figure a row that is high for a group on this side."""
        return side * self.predicted

    def share(self, inside: Mask) -> float:
        return float(np.average(inside, weights=self.weights))

    def expected(self, inside: Mask) -> float:
        return float(np.average(self.predicted[inside], weights=self.weights[inside]))

    def gap(self, inside: Mask) -> Estimate:
        """The figure of these rows, less that of the others."""
        return _difference(self.estimate(inside), self.estimate(~inside))

    def _mean(self, inside: Mask) -> Estimate:
        total = self.weights[inside].sum()
        mean = float(self.weights[inside] @ self.values[inside] / total)
        # Each row would pull the mean this far if it were inside.
        pulls = self.weights * (self.values - mean) / total
        bounds = float(self.values.min()), float(self.values.max())
        return Estimate(mean, pulls * inside, (pulls.min(), pulls.max()), bounds)

    def _with_interval(self, figures: Figures, spell: Callable[[float], str]) -> str:
        value, low, high = (spell(figures[self.key + end]) for end in ("", "_low", "_high"))
        return f"{value} ({low} to {high})"


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Outcome):
    """The mean of the values, which is a rate if they are 0 or 1."""

    def scores(self, side: int) -> Floats:
        if side == HIGH:
            return self.predicted + OBSERVED_SHARE * (self.values - self.predicted)
        # Below the mean all predictions are close together, and only their ratios tell them apart.
        floor = FLOOR * float(np.abs(self.predicted).mean())
        return np.asarray(-np.log(self.predicted.clip(0) + floor))

    def estimate(self, inside: Mask) -> Estimate:
        mean = self._mean(inside)
        if not self.rows.base_rate:
            return mean
        # The number of rows in each class was not left to chance, so it adds nothing to the error.
        classes = self.rows.y
        centres = np.bincount(classes, mean.deviations) / np.bincount(classes)
        return replace(mean, deviations=mean.deviations - centres[classes])

    def figures(self, inside: Mask, level: float = 0.95) -> Figures:
        mean, share = self.estimate(inside), self.share(inside)
        low, high = mean.interval(self.rows.groups, level)
        overall = float(np.average(self.values, weights=self.weights))
        figures = {self.key: mean.value, f"{self.key}_low": low, f"{self.key}_high": high}
        figures |= {"share": share, "overall": overall}
        if self.words.total and overall:
            figures["share_of_total"] = share * mean.value / overall
        return figures

    def heading(self, side: int, figures: Figures) -> str:
        return self.words.high if side == HIGH else self.words.low

    def sentence(self, figures: Figures) -> str:
        words, size = self.words, f"{share_in_words(figures['share'])} of customers"
        if words.total:
            size += f" and {share_in_words(figures['share_of_total'])} of {words.total}"
        finding = words.finding.format(words.spell(figures[self.key]))
        return f"They are {size}: {finding}, against {words.spell(figures['overall'])} overall."

    def cells(self, figures: Figures) -> dict[str, str]:
        cells = {self.words.title: self._with_interval(figures, self.words.spell)}
        if self.words.total:
            cells[f"Share of {self.words.total}"] = share_in_words(figures["share_of_total"])
        return cells


@dataclass(frozen=True, eq=False, kw_only=True)
class Effect(Outcome):
    """What a randomised offer does to a rate, in the wanted direction."""

    sign: int
    """-1 if the offer should lower the rate, and 1 if it should raise it."""
    key: str = "effect"

    @cached_property
    def treated(self) -> Mask:
        return self.rows.target.treated

    def can_measure(self, inside: Mask) -> bool:
        in_arms = inside & self.treated, inside & ~self.treated
        return all(map(super().can_measure, in_arms))

    def estimate(self, inside: Mask) -> Estimate:
        treated, controls = self._mean(inside & self.treated), self._mean(inside & ~self.treated)
        return _difference(treated, controls) if self.sign > 0 else _difference(controls, treated)

    def figures(self, inside: Mask, level: float = 0.95) -> Figures:
        rows = CampaignRows(self.values, self.treated, self.sign, self.customers).take(inside)
        events, sizes = rows.rates * rows.sizes, rows.sizes
        found = rate_difference(events[0], sizes[0], events[1], sizes[1], level)
        limits = self.sign * np.array([found.difference, found.low, found.high])
        effect = with_limits(self.key, limits + 0.0)  # not -0.0
        treated, controls = map(float, rows.rates)
        arms = {"treated_rate": treated, "control_rate": controls}
        return effect | arms | {"share": self.share(inside)}

    def is_harmed(self, figures: Figures) -> bool:
        return figures["effect_high"] < 0

    def heading(self, side: int, figures: Figures) -> str:
        # To differ from the others is not yet to be helped, or harmed.
        if side == HIGH:
            return self.words.high if figures["effect_low"] > 0 else "Best response to the offer"
        return self.words.low if self.is_harmed(figures) else "Least helped by the offer"

    def sentence(self, figures: Figures) -> str:
        share, treated, controls = (
            share_in_words(figures[key]) for key in ("share", "treated_rate", "control_rate")
        )
        finding = self.words.finding.format(treated)
        said = f"They are {share} of the campaign: {finding} with the offer, {controls} without."
        return f"{said} Leave them alone." if self.is_harmed(figures) else said

    def cells(self, figures: Figures) -> dict[str, str]:
        return {
            "With the offer": share_in_words(figures["treated_rate"]),
            "Without": share_in_words(figures["control_rate"]),
            self.words.title: self._with_interval(figures, self.words.spell),
        }


def _difference(first: Estimate, second: Estimate) -> Estimate:
    steps = min(first.steps[0], -second.steps[1]), max(first.steps[1], -second.steps[0])
    return Estimate(first.value - second.value, first.deviations - second.deviations, steps)
