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

BAND_ROWS = 30
"""A band needs this many rows of the smaller arm."""

BAND_NAMES = (
    ["any"],
    ["higher", "lower"],
    ["high", "medium", "low"],
    ["highest", "high", "low", "lowest"],
    ["highest", "high", "medium", "low", "lowest"],
)


@dataclass(frozen=True, eq=False)
class CampaignRows:
    """The outcomes and arms of a campaign's customers. Of each pair below the treated come first.

    An effect is a change in the wanted direction, so it is positive where the offer helps.
    """

    y: Ints
    """1 for the positive label."""
    treated: Mask
    sign: int
    """-1 if the offer should prevent that label, and 1 if it should raise it."""
    groups: Ints | None = None
    weights: Floats | None = None
    """The treated for each control in its stratum, where that differs between strata."""

    @classmethod
    def stratified(
        cls, y: Ints, treated: Mask, sign: int, groups: Ints | None, strata: Ints
    ) -> Self:
        """Weight each stratum's controls to match its treated. Every stratum has both arms."""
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
        """Each arm's effective sample size."""
        return np.array([self.take(arm)._effective_size() for arm in self._arms])

    @cached_property
    def rates(self) -> Floats:
        return np.array([self._mean(self.y, arm) for arm in self._arms])

    @property
    def counts(self) -> dict[str, float]:
        counts = {"treated": int(self.treated.sum()), "controls": int((~self.treated).sum())}
        if not self.has_both_arms:
            return dict(counts)
        return counts | {"treated_rate": self.rates[0], "control_rate": self.rates[1]}

    @cached_property
    def effect(self) -> dict[str, float]:
        events, sizes = self.rates * self.sizes, self.sizes
        found = rate_difference(events[0], sizes[0], events[1], sizes[1])
        effect = self.sign * np.array([found.difference, found.low, found.high]) + 0.0  # not -0.0
        saved = with_limits("saved", effect * self.treated.sum())
        return with_limits("effect", effect) | {"p_value": found.pvalue} | saved

    @property
    def acceptance(self) -> dict[str, float]:
        """The effect as a share of the controls' unwanted outcomes. Empty if those are too few."""
        unwanted = self.rates if self.sign < 0 else 1 - self.rates
        (a, a_low, a_high), (b, b_low, b_high) = map(wilson, unwanted, self.sizes)
        if not b or np.average(unwanted, weights=self.sizes) * self.sizes[1] < FEWEST_EXPECTED:
            return {}
        # The limits of the ratio a / b are the r at which Newcombe's interval of a - r * b ends at
        # 0. Each is the root of a quadratic (the MOVER-R interval of Donner and Zou).
        of_a, of_b = np.array([a_low, a_high]), np.array([b_high, b_low])
        of_a, of_b = of_a * (2 * a - of_a), of_b * (2 * b - of_b)
        roots = a * b + np.sqrt(np.maximum((a * b) ** 2 - of_a * of_b, 0))
        ratios = [a / b, of_a[0] / roots[0] if of_a[0] else 0, roots[1] / of_b[1]]
        return with_limits("acceptance", 1 - np.array(ratios))

    def profit(self, terms: Terms, value: Floats) -> dict[str, float]:
        """Return what the treated brought in, over what they would have without the offer."""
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

    def bands(self, scores: Floats, *, with_ranges: bool = False) -> pd.Categorical:
        """Cut the rows into bands of equal size, the highest scores first."""
        count = np.clip(self._arms.sum(axis=1).min() // BAND_ROWS, 1, len(BAND_NAMES))
        edges = np.quantile(scores, np.arange(1, count) / count)
        codes = np.unique(-np.searchsorted(edges, scores), return_inverse=True)[1]
        names = BAND_NAMES[codes.max()]  # ties may leave fewer bands
        if with_ranges:
            ends = pd.Series(scores).groupby(codes).agg(["min", "max"]).itertuples()
            names = [f"{names[place]} ({low:.1%} to {high:.1%})" for place, low, high in ends]
        return pd.Categorical.from_codes(codes, names)

    def unequal_pvalue(self, segments: pd.Categorical) -> float:
        """Test whether the effect differs between segments, by Cochran's Q. NaN if it cannot."""
        parts = [self.take(np.asarray(segments == value)) for value in segments.categories]
        parts = [part for part in parts if part.has_both_arms and part._expects_enough]
        if len(parts) < 2:
            return np.nan
        rates, sizes = np.array([[part.rates, part.sizes] for part in parts]).transpose(1, 0, 2)
        gaps, shares = rates[:, 0] - rates[:, 1], sizes / sizes.sum(axis=1, keepdims=True)
        # The variances are those under one common effect. Observed ones would give too much
        # weight to a small segment that had few outcomes by luck.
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

    def _effective_size(self) -> float:
        """Unequal weights make it smaller (Kish), and so do groups whose rows act alike."""
        if self.groups is None and self.weights is None:
            return float(len(self.y))
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        units = np.arange(len(self.y)) if self.groups is None else pd.factorize(self.groups)[0]
        shares = weights / weights.sum()
        rate = float(np.average(self.y, weights=weights))
        if not np.ptp(self.y):  # nothing shows how alike they act, so each group counts once
            return float(min(units.max() + 1, 1 / np.square(shares).sum()))
        variance = np.square(np.bincount(units, shares * (self.y - rate))).sum()
        return float(1 / max(variance / (rate * (1 - rate)), np.square(shares).sum()))


def with_limits(name: str, figure: Floats) -> dict[str, float]:
    """Name an estimate, which comes first, and its two limits, which come in any order."""
    value, low, high = float(figure[0]), float(figure.min()), float(figure.max())
    return {name: value, f"{name}_low": low, f"{name}_high": high}
