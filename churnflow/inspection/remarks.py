"""One customer's value as a reason: what it is, and how it differs from what is usual."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from churnflow.inspection.wording import Wording, rough_duration
from churnflow.model.profile import BLANK, KNOWN, QUANTILES, ColumnProfile
from churnflow.text import number

MOST = 0.55
"""A bin with this share is mostly one value, since at most a twentieth lies between two edges."""

COMMON = 0.75

LARGE_BIN = 1.5 / QUANTILES

MIDDLING = 0.4, 0.6
"""A number between these quantiles is neither high nor low."""


@dataclass(frozen=True, eq=False)
class Remarks:
    """Says a column's values. What is usual is added only where it is a contrast."""

    wording: Wording
    profile: ColumnProfile

    def on(self, value: object, today: float | None = None) -> str:
        """The value in words. `today` is the day from which the row's dates were counted."""
        if pd.isna(value):
            return self.wording.blank
        if self.profile.levels is not None:
            return self._on_level(str(value))
        if self.wording.column.kind == "date" and today is not None:
            return self._on_date(float(str(value)), today)
        return self._on_number(float(str(value)))

    def is_common(self, value: object) -> bool:
        """Whether so many customers have this value that it sets nobody apart."""
        if pd.isna(value):
            return bool(self.profile.counts[BLANK] > COMMON * self.profile.counts.sum())
        return value in self._common

    def is_middling(self, value: object) -> bool:
        """Whether this is a number that is neither high nor low."""
        if pd.isna(value) or self.profile.edges is None or self._is_mostly_blank:
            return False
        own, (low, high) = float(str(value)), self._middle
        # The least or the greatest value tells something however common it is, as "no visits" does.
        is_inner = self.profile.edges[0] < own < self.profile.edges[-1]
        return bool(is_inner and (low <= own <= high or self._is_usual(own)))

    def _on_level(self, level: str) -> str:
        said = self.wording.phrase(self.wording.spell(level))
        majority = self._shares.index[self._shares > 0.5]
        if majority.empty or majority[0] == level:
            return said
        return f"{said}; most customers have {self.wording.spell(majority[0])}"

    def _on_date(self, days_ago: float, today: float) -> str:
        """The date itself, which stays true however long after its day the list is read."""
        days = (math.floor(round(today - ago, 6)) for ago in (days_ago, self._median))
        own, usual = map(self.wording.column.spell, days)
        said = f"{self.wording.label} is {own}"
        if self._is_mostly_blank or own == usual or self.is_middling(days_ago):
            return said
        return f"{said}; typically {usual}"

    def _on_number(self, own: float) -> str:
        if self._is_mostly_blank:
            return f"{self._fact(own, own)}; most customers have none"
        usual, is_shared = self._median, self._shares.max() > MOST
        if self._is_usual(own) or self.is_middling(own) or (self.wording.is_code and not is_shared):
            return self._fact(own, own)
        is_amount = self.wording.kind in ("number", "count")
        opening = "most customers have" if is_amount and is_shared else "typically"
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
        # Neither of a flag's two values is high, and nor is a code or a year.
        is_amount = len(self._shares) > 2 and not (
            wording.is_code or wording.label.endswith("year")
        )
        if wording.kind == "number" and is_amount and own != usual:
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

    def _is_usual(self, value: float) -> bool:
        return self._spell(value) == self._spell(self._median)

    @cached_property
    def _is_mostly_blank(self) -> bool:
        return bool(self.profile.counts[BLANK] > MOST * self.profile.counts.sum())

    @cached_property
    def _common(self) -> set[object]:
        return set(self._shares.index[self._shares > COMMON])

    @cached_property
    def _median(self) -> float:
        return self._quantile(0.5)

    @cached_property
    def _middle(self) -> list[float]:
        return [self._quantile(share) for share in MIDDLING]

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
