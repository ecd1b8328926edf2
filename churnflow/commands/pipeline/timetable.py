"""A job's periods. Each starts on one of the recipe's cutoffs, and ends at the next."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, takewhile
from typing import Self

from churnflow.errors import InputError
from churnflow.options.duration import Duration
from churnflow.snapshots.recipe.model import Recipe

EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Timetable:
    first: date
    last: date | None
    every: Duration
    horizon: Duration
    grace: Duration

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        schedule = recipe.schedule
        if schedule is None:
            raise InputError(
                "The recipe must say when periods start, as `cutoffs: {from: 2024-01-01, every:"
                " month}`. A week or a quarter will also do."
            )
        every = Duration.of(f"1 {schedule.every}")
        return cls(schedule.start, schedule.to, every, recipe.horizon, recipe.label.grace)

    def cutoff_of(self, day: date) -> date:
        """Return the first day of the period that `day` is in."""
        cutoffs = (_after(self.first, self.every, step) for step in count())
        begun = list(takewhile(lambda cutoff: cutoff <= day, cutoffs))
        if not begun:
            raise InputError(f"{day} is before the recipe's first cutoff, {self.first}.")
        if self.last and begun[-1] > self.last:
            raise InputError(
                f"The recipe's cutoffs end on {self.last}, so the list of {begun[-1]} could never"
                " be followed up. Take `to` out of its `cutoffs`."
            )
        return begun[-1]

    def known_on(self, cutoff: date) -> date:
        """Return the day from which the outcomes of a cutoff are known."""
        return _after(_after(cutoff, self.horizon), self.grace)


def _after(day: date, duration: Duration, times: int = 1) -> date:
    return EPOCH + timedelta(float(duration.after((day - EPOCH).days, times)))
