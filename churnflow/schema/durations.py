"""The columns that say how long each customer stayed, and what their numbers mean."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.duration import DAYS_A_MONTH, UNITS, Duration
from churnflow.options.files import FileOptions
from churnflow.schema.columns import numbers_of, times_of
from churnflow.schema.label import CUTOFF, DURATION, LABEL_HORIZON
from churnflow.text import number

DAYS_IN = {unit: days + months * DAYS_A_MONTH for unit, (months, days) in UNITS.items()}

UNIT_WORDS = {"daily": "day", "mrr": "month"} | dict.fromkeys(
    ["annual", "annum", "pa", "yr", "arr", "acv"], "year"
)
"""Beside the units' own names, with or without an "s" or a "ly"."""

NEARLY_WHOLE = 0.05
"""So 90 days are three months, which matters where tenures are whole ones."""


@dataclass(frozen=True)
class Durations:
    """A duration is a tenure, unless it runs `from_cutoff`. A tenure goes on after the table."""

    column: str
    horizon: Duration
    """A list's probability is of leaving within it. Without a `unit`, its days are bare units."""
    unit: str | None = None
    """One of DAYS_IN, if the table shows it."""
    entry: str | None = None
    revenue: str | None = None
    revenue_unit: str | None = None
    """The time for which `revenue` is paid, if that is not the durations' unit."""
    typical_revenue: float = 0.0
    """It stands in for a blank."""
    typical_tenure: float = 0.0
    """Of those who were still there. A later file's shows whether its unit is the same."""
    rounded_down: bool = False
    """Whether a tenure counts only completed units, so that one can leave with 0."""
    from_cutoff: bool = False
    label_horizon: Duration | None = None
    """That of the snapshot, if the table is one."""
    grace: float = 0.0
    """The days that a snapshot waits before it takes an ending as final."""

    @property
    def span(self) -> float:
        """The horizon in the durations' unit."""
        span = self.horizon.mean_days / DAYS_IN[self.unit or "day"]
        is_whole = self.unit != "day" and abs(round(span) / span - 1) < NEARLY_WHOLE
        return float(round(span) if is_whole else span)

    @property
    def fees_a_unit(self) -> float:
        """How often `revenue` is paid in one unit of the durations."""
        return (
            DAYS_IN[self.unit] / DAYS_IN[self.revenue_unit]
            if self.unit and self.revenue_unit
            else 1
        )

    @property
    def tenure_columns(self) -> list[str]:
        """The first of these that a table to score has says how long each has stayed so far."""
        return [] if self.from_cutoff else [name for name in (self.column, self.entry) if name]

    def with_horizon(self, horizon: Duration) -> Self:
        """A bare number is in the durations' unit."""
        is_bare = not (horizon.has_unit or horizon.months)
        if not (is_bare or self.unit):
            raise InputError(
                f"The unit of {self.column!r} is not known, so give --horizon as a bare number of"
                f" that unit, or the unit in its name, as '{self.column}_months'."
            )
        if is_bare and self.unit:
            months, days = UNITS[self.unit]
            horizon = Duration(horizon.days * days, horizon.days * months, has_unit=True)
        return replace(self, horizon=horizon)

    def spell(self, time: float) -> str:
        """A length of time in words, as "12 months"."""
        if self.unit and time == self.span:
            return str(self.horizon)
        count = number(round(time) if time >= 10 else time, 4 if time >= 10 else 2)
        unit = f"{self.unit or 'unit'}{'' if count == '1' else 's'}"
        return f"{count} {unit}" if self.unit else f"{count} {unit} of {self.column}"

    def converted(self, raw: RawTable, name: str, options: FileOptions) -> Floats:
        """A column of tenures in the durations' unit, if its name states another."""
        lengths, unit = lengths_in(raw, name, options), unit_in(name)
        return lengths * (DAYS_IN[unit] / DAYS_IN[self.unit]) if unit and self.unit else lengths

    def read(self, raw: RawTable, options: FileOptions) -> Floats:
        """Each row's duration."""
        lengths = lengths_in(raw, self.column, options)
        if self.label_horizon is None:
            return lengths
        return self.in_mean_months(times_of(raw, CUTOFF, options).values, lengths)

    def tenures(self, raw: RawTable, options: FileOptions) -> Floats:
        """How far along their curves the customers of a table to score are."""
        if self.from_cutoff:
            return np.zeros(len(raw))
        name = next(filter(raw.find, self.tenure_columns), None)
        if name is None:
            raise InputError(
                f"{raw.name} has no column {self.column!r}. A customer's risk depends on how long"
                " they have stayed, so give that in it, with 0 for a new customer."
            )
        return self.converted(raw, name, options)

    def on_the_curve(self, tenures: Floats) -> Floats:
        """A curve counts the unit that has begun, or its first would have the leavers of two."""
        return tenures + self.rounded_down

    def in_mean_months(self, cutoffs: Floats, days: Floats) -> Floats:
        """Days from a cutoff, stretched so that all calendar months are equally long.

        Otherwise contracts that end on a month's last day would fall within a horizon of one month
        in February, and not in March. With a horizon in days, they stay as they are.
        """
        if not (self.label_horizon and self.label_horizon.months and len(days)):
            return days
        months, stretched = np.arange(int(days.max()) // 28 + 2), np.empty(len(days))
        for cutoff in np.unique(cutoffs):
            starts = [Duration(months=int(month)).after(cutoff) - cutoff for month in months]
            own = cutoffs == cutoff
            stretched[own] = np.interp(days[own], starts, months * DAYS_A_MONTH)
        return stretched

    def to_state(self) -> State:
        return {
            "column": self.column,
            "horizon": str(self.horizon) if self.unit else self.horizon.days,
            "unit": self.unit,
            "entry": self.entry,
            "revenue": self.revenue,
            "revenue_unit": self.revenue_unit,
            "typical_revenue": self.typical_revenue,
            "typical_tenure": self.typical_tenure,
            "rounded_down": self.rounded_down,
            "from_cutoff": self.from_cutoff,
            "label_horizon": self.label_horizon and str(self.label_horizon),
            "grace": self.grace,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        horizons: State = {
            key: Duration.of(state[key]) for key in ("horizon", "label_horizon") if state[key]
        }
        return cls(**state | horizons)


def unit_in(name: str) -> str | None:
    """The unit of time that a column's name states.

    >>> [unit_in(name) for name in ("tenure_days", "MonthlyCharges", "mrr", "birthday")]
    ['day', 'month', 'month', None]
    """
    for word in map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)):
        unit = UNIT_WORDS.get(word, word.removesuffix("ly").removesuffix("s"))
        if unit in DAYS_IN:
            return unit
    return None


def lengths_in(raw: RawTable, name: str, options: FileOptions) -> Floats:
    """Read a column of durations, of which none may be blank or negative."""
    lengths = numbers_of(raw, name, options)
    faults = {
        "blank": (np.isnan(lengths), "For one who is still there, give the time so far."),
        "negative": (lengths < 0, "Check the two dates that it was made from."),
    }
    for fault, (rows, advice) in faults.items():
        if rows.any():
            raise InputError(
                f"{raw.name}, {raw.place(int(rows.argmax()))}: the duration in {name!r} is {fault},"
                f" as in {rows.sum():,} of the {len(rows):,} rows. {advice} Correct or remove them."
            )
    return lengths


def stated_horizon(raw: RawTable) -> Duration | None:
    """The horizon of a snapshot with durations. None for any other table."""
    if not (raw.find(LABEL_HORIZON) and raw.find(CUTOFF) and len(raw)):
        return None
    cells = RawColumn(raw, LABEL_HORIZON)
    try:
        (written,) = set(cells.texts.filter(~cells.blank).to_pylist())
        return Duration.of(written)
    except ValueError:
        raise InputError(
            f"{raw.name}: {LABEL_HORIZON!r} must be the same in every row, as `snapshot` wrote it."
        ) from None


def left_within(
    ever_left: Ints, followed: Floats, horizon: Floats | float, periods: Floats
) -> Ints:
    """1 for those who left within the horizon, 0 for those who stayed, and -1 if it is not known.

    In a period that nobody was followed through, only the leavers are known, and so none counts.
    """
    has_passed = followed >= horizon
    is_closed = (
        pd.Series(has_passed & (ever_left >= 0)).groupby(periods).transform("any").to_numpy()
    )
    left = (ever_left == 1) & (followed <= horizon)
    return np.where(is_closed & (ever_left >= 0) & (left | has_passed), left, -1)


def in_stated_horizon(raw: RawTable, codes: Ints, options: FileOptions) -> Ints:
    """A snapshot with durations says who has left at all. Return who did so within its horizon."""
    horizon = stated_horizon(raw)
    if horizon is None:
        return codes
    cutoffs = times_of(raw, CUTOFF, options).values
    followed = numbers_of(raw, DURATION, options)
    return left_within(codes, followed, horizon.after(cutoffs) - cutoffs, cutoffs)
