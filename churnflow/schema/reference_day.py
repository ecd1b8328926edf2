"""Inferring the day on which a table was exported, where nothing states it.

The latest date of recent activity is close to that day. But a file of lapsed customers has no
recent activity, and its dates may look just like those of a whole base that was exported earlier.
So each inferred day is checked against what the training table looked like.
"""

import re
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, State
from churnflow.notices import Notice
from churnflow.schema.dates import day_number, spell_date, spell_days
from churnflow.schema.label import LONGEST_MONTH

FAR_FROM_TODAY = re.compile(
    r"(?i:(?<![a-z])(end|due|next|dob|born)|expir|renew|until|birth)|[a-z](End|Due|Next)"
)
"""In the name of a column whose latest date is unlikely to be near the reference day."""

AS_OF = "--as-of"
WEEK, RECENT_DAYS, LARGE_GAP_DAYS = 7, 30, 90
FEWEST_DATES = 15
QUARTERS = np.array([0.25, 0.5, 0.75])

FRESH_DAYS = 3
"""An inferred day this near today is right, since the real one lies between the two."""

GENERATION_DAYS = 25 * 365
"""Dates that spread further than this are births, whatever their column is called."""

MOST_MISFIT = 0.25
"""By how much the share of the dates beyond a training quartile may have changed."""

WHOLE_BASE = 0.8
"""A file with this share of the training table's customers is taken to hold them all."""

MOST_ROWS = 500_000
"""A longer file is shrunk to about this many rows, with each day in its proportion."""


@dataclass(frozen=True, eq=False)
class ReferenceDays:
    """The days from which a table's dates are counted, and how they were found."""

    days: Floats
    """One a row, in days since 1970."""
    source: str
    """Where they come from, in words."""
    warnings: tuple[Notice, ...] = ()
    problem: str | None = None
    """Why no list should be made from these days, and what to do. It is among the warnings."""
    inferred: bool = False
    """Whether they were read off a feature's latest date."""

    @property
    def latest(self) -> str:
        return spell_date(np.floor(self.days.max()))

    def with_problem(self, problem: str) -> Self:
        return replace(self, warnings=(Notice("doubtful_day", problem),), problem=problem)


@dataclass(frozen=True)
class TrainingDay:
    """The training table's latest reference day, and how its dates lay before their days."""

    day: float
    stated: bool
    """Whether an option or a column gave it."""
    rows: int
    """How many rows have that day."""
    quartiles: tuple[float, ...]
    """Of the days from the date that shows the day best to the reference day."""

    def objection(self, day: float, dates: pd.Series) -> str | None:
        """Say why a day that was inferred from one period's `dates` may be wrong, if it may."""
        ago = (day - np.floor(dates.dropna().to_numpy()))[:, None]
        # Many dates may equal a quartile, so the share below it is known only between two limits.
        less, at_most = (ago < self.quartiles).mean(axis=0), (ago <= self.quartiles).mean(axis=0)
        sampling_error = len(ago) ** -0.5
        if np.maximum(less - QUARTERS, QUARTERS - at_most).max() > MOST_MISFIT + sampling_error:
            return "the dates are spread otherwise than in training"
        signs = {
            "training was told its day": self.stated,
            "it lies before training's": day < self.day - WEEK,
            "the file has fewer customers": len(dates) < WHOLE_BASE * min(self.rows, MOST_ROWS),
        }
        # Each is ordinary alone.
        found = [sign for sign, holds in signs.items() if holds]
        return ", and ".join(found) if len(found) > 1 else None


@dataclass(frozen=True)
class RelativeDates:
    """What a model stores to find a table's day. Each `dates` below is a `Calendar.dates_of`."""

    lags: dict[str, float]
    """For each date feature, the days from its latest value to the reference day in training.

    A later file's day is inferred from the first of these features that it fills.
    """
    stamp: str | None = None
    """The column in which the training table stated its own day."""
    offset: float | None = None
    """Set if training had only dates such as births to go by, so that its day was not a real one.

    It is the days from the day of training to that one. Later files are inferred in the same way.
    """
    training: TrainingDay | None = None
    """None before format 4."""

    def ranked(self, dates: pd.DataFrame) -> Self:
        """Put first the features that show the day best: those that are dense up to it."""

        def rank(name: str) -> tuple[bool, int]:
            recent = dates[name] >= _latest(dates[name]) - RECENT_DAYS
            return _are_births_or_ends(dates[name]), -int(recent.sum())

        return replace(self, lags=dict.fromkeys(sorted(self.lags, key=rank), 0.0))

    def measured(self, dates: pd.DataFrame, reference: ReferenceDays) -> Self:
        """Record how the training table's ranked dates lie before its reference days."""
        days, best = reference.days, dates[next(iter(self.lags))]
        # Subtracting from 0.0 gives no negative zero, which would be stored as such.
        lags = {name: 0.0 - _latest(dates[name] - np.floor(days)) for name in self.lags}
        quartiles = np.floor(days - np.floor(best)).quantile(QUARTERS, interpolation="lower")
        last = float(days.max())
        rows = int((days == last).sum())
        training = TrainingDay(last, not reference.inferred, rows, tuple(quartiles))
        is_real = not (_are_births_or_ends(best) or _latest(best) > _today() + 1)
        offset = last - _today() if reference.inferred and not is_real else None
        return replace(self, lags=lags, offset=offset, training=training)

    def told_in_training(self, reference: ReferenceDays) -> ReferenceDays:
        """Return the training table's days with the warnings that apply to training.

        There is no earlier table for them to disagree with, so they have no problem.
        """
        if reference.inferred:
            return _as_assumption(reference, real=not self.offset)
        return ReferenceDays(reference.days, AS_OF) if reference.source == AS_OF else reference

    def in_training_terms(self, day: date) -> float:
        """Return a real day as a reference day, which differs from it by the `offset`."""
        offset, ahead = self.offset or 0, (day - date.today()).days
        # Where the training table lay in the future and `day` does too, they share a calendar.
        return day_number(day) + (0 if 0 < offset < 2 * ahead else offset)

    def of_table(
        self, dates: pd.DataFrame, numbered_periods: Floats | None, as_of: date | None
    ) -> ReferenceDays:
        """Return `as_of`, else the table's stamp, else the day that its dates suggest.

        Numbered periods each get a day of their own, and `as_of` is then the last one's.
        """
        name = next((name for name in self.lags if dates[name].count()), None)
        objection = None
        if self.stamp in dates and not dates[self.stamp].hasnans:
            shown = ReferenceDays(dates[self.stamp].to_numpy(), f"the column {self.stamp!r}")
        elif name is None:
            shown = ReferenceDays(np.full(len(dates), _today()), "the clock")
        else:
            shown = self._inferred(dates[name], numbered_periods)
            objection = self._objection(shown.days, dates[name])
        last = shown.days.max()

        # A model whose day was no real one goes on inferring it, as long as that is safe.
        if as_of is not None and (self.offset is None or objection):
            day = day_number(as_of) + (self.offset or 0)
            steps = np.zeros(len(dates)) if numbered_periods is None else shown.days - last
            given = ReferenceDays(day + steps, AS_OF)
            misfit = self._misfit(as_of, day - last, shown.source) if shown.inferred else None
            return given.with_problem(misfit) if misfit else given
        if objection:
            return shown.with_problem(
                f"The table's day is not known. It would be {spell_date(last)}, going by"
                f" {shown.source}, but {objection}. Give the day of the export in --as-of."
            )
        if shown.inferred and not _is_fresh(last):
            return _as_assumption(shown, real=self.offset is None)
        return shown

    def _inferred(self, dates: pd.Series, periods: Floats | None) -> ReferenceDays:
        latest = pd.Series(_latest(dates), dates.index)
        if periods is not None:
            latest = dates.groupby(periods).transform(_latest).fillna(latest)
        lag, source = self.lags[dates.name], f"the latest date in {dates.name!r}"
        if lag:
            source += f", which in training was {spell_days(lag)}"
        return ReferenceDays(latest.to_numpy() + lag, source, inferred=True)

    def _objection(self, days: Floats, dates: pd.Series) -> str | None:
        """Say why the latest of some inferred days cannot be trusted, if it cannot."""
        day = days.max()
        dates = dates[days == day]
        if _is_fresh(day) and self.offset is None and not _are_births_or_ends(dates):
            return None
        if dates.count() < FEWEST_DATES:
            return f"{dates.count()} dates are too few to go by"
        if self.training is None:
            return None
        if dates.name != next(iter(self.lags)):
            return "the column that showed the day in training is blank"
        return self.training.objection(day, dates)

    def _misfit(self, as_of: date, gap: float, source: str) -> str | None:
        """Look for signs that training did not count from the real day, as --as-of now does.

        `as_of` lies `gap` days after the day that would have been inferred.
        """
        name, lag = next(iter(self.lags.items()))
        stated = self.training is not None and self.training.stated
        if not (lag or stated or self.offset) and gap < -LARGE_GAP_DAYS:
            return (
                f"--as-of is {-gap:,.0f} days before {source}, and in training that date was the"
                " reference day. Leave --as-of out, or train again with it."
            )
        by_month = self.training is None or spell_date(self.training.day).endswith("-01")
        runs_on = -LONGEST_MONTH <= lag < -WEEK and not FAR_FROM_TODAY.search(name)
        if by_month and runs_on and gap > -lag / 2 and as_of.day != 1:
            return (
                f"In training, {name!r} ran to {-lag:,.0f} days after the reference day, as it does"
                " when a month's export is marked with the month alone. With this --as-of, dates"
                f" look {gap:,.0f} days older than they did then. Give the month's first day."
            )
        return None

    def to_state(self) -> State:
        """Return plain JSON values. Stored models depend on this layout."""
        training = None
        if self.training:
            training = asdict(self.training) | {"quartiles": list(self.training.quartiles)}
        return {
            "lags": list(self.lags.items()),
            "stamp": self.stamp,
            "offset": self.offset,
            "training": training,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        training = state["training"]
        if training:
            training = TrainingDay(**training | {"quartiles": tuple(training["quartiles"])})
        return cls(dict(state["lags"]), state["stamp"], state["offset"], training)


def _as_assumption(reference: ReferenceDays, *, real: bool) -> ReferenceDays:
    days, source = reference.days, reference.source
    advice = "If the table shows another day's state, give that day in --as-of."
    if not real:
        advice = "That is unlikely to be the real day, so train with --as-of."
    text = f"Dates are counted from {spell_date(days.max())}, inferred from {source}. {advice}"
    return ReferenceDays(days, source, (Notice("inferred_day", text),), inferred=True)


def _today() -> float:
    return day_number(date.today())


def _is_fresh(day: float) -> bool:
    return 0 <= _today() - day <= FRESH_DAYS


def _latest(dates: pd.Series) -> float:
    """Return the latest day, or NaN if there is none. A few mistyped years do not count."""
    days = np.sort(np.floor(dates.dropna().to_numpy()))
    few = max(5, len(days) // 100)
    if len(days) < 2 * few:
        return float(days[-1]) if len(days) else np.nan
    # The last few dates should span about as many days as the few before them.
    fence = days[-few] + 3 * (days[-few] - days[-2 * few] + 1)
    return float(days[days <= fence][-1])


def _are_births_or_ends(dates: pd.Series) -> bool:
    spread = dates.quantile(0.9) - dates.quantile(0.1)
    return bool(FAR_FROM_TODAY.search(str(dates.name)) or spread > GENERATION_DAYS)
