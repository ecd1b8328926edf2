"""What a target's values mean beyond their names: over how long, and by which rule."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from churnflow.arrays import Floats, State
from churnflow.options.duration import DAYS_A_MONTH, Duration

CUTOFF, LABEL_END, LABEL_DEFINITION = "cutoff", "label_end", "label_definition"
"""The columns in which a snapshot states its label."""

LABEL_MONTHS = "label_months"
"""The calendar months in its window. From some cutoffs 90 days are also 2 months and 28 days."""

DURATION, LABEL_HORIZON, LABEL_REVENUE = "duration", "label_horizon", "label_revenue"
"""The columns that durations add to a snapshot. The last names the feature that is the fee."""

SHORTEST_MONTH, LONGEST_MONTH = 28, 31


class Horizon(NamedTuple):
    """Calendar months, and then days. Where periods are numbered, `days` counts periods."""

    months: int
    days: float

    def after(self, times: Floats) -> Floats:
        return Duration(months=self.months).after(times) + self.days

    def __str__(self) -> str:
        parts = {"month": self.months, "day": self.days}
        return " and ".join(
            f"1 {unit}" if count == 1 else f"{count:g} {unit}s"
            for unit, count in parts.items()
            if count
        )


@dataclass(frozen=True)
class Label:
    """How long a model's outcome was observed, and how it was defined."""

    horizons: tuple[Horizon, ...] = ()
    """Each one that the training rows fit: 1 April to 1 May is 30 days, and also a month. A
    snapshot says which it means. There is none if the rows did not state their windows."""
    window: Horizon | None = None
    """Where there is no horizon: the longest window, or the time between periods."""
    definition: str | None = None
    """What counts as the outcome, as a snapshot words it."""
    checksum: int | None = None
    """A checksum of who churned in a table without periods, to tell it from a later one."""

    @classmethod
    def of(cls, times: Floats, ends: Floats | None, *, is_date: bool) -> Self:
        """Find the label's length from each row's period, and its window's end if it has one."""
        if ends is None:
            return cls(window=_shortest_step(times, is_date))
        starts, ends = np.unique(np.column_stack([times, ends]), axis=0).T
        longest, horizons = float((ends - starts).max()), []
        # A horizon fits if every window is that many months, and then the same number of days.
        for months in range(1 + int(longest // SHORTEST_MONTH) if is_date else 1):
            rest = ends - Horizon(months, 0).after(starts)
            if rest.min() >= 0 and not np.ptp(rest):
                horizons.append(Horizon(months, float(rest[0])))
        return cls(tuple(horizons), None if horizons else Horizon(0, longest))

    def ends(self, times: Floats) -> Floats | None:
        """Return the ends of the windows that start at these times, if the horizon is known."""
        ends = [each.after(times) for each in self.horizons]
        return np.max(ends, axis=0) if ends else None

    def window_end(self, start: float, *, is_date: bool = True) -> float:
        """Return the earliest end that fits, so that no list falls in last month's window."""
        assumed = self.window or Horizon(0, SHORTEST_MONTH if is_date else 1)
        return min(float(each.after(np.array([start]))[0]) for each in self.horizons or [assumed])

    def difference(self, other: Self) -> str | None:
        """Say how the other's outcome differs from this one, as far as both say."""
        if self.definition and other.definition and self.definition != other.definition:
            return f"is defined as {other.definition!r}, not as {self.definition!r}"
        if self.horizons and other.horizons and not {*self.horizons} & {*other.horizons}:
            return f"is observed over {other._horizon}, not over {self._horizon}"
        return None

    @property
    def _horizon(self) -> Horizon:
        """The horizon to show: whole months if they fit, else the one with the fewest months."""
        return min(self.horizons, key=lambda each: (each.days > 0, each.months))

    @property
    def as_option(self) -> Duration | None:
        """The horizon as --horizon takes it. Months with days on top count as days alone."""
        if not self.horizons:
            return None
        months, days = self._horizon
        if days:
            return Duration(days=round(days + months * DAYS_A_MONTH))
        return Duration(months=months)

    def to_state(self) -> State:
        return {
            "horizons": [list(horizon) for horizon in self.horizons],
            "window": list(self.window) if self.window else None,
            "definition": self.definition,
            "checksum": self.checksum,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        horizons = tuple(Horizon(*each) for each in state["horizons"])
        window = Horizon(*state["window"]) if state["window"] else None
        return cls(horizons, window, state["definition"], state["checksum"])


def _shortest_step(times: Floats, is_date: bool) -> Horizon | None:
    """A label with no stated end is known when the next period starts."""
    periods = np.unique(times)
    if len(periods) < 2:
        return None
    step = float(np.diff(periods).min())
    if is_date and step >= SHORTEST_MONTH:
        # Periods that are four weeks apart are not monthly, so the calendar must confirm it.
        months = Horizon(round(step / DAYS_A_MONTH), 0)
        if np.isin(months.after(periods[:-1]), periods).any():
            return months
    return Horizon(0, step)
