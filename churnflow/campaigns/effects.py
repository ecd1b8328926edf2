"""What a randomised campaign did: to all its customers, and to groups of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import chi2

from churnflow.arrays import Floats, Ints, Mask
from churnflow.stats.effects import rate_difference, sum_of, wilson
from churnflow.terms import Terms

FEWEST_EXPECTED = 3
"""A group is compared with others if its smaller arm expects this many of the rarer outcome.
Acceptance is a ratio, and is given if the controls expect this many unwanted outcomes."""

MOST_BANDS, BAND_ROWS = 5, 30
"""A band needs this many rows of the smaller arm."""


@dataclass(frozen=True, eq=False)
class CampaignRows:
    y: Ints
    """1 for the positive label."""
    treated: Mask
    sign: int
    """-1 if the offer should prevent that label, and 1 if it should raise it."""
    groups: Ints | None = None
    weights: Floats | None = None
    """How many of the treated each control stands for, where that differs between strata."""

    @classmethod
    def stratified(
        cls, y: Ints, treated: Mask, sign: int, groups: Ints | None, strata: Ints
    ) -> Self:
        """Each stratum's controls stand for its own treated. Every stratum has both arms."""
        if not np.ptp(strata):
            return cls(y, treated, sign, groups)
        shares = pd.Series(treated).groupby(strata).transform("mean").to_numpy()
        return cls(y, treated, sign, groups, np.where(treated, 1, shares / (1 - shares)))

    def take(self, rows: Mask) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.y[rows], self.treated[rows], self.sign, groups, weights)

    @property
    def has_both_arms(self) -> bool:
        return bool(self.treated.any() and not self.treated.all())

    @cached_property
    def sizes(self) -> Floats:
        """The independent rows that the treated are worth, and the controls."""
        return np.array([self.take(arm)._independent_rows() for arm in self._arms])

    @cached_property
    def rates(self) -> Floats:
        return np.array([self._mean(self.y, arm) for arm in self._arms])

    @property
    def counts(self) -> dict[str, float]:
        counts = dict(zip(("treated", "controls"), map(int, self._arms.sum(axis=1)), strict=True))
        if not self.has_both_arms:
            return dict(counts)
        return counts | dict(zip(("treated_rate", "control_rate"), self.rates, strict=True))

    @cached_property
    def effect(self) -> dict[str, float]:
        events, sizes = self.rates * self.sizes, self.sizes
        found = rate_difference(events[0], sizes[0], events[1], sizes[1])
        effect = self.sign * np.array([found.difference, found.low, found.high]) + 0.0
        saved = with_limits("saved", effect * self.treated.sum())
        return with_limits("effect", effect) | {"p_value": found.pvalue} | saved

    @property
    def acceptance(self) -> dict[str, float]:
        """The effect as a share of the controls' unwanted outcomes. The limits are the ratios at
        which Newcombe's interval of the one rate less that multiple of the other ends at 0."""
        unwanted = self.rates if self.sign < 0 else 1 - self.rates
        (a, a_low, a_high), (b, b_low, b_high) = map(wilson, unwanted, self.sizes)
        if not b or np.average(unwanted, weights=self.sizes) * self.sizes[1] < FEWEST_EXPECTED:
            return {}
        ratios = [a / b]
        for top, bottom, side in (a_low, b_high, -1), (a_high, b_low, 1):
            up, down = top * (2 * a - top), bottom * (2 * b - bottom)
            root = np.sqrt(max((a * b) ** 2 - up * down, 0))
            ratios.append((up / (a * b + root) if up else 0) if side < 0 else (a * b + root) / down)
        return with_limits("acceptance", 1 - np.array(ratios))

    def profit(self, terms: Terms, value: Floats) -> dict[str, float]:
        """Over what the treated would have brought in without the offer."""
        counted = value if not self.y.any() else value[self.y == 1]
        # Unequal values make each arm's sum as noisy as fewer events of this size would.
        unit = np.square(counted).sum() / counted.sum() if counted.any() else 0.0
        largest = max(unit, np.square(value).sum() / value.sum() if value.any() else 0.0)
        amounts = []
        for arm, size in zip(self._arms, self.sizes, strict=True):
            mean = self._mean(value * self.y, arm)
            scale = max(largest, mean)
            amounts.append(scale * wilson(mean / scale, size) if scale else np.zeros(3))
        # Profit is a sum of the arms' parts, each with its limits. The values are in the amounts.
        rate = wilson(self.rates[0], self.sizes[0])
        stayed = rate if self.sign > 0 else 1 - rate
        of_treated = replace(terms, value=1.0).profit(self.sign * amounts[0], stayed)
        each = np.array(sum_of(of_treated, -self.sign * amounts[1]))
        return with_limits("profit", each * self.treated.sum())

    def bands(self, scores: Floats) -> pd.Categorical:
        """Of equal size, and named by their scores, the highest first."""
        count = np.clip(self._arms.sum(axis=1).min() // BAND_ROWS, 1, MOST_BANDS)
        edges = np.quantile(scores, np.arange(1, count) / count)
        codes = np.unique(-np.searchsorted(edges, scores), return_inverse=True)[1]
        ends = pd.Series(scores).groupby(codes).agg(["min", "max"]).itertuples()
        names = [f"{place + 1}: {low:.1%} to {high:.1%}" for place, low, high in ends]
        return pd.Categorical.from_codes(codes, names)

    def unequal_pvalue(self, segments: pd.Categorical) -> float:
        """Cochran's Q, with the variances that one common effect would give. NaN if untestable."""
        parts = [self.take(np.asarray(segments == value)) for value in segments.categories]
        parts = [part for part in parts if part.has_both_arms and part._expects_enough]
        if len(parts) < 2:
            return np.nan
        rates, sizes = np.array([[part.rates, part.sizes] for part in parts]).transpose(1, 0, 2)
        gaps, shares = rates[:, 0] - rates[:, 1], sizes / sizes.sum(axis=1, keepdims=True)
        pooled = (rates * shares).sum(axis=1, keepdims=True)
        common = np.average(gaps, weights=sizes.sum(axis=1))
        expected = (pooled + common * shares[:, ::-1] * [1, -1]).clip(pooled / 2, (1 + pooled) / 2)
        weights = 1 / (expected * (1 - expected) / sizes).sum(axis=1)
        spread = weights @ np.square(gaps - np.average(gaps, weights=weights))
        return float(chi2.sf(spread, len(parts) - 1))

    @property
    def _arms(self) -> Mask:
        return np.array([self.treated, ~self.treated])

    @property
    def _expects_enough(self) -> bool:
        return bool(min(self.y.mean(), 1 - self.y.mean()) * self.sizes.min() >= FEWEST_EXPECTED)

    def _mean(self, figures: Floats | Ints, rows: Mask) -> float:
        weights = None if self.weights is None else self.weights[rows]
        return float(np.average(figures[rows], weights=weights))

    def _independent_rows(self) -> float:
        """Unequal weights cost some (Kish), and so do groups whose rows act alike."""
        if self.groups is None and self.weights is None:
            return float(len(self.y))
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        units = np.arange(len(self.y)) if self.groups is None else pd.factorize(self.groups)[0]
        shares = weights / weights.sum()
        rate = float(np.average(self.y, weights=weights))
        if not np.ptp(self.y):
            return float(min(units.max() + 1, 1 / np.square(shares).sum()))
        variance = np.square(np.bincount(units, shares * (self.y - rate))).sum()
        return float(1 / max(variance / (rate * (1 - rate)), np.square(shares).sum()))


def with_limits(name: str, figure: Floats) -> dict[str, float]:
    """`figure` is a value and its two limits."""
    value, low, high = float(figure[0]), float(figure.min()), float(figure.max())
    return {name: value, f"{name}_low": low, f"{name}_high": high}
