"""The periods in which customers are counted. Each starts at a cutoff, and ends at the next."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.options.duration import Duration
from churnflow.options.snapshot import SnapshotOptions
from churnflow.snapshots.periods.cutoffs import Period, cutoffs_in, last_labelled
from churnflow.snapshots.recipe.model import Recipe

DAY, WEEK, MONTH, YEAR = map(Duration.of, ("1 day", "1 week", "1 month", "1 year"))
UNITS = {"day": (1, 1), "week": (7, 7), "month": (28, 31), "quarter": (89, 92), "year": (365, 366)}
"""The fewest and the most days in each."""
FEWEST_PERIODS, MOST_PERIODS = 4, 36
"""These bound the periods that are chosen where the user names none."""
MOST_WEEKS = 70
"""These let the last quarter be held against the same weeks a year earlier."""
MONDAY = 4
"""5 January 1970."""
NEAR_DAYS = 7


@dataclass(frozen=True, eq=False)
class Periods:
    """Periods that follow each other, of which all is known."""

    bounds: Ints
    """Each period's first day, and then the day after the last period."""

    @classmethod
    def of(cls, data: Period, recipe: Recipe, options: SnapshotOptions) -> Self:
        """The periods from the cutoffs that `snapshot` would take, or else regular ones."""
        starts, step = cutoffs_in(data, recipe, options), recipe.horizon
        if recipe.schedule and not options.cutoffs:
            step = Duration.of(f"1 {recipe.schedule.every}")
        elif not (options.cutoffs or recipe.cutoffs):
            starts, step = _regular_starts(data, recipe, latest=starts[-1])
        elif len(starts) > 1:
            steps = {_step_between(*pair) for pair in pairwise(starts)}
            step = steps.pop() if len(steps) == 1 else step
        if recipe.label.is_of_purchases:
            starts = _after_warming_up(starts, data, recipe)
        # Steps of months are counted from the first, which a short month has not moved.
        is_even = step.after(starts[0], len(starts) - 1) == starts[-1]
        end = step.after(starts[0], len(starts)) if is_even else step.after(starts[-1])
        bounds = np.array([*starts, int(end)])
        # A period that is longer than the horizon may be unfinished though its label is known.
        settled = last_labelled(data, recipe.model_copy(update={"horizon": DAY})) + 1
        if bounds[1] > settled:
            raise InputError(
                f"{data.text}, so no period of {step} is over yet. Choose earlier or closer "
                "--cutoffs."
            )
        return cls(bounds[bounds <= settled])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def starts(self) -> Ints:
        return self.bounds[:-1]

    @property
    def ends(self) -> Ints:
        """The day after each period."""
        return self.bounds[1:]

    @property
    def usual_days(self) -> float:
        return float(np.median(np.diff(self.bounds)))

    @property
    def unit(self) -> str:
        """What a period is called, such as "month"."""
        days = np.diff(self.bounds)
        fitting = (
            name for name, (low, high) in UNITS.items() if low <= min(days) <= max(days) <= high
        )
        return next(fitting, "period")

    def a_year_on(self) -> Ints:
        """For each period, the position of the bound that is a year after its start, or -1."""
        distances = np.abs(self.bounds - YEAR.after(self.starts)[:, None])
        return np.where(distances.min(axis=1) <= NEAR_DAYS, distances.argmin(axis=1), -1)

    def revenue_ends(self, recipe: Recipe) -> Ints:
        """The days with which the starts' revenue is compared. A log's is a horizon's spend."""
        if recipe.label.is_of_purchases:
            return recipe.horizon.after(self.starts).astype(np.int64)
        return self.ends

    def containing(self, days: Floats | float) -> Ints:
        """The position of each day's period: -1 before the first, and `len` after the last."""
        return np.asarray(np.searchsorted(self.bounds, days, "right") - 1)


def _regular_starts(data: Period, recipe: Recipe, latest: int) -> tuple[list[int], Duration]:
    """Periods as long as the horizon, or months if too few of those fit, and their length."""
    horizon = recipe.horizon
    # Without contracts, it takes a horizon of data to see who is a customer.
    first = data.first + 1 if recipe.label.kind == "contract" else horizon.after(data.first)
    days = np.arange(int(first), latest + 1)
    starts = _every(horizon, days)
    if horizon.mean_days > MONTH.mean_days and len(starts) < FEWEST_PERIODS:
        months = _every(MONTH, days)
        if len(months) > len(starts):
            return months, MONTH
    return starts or [latest], horizon


def _after_warming_up(starts: list[int], data: Period, recipe: Recipe) -> list[int]:
    """In a log's first horizon, old customers show up one by one, which would pass for growth."""
    first = recipe.horizon.after(data.first)
    if starts[-1] < first - NEAR_DAYS:
        raise InputError(
            f"{data.text}, and it takes {recipe.horizon} to see who is a customer, and as long "
            "again to see who leaves. Shorten --horizon, or choose later --cutoffs."
        )
    return [day for day in starts if day >= first - NEAR_DAYS]


def _every(step: Duration, days: Ints) -> list[int]:
    """The latest days that are a step apart. Weeks start on Monday, and quarters as usual."""
    if step.months:
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        is_first = months.astype("datetime64[D]").astype(np.int64) == days
        starts = days[is_first & (months.astype(np.int64) % step.months == 0)]
    else:
        if step.days % 7 == 0:
            days = days[days % 7 == MONDAY]
        starts = days[(days.max(initial=0) - days) % step.days == 0]
    most = MOST_WEEKS if step == WEEK else MOST_PERIODS
    return [int(day) for day in starts[-most:]]


def _step_between(first: int, second: int) -> Duration:
    months = Duration(months=round((second - first) / MONTH.mean_days))
    is_monthly = months.after(first) == second or months.after(second, -1) == first
    return months if is_monthly else Duration(days=second - first)
