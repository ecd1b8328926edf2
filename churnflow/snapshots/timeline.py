"""Looking back from a cutoff over one customer's rows. Every feature of a recipe is made so."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, Mask

STRIDE = 1 << 24
"""More than twice the days from year 1 to year 9999, so a customer and a day fit in one number."""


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

    def index(self, kept: Mask) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([self.cutoff[kept], self.customer[kept]])


class Timeline:
    """Events in order of customer and day. What a row may see is one stretch of them.

    That stretch ends before the row's cutoff, and no method reads beyond it. `days` narrows it to
    so many days before the cutoff.
    """

    def __init__(self, customers: Ints, days: Ints, rows: Rows) -> None:
        self.customers, self.days, self.rows = customers, days, rows
        self._keys = customers * STRIDE + days
        self._cutoffs = rows.customer * STRIDE + rows.cutoff
        self._starts: dict[int | None, Ints] = {}
        self.end = self.start(0)

    def start(self, days: int | None = None) -> Ints:
        if days not in self._starts:
            back = STRIDE // 2 + self.rows.cutoff if days is None else days
            self._starts[days] = np.searchsorted(self._keys, self._cutoffs - back)
        return self._starts[days]

    def where(self, events: Mask | Ints) -> Self:
        return type(self)(self.customers[events], self.days[events], self.rows)

    def at(self, days: Floats) -> Self:
        """The same events, each put off to another day, or for ever by NaN."""
        come = np.isfinite(days)
        customers, later = self.customers[come], np.maximum(self.days[come], days[come])
        keys = np.sort(customers * STRIDE + later.astype(np.int64))
        return type(self)(customers, keys - customers * STRIDE, self.rows)

    def count(self, days: int | None = None) -> Ints:
        return self.end - self.start(days)

    def days_to_repeat(self, values: Ints) -> Floats:
        """From each event to its customer's next with the same value. Infinite if there is none."""
        codes, distinct = pd.factorize(values)
        # The smallest type lets NumPy sort by radix. Equal codes stay in order of customer and day.
        order = np.argsort(codes.astype(np.min_scalar_type(len(distinct))), kind="stable")
        recurs = (np.diff(codes[order]) == 0) & (np.diff(self.customers[order]) == 0)
        days = np.full(len(values), np.inf)
        days[order[:-1][recurs]] = np.diff(self.days[order])[recurs]
        return days

    def distinct(self, days_to_repeat: Floats, days: int) -> Ints:
        """The values in so many days. An event stands for its value until that recurs."""
        expiries = self._keys + np.minimum(days_to_repeat, days).astype(np.int64)
        return self.end - np.searchsorted(np.sort(expiries), self._cutoffs)

    def total(self, values: Floats, days: int | None = None) -> Floats:
        return self.reduce(np.add, values, days, empty=0.0)

    def reduce(self, by: np.ufunc, values: Floats, days: int | None, empty: float) -> Floats:
        """Not by running totals, whose rounding would carry a trace of later events."""
        bounds = np.column_stack([self.start(days), self.end]).ravel()
        reduced = by.reduceat(np.append(values, empty), bounds)[::2]
        return np.where(self.count(days) > 0, reduced, empty)

    @cached_property
    def last(self) -> Ints:
        """The position of each row's latest event, or -1."""
        return np.where(self.count() > 0, self.end - 1, -1)

    @cached_property
    def since_last(self) -> Floats:
        return self.rows.cutoff - pick(self.days, self.last)

    @cached_property
    def since_first(self) -> Floats:
        return self.rows.cutoff - pick(self.days, np.where(self.count() > 0, self.start(), -1))

    def pairs(self) -> tuple[Ints, Ints]:
        """Each row with each event that it may see, as positions."""
        counts = self.count()
        rows = np.repeat(np.arange(len(counts)), counts)
        return rows, np.arange(len(rows)) + (self.start() - (counts.cumsum() - counts))[rows]


def pick(values: Array, positions: Ints) -> Floats:
    """The values at some positions, and NaN at -1."""
    return np.where(positions < 0, np.nan, values[positions] if len(values) else np.nan)


def ratio(above: Array, below: Array) -> Floats:
    return np.asarray(above / np.where(below == 0, np.nan, below))


def change(now: Array, before: Array) -> Floats:
    """From -1, where all is gone, to 1, where all is new.

    >>> change(np.array([0, 2, 3, 0]), np.array([5, 2, 1, 0]))
    array([-1. ,  0. ,  0.5,  nan])
    """
    return ratio(now - before, np.abs(now) + np.abs(before))
