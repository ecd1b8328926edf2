"""The day from which a row's dates are counted, so that they mean the same every month."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, State
from churnflow.schema.columns import Column
from churnflow.schema.dates import SECONDS_A_DAY, spell_date

STAMP = re.compile(r"(?i)(as.?of|cutoff|(export|extract|snapshot)(ed|ion)?)(.?(date|day|on|at))?")
"""The name of a column in which a table states its own day."""

FAR_FROM_TODAY = re.compile(
    r"(?i:(?<![a-z])(end|due|next|dob|born)|expir|renew|until|birth)|[a-z](End|Due|Next)"
)
"""In the name of a column whose latest date is unlikely to be near the reference day."""

LATEST, AS_OF = "the latest date in", "--as-of"

RECENT_DAYS = 30

FEWEST_DATES = 30

GENERATION_DAYS = 25 * 365
"""Dates that spread further than this are births, whatever their column is called."""

LARGE_GAP_DAYS, WEEK = 90, 7


@dataclass(frozen=True, eq=False)
class ReferenceDays:
    days: Floats
    """One a row, in days since 1970."""
    source: str
    warnings: tuple[str, ...] = ()
    """A day that was inferred is an assumption, and is told as one."""

    @property
    def latest(self) -> str:
        return spell_date(np.floor(self.days.max()))


@dataclass(frozen=True)
class RelativeDates:
    """How a model counts its dates. Each `dates` below holds days since 1970, by column."""

    lags: dict[str, float]
    """For each date feature, the days from its latest value to the reference day in training.

    A later file's day is inferred from the first of these features that it fills.
    """
    stamp: str | None = None
    offset: float | None = None
    """Set if training had only dates such as births to go by, so that its day was not a real one.

    It is the days from the day of training to that one. Later files are inferred in the same way.
    """

    def learn(
        self, dates: pd.DataFrame, period: Column | None, as_of: date | None
    ) -> tuple[Self, ReferenceDays]:
        """Rank the features by how well they show the day, and measure their lags."""
        ranked = sorted(self.lags, key=lambda name: _reference_rank(dates[name]))
        reference = replace(self, lags=dict.fromkeys(ranked, 0.0)).reference(dates, period, as_of)
        lags = {name: 0.0 - _latest(dates[name] - np.floor(reference.days)) for name in ranked}
        learned = replace(self, lags=lags)
        if reference.source == AS_OF:
            return learned, replace(reference, warnings=())
        if reference.source.startswith(LATEST) and _is_no_real_day(dates[ranked[0]]):
            offset = float(reference.days.max()) - day_number(date.today())
            learned = replace(learned, offset=offset)
        return learned, reference

    def reference(
        self, dates: pd.DataFrame, period: Column | None, as_of: date | None
    ) -> ReferenceDays:
        """A row's period if that is a date, else `as_of`, else what the table shows."""
        periods = dates[period.name].to_numpy() if period and period.name in dates else None
        if period is None or periods is None:
            return self.of_table(dates, None, as_of)
        if period.kind != "date":
            return self.of_table(dates, periods, as_of)
        if not np.isnan(periods).any():
            unused = as_of is not None and day_number(as_of) != np.floor(periods.max())
            warning = f"--as-of is not used: each row's dates are counted from its {period.name!r}."
            return ReferenceDays(periods, f"the column {period.name!r}", (warning,) * bool(unused))
        other = self.of_table(dates, None, as_of)
        days = np.where(np.isnan(periods), other.days, periods)
        return ReferenceDays(days, other.source, other.warnings)

    def on_day(self, dates: pd.DataFrame, period: Column | None, day: date) -> Floats:
        """The reference days of a request, which may be too small to infer anything from."""
        offset, ahead = self.offset or 0, (day - date.today()).days
        on_tables_calendar = 0 < offset < 2 * ahead  # The table and `day` both lie in the future.
        days = pd.Series(day_number(day) + (0 if on_tables_calendar else offset), dates.index)
        if period and period.kind == "date" and period.name in dates:
            days = dates[period.name].fillna(days)
        return np.asarray(days)

    def apply(self, X: pd.DataFrame, days: Floats) -> pd.DataFrame:
        """`X` with each date as the days from it to its row's reference day, to the second."""
        X = X.copy(deep=False)
        for name in self.lags:
            X[name] = ((days - X[name]) * SECONDS_A_DAY).round() / SECONDS_A_DAY
        return X

    def of_table(
        self, dates: pd.DataFrame, numbered_periods: Floats | None, as_of: date | None
    ) -> ReferenceDays:
        """Numbered periods each get a day of their own, and `as_of` is then the last one's."""
        days, source, doubt = self._inferred(dates, numbered_periods)
        if as_of is not None and self.offset is None:
            earlier = np.zeros(len(days)) if numbered_periods is None else days - days.max()
            checkable = source.startswith(LATEST) and not doubt
            warnings = (
                self._as_of_warnings(day_number(as_of) - days.max(), source) if checkable else ()
            )
            return ReferenceDays(day_number(as_of) + earlier, AS_OF, warnings)
        advice = "If the table shows another day's state, give that day in --as-of."
        if self.offset is not None:
            advice = "That is how the model was trained, so --as-of applies once it is retrained."
        day = spell_date(np.floor(days.max()))
        warning = f"Dates are counted from {day}, inferred from {source}.{doubt} {advice}"
        return ReferenceDays(days, source, (warning,))

    def _as_of_warnings(self, gap: float, source: str) -> tuple[str, ...]:
        """Signs that training did not count from the real day. --as-of is `gap` days later."""
        name, lag = next(iter(self.lags.items()))
        if not lag and abs(gap) > LARGE_GAP_DAYS:
            return (
                f"--as-of is {abs(gap):,.0f} days from {source}. In training that date was the"
                " reference day. If it was not the real day then, train again with --as-of.",
            )
        if lag < -WEEK and gap > -lag / 2 and not FAR_FROM_TODAY.search(name):
            return (
                f"In training, {name!r} ran to {-lag:,.0f} days after the reference day, as it does"
                " when a month's export is marked with the month alone. With this --as-of, dates"
                f" look {gap:,.0f} days older than they did then. Give the period's first day.",
            )
        return ()

    def _inferred(self, dates: pd.DataFrame, periods: Floats | None) -> tuple[Floats, str, str]:
        """The days, their source, and any reason to doubt them."""
        if self.stamp in dates and not dates[self.stamp].hasnans:
            return dates[self.stamp].to_numpy(), f"the column {self.stamp!r}", ""
        name = next((name for name in self.lags if dates[name].count()), None)
        if name is None:
            return np.full(len(dates), day_number(date.today())), "the clock", ""
        cells = dates[name]
        latest = pd.Series(_latest(cells), cells.index)
        if periods is not None:
            latest = cells.groupby(periods).transform(_latest).fillna(latest)
        source, doubt = f"{LATEST} {name!r}", ""
        if lag := self.lags[name]:
            source += f", which in training was {spell_days(lag)}"
        elif _is_no_real_day(cells):
            doubt = " That is unlikely to be the real day."
        if cells.count() < FEWEST_DATES:
            doubt += f" Only {cells.count()} rows have that date, which is too few to go by."
        return latest.to_numpy() + lag, source, doubt

    def to_state(self) -> State:
        return {"lags": list(self.lags.items()), "stamp": self.stamp, "offset": self.offset}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(dict(state["lags"]), state["stamp"], state["offset"])


def day_number(day: date) -> float:
    return float(day.toordinal() - date(1970, 1, 1).toordinal())


def spell_days(before: float) -> str:
    """A relative date in words.

    >>> [spell_days(days) for days in (45.0, 1.2, -0.4, -30.0)]
    ['45 days ago', '1 day ago', 'today', 'in 30 days']
    """
    days = round(before)
    count = f"{abs(days):,} day{'' if abs(days) == 1 else 's'}"
    return "today" if days == 0 else f"{count} ago" if days > 0 else f"in {count}"


def _latest(dates: pd.Series) -> float:
    """The latest day, not counting a few that lie far beyond the others. NaN if there is none."""
    days = np.sort(np.floor(dates.dropna().to_numpy()))
    few = max(5, len(days) // 100)
    if len(days) < 2 * few:
        return float(days[-1]) if len(days) else np.nan
    fence = days[-few] + 3 * (days[-few] - days[-2 * few] + 1)
    return float(days[days <= fence][-1])


def _reference_rank(dates: pd.Series) -> tuple[bool, int]:
    """Dates of recent activity are dense up to the reference day, and so show it best."""
    recent = dates >= _latest(dates) - RECENT_DAYS
    return _are_births_or_ends(dates), -int(recent.sum())


def _are_births_or_ends(dates: pd.Series) -> bool:
    spread = dates.quantile(0.9) - dates.quantile(0.1)
    return bool(FAR_FROM_TODAY.search(str(dates.name)) or spread > GENERATION_DAYS)


def _is_no_real_day(dates: pd.Series) -> bool:
    return _are_births_or_ends(dates) or _latest(dates) > day_number(date.today()) + 1
