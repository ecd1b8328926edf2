"""One customer's value as a reason: what it is, and how it differs from what is usual."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from churnflow.inspection.wording import Wording, rough_duration
from churnflow.model.profile import BLANK, KNOWN, QUANTILES, ColumnProfile
from churnflow.text import number

MOST = 0.55
"""A bin with this share is mostly one value, since at most a twentieth lies between two edges."""

LARGE_BIN = 1.5 / QUANTILES

MIDDLING = 0.4, 0.6
"""A number between these quantiles is neither high nor low."""


@dataclass(frozen=True, eq=False)
class Remarks:
    """Says a column's values. What is usual is added only where it is a contrast."""

    wording: Wording
    profile: ColumnProfile

    def on(self, value: object) -> str:
        """The value in words, or nothing if it is a middling number, which explains nothing."""
        if pd.isna(value):
            return self.wording.blank
        if self.profile.levels is not None:
            return self._on_level(str(value))
        return self._on_number(float(str(value)))

    def _on_level(self, level: str) -> str:
        said = self.wording.phrase(self.wording.spell(level))
        majority = self._shares.index[self._shares > 0.5]
        if majority.empty or majority[0] == level:
            return said
        return f"{said}; most customers have {self.wording.spell(majority[0])}"

    def _on_number(self, own: float) -> str:
        if self.profile.counts[BLANK] > MOST * self.profile.counts.sum():
            return f"{self._fact(own, own)}; most customers have none"
        usual = self._quantile(0.5)
        low, high = map(self._quantile, MIDDLING)
        is_usual = self._spell(own) == self._spell(usual)
        # The least or the greatest value tells something however common it is, as "no visits" does.
        is_extreme = not self._shares.index[0] < own < self._shares.index[-1]
        if not is_extreme and (is_usual or low <= own <= high):
            return ""
        if is_usual:
            return self._fact(own, own)
        is_amount = self.wording.kind in ("number", "count")
        opening = "most customers have" if is_amount and self._shares.max() > MOST else "typically"
        if self.wording.kind == "days":  # "typically in 6 months", "typically for 2 years"
            opening += f" {self.wording.before.split()[-1]}"
        return f"{self._fact(own, usual)}; {opening} {self._spell(usual)}"

    def _fact(self, own: float, usual: float) -> str:
        wording, text = self.wording, self._spell(own)
        if wording.kind == "count":
            return wording.phrase(f"only {text}" if 0 < own < usual else text)
        if wording.kind == "trend":
            return f"{wording.label.removeprefix('change in ')}: {text}"
        if wording.kind == "days ago":
            return f"{wording.before}{text}"
        if wording.kind == "days" and own < 0:
            return f"{wording.label} is {text}"
        # Of a flag's or a code's two values, neither is high.
        if wording.kind == "number" and own != usual and len(self._shares) > 2:
            return wording.phrase(f"{'high' if own > usual else 'low'} at {text}")
        return wording.phrase(text)

    def _spell(self, value: float) -> str:
        match self.wording.kind:
            case "days":
                return rough_duration(value)
            case "days ago":
                return _ago(value)
            case "trend":
                return _movement(value)
        return self.wording.spell(value)

    @cached_property
    def _shares(self) -> pd.Series:
        """The share of all customers that each level has, or each bin by its upper edge."""
        profile = self.profile
        bins = profile.levels if profile.edges is None else profile.edges
        return pd.Series(profile.counts[KNOWN] / profile.counts.sum(), bins)

    def _quantile(self, share: float) -> float:
        """The value that this share of the customers who have one do not exceed."""
        shares = self._shares / self._shares.sum()
        # An edge was rounded, and may fall just short of its quantile. So it also stands for the
        # first half of the next bin, unless that is large and so is mostly one other value.
        following = shares.shift(-1, fill_value=0)
        reached = shares.cumsum() + following.where(following < LARGE_BIN, 0) / 2
        return float((reached >= share - 0.001).idxmax())


def _ago(days: float) -> str:
    if round(days) == 0:
        return "today"
    return f"{rough_duration(days)} ago" if days > 0 else f"in {rough_duration(-days)}"


def _movement(trend: float) -> str:
    """A trend, which is (recent - earlier) / (recent + earlier), as one would say it.

    >>> [_movement(trend) for trend in (-1, -0.5, 0.01, 0.2, 0.6, 1)]
    ['stopped', 'down 70%', 'level', 'up 50%', '4 times as high', 'new']
    """
    if abs(trend) >= 1:
        return "new" if trend > 0 else "stopped"
    ratio = (1 + trend) / (1 - trend)
    if ratio >= 3:
        return f"{number(round(ratio), 2)} times as high"
    change = max(round(ratio - 1, 1), -0.9)  # "down 100%" would say that it has stopped
    return f"{'up' if change > 0 else 'down'} {abs(change):.0%}" if change else "level"
