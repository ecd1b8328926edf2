"""Looking back from a cutoff over one customer's events. Every feature is made in this way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Array, Floats, Ints, Mask

STRIDE = 1 << 24
"""More than twice the days from year 1 to year 9999, so a customer and a day fit in one number."""

ALWAYS = -719_162
"""The first day of the year 1, which dates what has no date."""

Events: TypeAlias = pa.Table | pd.DataFrame
"""Rows with a `customer` and a `time`, in that order."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of the snapshot, by cutoff and then by customer."""

    customer: Ints
    cutoff: Ints

    @classmethod
    def every(cls, customers: range, cutoffs: list[int]) -> Self:
        return cls(np.tile(customers, len(cutoffs)), np.repeat(cutoffs, len(customers)))

    def __len__(self) -> int:
        return len(self.customer)

    def take(self, kept: Mask) -> Self:
        return type(self)(self.customer[kept], self.cutoff[kept])


class Timeline:
    """Events in order of customer and day, and the stretch of them that each row may see.

    That stretch ends before the row's cutoff, and no method reads beyond it, so no feature has a
    date filter of its own to get wrong. A method's `days` narrow it to so many before the cutoff.
    Methods take a value for each event, and return one for each row.

    >>> calls = pd.DataFrame({"customer": [0, 0, 0, 1], "time": [3, 8, 10, 12]})
    >>> timeline = Timeline.of(calls, Rows.every(range(2), cutoffs=[10]))
    >>> timeline.count(), timeline.count(days=5), timeline.since_last
    (array([2, 0]), array([1, 0]), array([ 2., nan]))
    """

    def __init__(
        self, customers: Ints, days: Ints, rows: Rows, since: Ints | int = -STRIDE // 2
    ) -> None:
        self.customers, self.days, self.rows, self._since = customers, days, rows, since
        # With one sorted key an event, a binary search finds the stretches of all rows at once.
        self._keys = customers * STRIDE + days
        self._cutoffs = rows.customer * STRIDE + rows.cutoff
        self._starts: dict[int | None, Ints] = {}
        self.end = self.start(0)

    @classmethod
    def of(cls, events: Events, rows: Rows) -> Self:
        customers, days = np.asarray(events["customer"], np.int64), days_of(events, "time")
        return cls(customers, days.astype(np.int64), rows)

    def start(self, days: int | None = None) -> Ints:
        """The position at which each row's stretch starts."""
        if days not in self._starts:
            day = self._since if days is None else self.rows.cutoff - days
            self._starts[days] = np.searchsorted(self._keys, self.rows.customer * STRIDE + day)
        return self._starts[days]

    def where(self, events: Mask | Ints) -> Self:
        """Only some of the events."""
        return type(self)(self.customers[events], self.days[events], self.rows, self._since)

    def between(self, first: Ints, end: Array) -> Self:
        """The same events, of which each row sees those from `first` until before `end`.

        This is also how a label looks ahead, from the cutoff to the end of the horizon.
        """
        rows = Rows(self.rows.customer, end.astype(np.int64))
        return type(self)(self.customers, self.days, rows, first)

    def postponed_to(self, days: Floats) -> Self:
        """The same events, each put off to a later day, or for ever by NaN."""
        come = np.isfinite(days)
        customers, later = self.customers[come], np.maximum(self.days[come], days[come])
        keys = np.sort(customers * STRIDE + later.astype(np.int64))
        return type(self)(customers, keys - customers * STRIDE, self.rows, self._since)

    def count(self, days: int | None = None) -> Ints:
        return self.end - self.start(days)

    def days_to_repeat(self, values: Ints) -> Floats:
        """The days from each event to its customer's next with the same value, or infinity."""
        codes, distinct = pd.factorize(values)
        # The smallest type lets NumPy sort by radix. Equal codes stay in order of customer and day.
        order = np.argsort(codes.astype(np.min_scalar_type(len(distinct))), kind="stable")
        recurs = (np.diff(codes[order]) == 0) & (np.diff(self.customers[order]) == 0)
        days = np.full(len(values), np.inf)
        days[order[:-1][recurs]] = np.diff(self.days[order])[recurs]
        return days

    def distinct(self, days_to_repeat: Floats, days: int) -> Ints:
        """The number of different values in the last `days`."""
        # An event counts for its value until that recurs or the window has passed. So the answer is
        # the number of events that have come, less the number that have expired.
        expiries = self._keys + np.minimum(days_to_repeat, days).astype(np.int64)
        return self.end - np.searchsorted(np.sort(expiries), self._cutoffs)

    def total(self, values: Floats, days: int | None = None) -> Floats:
        return self.reduce(np.add, values, days, empty=0.0)

    def reduce(
        self, by: np.ufunc, values: Array, days: int | None = None, empty: float = np.nan
    ) -> Floats:
        # A difference of running totals would be quicker, but its rounding depends on other rows.
        bounds = np.column_stack([self.start(days), self.end]).ravel()
        reduced = by.reduceat(np.append(values, empty), bounds)[::2]
        return np.where(self.count(days) > 0, reduced, empty)

    @cached_property
    def first(self) -> Ints:
        """The position of each row's earliest event, or -1."""
        return np.where(self.count() > 0, self.start(), -1)

    @cached_property
    def last(self) -> Ints:
        """The position of each row's latest event, or -1."""
        return np.where(self.count() > 0, self.end - 1, -1)

    @cached_property
    def since_first(self) -> Floats:
        return self.rows.cutoff - pick(self.days, self.first)

    @cached_property
    def since_last(self) -> Floats:
        return self.rows.cutoff - pick(self.days, self.last)

    def pairs(self) -> tuple[Ints, Ints]:
        """The positions of the rows and of the events, for each event that a row may see."""
        counts = self.count()
        rows = np.repeat(np.arange(len(counts)), counts)
        return rows, np.arange(len(rows)) + (self.start() - (counts.cumsum() - counts))[rows]


def numbers_of(events: Events, column: str) -> Floats:
    return np.asarray(events[column].to_numpy(), np.float64)


def days_of(events: Events, column: str) -> Floats:
    return np.floor(numbers_of(events, column))


def pick(values: Array, positions: Ints) -> Floats:
    """The values at some positions, and NaN at -1."""
    return np.where(positions < 0, np.nan, values[positions] if len(values) else np.nan)


def ratio(above: Array, below: Array) -> Floats:
    """The quotient, which is NaN where there is nothing to divide by."""
    return np.asarray(above / np.where(below == 0, np.nan, below))


def change(now: Array, before: Array) -> Floats:
    """A change on a scale from -1, where all is gone, to 1, where all is new.

    >>> change(np.array([0, 2, 3, 0]), np.array([5, 2, 1, 0]))
    array([-1. ,  0. ,  0.5,  nan])
    """
    return ratio(now - before, np.abs(now) + np.abs(before))
