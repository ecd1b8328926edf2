"""A customer's value in the words of an agent: what it is, which way it lies, and against what."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from churnflow.model.profile import BLANK, KNOWN, ColumnProfile
from churnflow.schema.schema import Schema
from churnflow.text import number

MOST = 0.55
"""A bin with this share is mostly one value, since at most a twentieth lies between two edges."""

LOG_NAMES = {
    "duration_since_last": "visits_days_since_last",
    "duration_since_first": "visits_days_since_first",
    "duration_last_gap": "days_between_the_last_two_visits",
    "duration_mean_gap": "mean_days_between_visits",
    "duration_gap_spread": "spread_of_days_between_visits",
    "duration_overdue": "time_away_in_usual_gaps",
    "duration_since_buying_(.+)": r"\1_purchases_days_since_last",
    "general_visits": "visits_count",
    r"general_visits_(last_\d+_days)": r"visits_count_\1",
    r"general_(trend_\d+_days)": r"spend_sum_\1",
    "(?:general|order)_(.+)": r"\1",
}
"""A single log's features, as a recipe would name them."""

COUNT = re.compile(r"(.+)_count(?:_last_(\d+)_days)?")
LAST = "_days_since_last"
RECENCY = re.compile(r"(.+)_days_since_(last|first)")
DURATIONS = {
    r"(?:.+_)?days_to_(?:first_)?term_end": ("term ends ", "in {}"),
    r"(?:.+_)?tenure_days": ("customer ", "for {}"),
    r"(?:(.+)_)?days_since_(.+)": (r"\1 \2 ", "{} ago"),
}
"""The words before a number of days, and around it."""
TREND = re.compile(r"(.+)_(?:count|sum)_trend_(\d+)_days")
WINDOW = re.compile(r"(.+?)(?:_sum)?_last_(\d+)_days")
WINDOWS = re.compile(r"(_count|_sum|_mean)?_(last|trend)_\d+_days$")


def topics_of(names: Iterable[str]) -> list[str]:
    """What each of a snapshot's features is about. Any other column is a topic of its own.

    >>> topics_of(["calls_days_since_last", "calls_minutes_mean", "general_spend_last_30_days"])
    ['calls', 'calls', 'spend']
    """
    names = list(map(_in_recipe_terms, names))
    events = [name.removesuffix(LAST) for name in names if name.endswith(LAST)]
    return [
        max((each for each in events if name.startswith(f"{each}_")), key=len, default=None)
        or WINDOWS.sub("", name)
        for name in names
    ]


def rounded(*values: float) -> list[str]:
    """With as few digits as tell them apart.

    >>> rounded(94.65, 70.35), rounded(12345.6, 0.5), rounded(2019, 2016), rounded(70.35, 70.1)
    (['95', '70'], ['12,300', '0.5'], ['2019', '2016'], ['70.3', '70.1'])
    """
    if all(value in range(1900, 2100) for value in values):
        return [f"{value:.0f}" for value in values]
    for digits in range(2, 8):
        texts = [number(value + 0.0, digits + (abs(value) >= 100)) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


@dataclass(frozen=True, eq=False)
class Wording:
    """For one column."""

    schema: Schema
    profile: ColumnProfile

    def __call__(self, value: object) -> str:
        if pd.isna(value):
            return self._of_blank()
        if self.profile.levels is not None:
            return self._of_level(str(value))
        own, usual = float(str(value)), self._usual
        if self.schema.kinds[self.profile.name] == "date":
            spell = (
                _ago
                if self.schema.relative_dates
                else partial(self.schema.spell, self.profile.name)
            )
            return self._beside_usual(f"{self._label} is ", own, spell)
        if found := RECENCY.fullmatch(self._name):
            return self._beside_usual(f"{found[2]} {self._things(found[1], 1)} ", own, _ago)
        if found := TREND.fullmatch(self._name):
            return self._beside_usual(
                f"{self._things(found[1])} in {found[2]} days: ", own, _change
            )
        for pattern, (before, around) in DURATIONS.items():
            if (found := re.fullmatch(pattern, self._name)) and min(own, usual) >= 0:
                opening = f"{_words(found.expand(before))} "
                return self._beside_usual(opening, own, partial(_duration, around=around))
        return self._of_number(own, usual)

    @cached_property
    def is_plain(self) -> bool:
        """A count, or the time since something, needs no explaining."""
        return bool(COUNT.fullmatch(self._name) or RECENCY.fullmatch(self._name))

    @cached_property
    def _name(self) -> str:
        return _in_recipe_terms(self.profile.name)

    @cached_property
    def _label(self) -> str:
        if found := WINDOW.fullmatch(self._name):
            return f"{_words(found[1])} in {found[2]} days"
        return _words(self._name)

    @cached_property
    def _shares(self) -> pd.Series:
        """Of all customers, by level or by the upper edge of a bin."""
        profile = self.profile
        bins = profile.levels if profile.edges is None else profile.edges
        return pd.Series(profile.counts[KNOWN] / profile.counts.sum(), bins)

    @cached_property
    def _usual(self) -> float:
        """The median of those who have a value."""
        so_far = self._shares.cumsum()
        return float((so_far >= so_far.iloc[-1] * 0.499).idxmax())

    def _against(self, own: str, typical: str, opening: str = "typically") -> str:
        if self.profile.counts[BLANK] > MOST * self.profile.counts.sum():
            return "most customers have none"
        return "that is typical" if own == typical else f"{opening} {typical}"

    def _beside_usual(self, opening: str, own: float, spell: Callable[[float], str]) -> str:
        return f"{opening}{spell(own)}; {self._against(spell(own), spell(self._usual))}"

    def _of_number(self, own: float, usual: float) -> str:
        text, typical = self._numbers(own, usual)
        if found := COUNT.fullmatch(self._name):
            count = "no" if own == 0 else f"only {text}" if own < usual else text
            period = f"{found[2]} days" if found[2] else "all"
            said = f"{count} {self._things(found[1], own)} in {period}"
        else:
            direction = "" if own == usual else "high at " if own > usual else "low at "
            said = f"{self._label} is {direction}{text}"
        opening = "most customers have" if self._shares.max() > MOST else "typically"
        return f"{said}; {self._against(text, typical, opening)}"

    def _of_blank(self) -> str:
        share = self.profile.counts[BLANK] / self.profile.counts.sum()
        found = RECENCY.fullmatch(self._name)
        said = f"no {self._things(found[1])} so far" if found else f"{self._label} is blank"
        return f"{said}; {_as_for(share)}"

    def _of_level(self, level: str) -> str:
        name = self.profile.name
        commonest = self._shares.idxmax() if len(self._shares) else level  # all may be rare
        said = f"{self._label} is {self.schema.spell(name, level)}"
        if level != commonest and self._shares[commonest] > 0.5:
            return f"{said}; most customers have {self.schema.spell(name, commonest)}"
        return f"{said}; {_as_for(self._shares.get(level, 0.0))}"

    def _numbers(self, *values: float) -> list[str]:
        column = next(each for each in self.schema.columns if each.name == self.profile.name)
        if column.percent == "sign":
            return [f"{text}%" for text in rounded(*(100 * value for value in values))]
        return [f"{text} {column.unit}".strip() for text in rounded(*values)]

    def _things(self, stem: str, count: float = 2) -> str:
        """A table's rows, or those of them that have some value: `tickets (topic billing)`."""
        ends = (each.start() for each in re.finditer("_", stem))
        tables = (stem[:end] for end in ends)
        table = next((t for t in tables if f"{t}_days_since_first" in self.schema.kinds), stem)
        noun, detail = _words(table), _words(stem[len(table) :])
        if count == 1:
            noun = re.sub("(?<![su])s$", "", re.sub("ies$", "y", noun))
        return f"{noun} ({detail})" if detail else noun


def _in_recipe_terms(name: str) -> str:
    matches = ((re.fullmatch(pattern, name), terms) for pattern, terms in LOG_NAMES.items())
    return next((found.expand(terms) for found, terms in matches if found), name)


def _words(name: str) -> str:
    return name.replace("_", " ").strip()


def _as_for(share: float) -> str:
    return "that is rare" if share < 0.01 else f"so it is for {share:.0%} of customers"


def _duration(days: float, around: str = "{}") -> str:
    """
    >>> [_duration(days) for days in (1, 45, 201, 9900)]
    ['1 day', '45 days', '7 months', '27 years']
    """
    unit, length = (
        ("day", 1) if days < 100 else ("month", 30.44) if days < 700 else ("year", 365.25)
    )
    count = round(days / length)
    return around.format(f"{count} {unit}{'s' * (count != 1)}")


def _ago(days: float) -> str:
    return "today" if round(days) == 0 else _duration(abs(days), "{} ago" if days > 0 else "in {}")


def _change(trend: float) -> str:
    """A trend is (recent - earlier) / (recent + earlier).

    >>> [_change(trend) for trend in (-1, -0.5, 0.01, 0.2, 0.6, 1)]
    ['stopped', 'down 70%', 'level', 'up 50%', 'up 4 times', 'new']
    """
    if abs(trend) >= 1:
        return "new" if trend > 0 else "stopped"
    ratio = (1 + trend) / (1 - trend)
    if ratio >= 3:
        return f"up {number(ratio, 1)} times"
    percent = min(abs(np.round(ratio - 1, 1)), np.inf if ratio > 1 else 0.9)
    return f"{'up' if ratio > 1 else 'down'} {percent:.0%}" if percent else "level"
