"""What a model keeps of its training rows, to tell which rows of a later file may test it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.data.hashing import Hashes, combine, float_bits

COMMON = 5
"""Values that this many rows share describe a kind of customer, and identify nobody."""

DISTINCT = 0.9
"""If this share of rows have values of their own, other customers seldom match one by chance."""

SHORTEST_MONTH = 28

PROBED_ROWS, PROBED_DAYS = 200, 3660


@dataclass(frozen=True, eq=False)
class Fingerprints:
    rows: Hashes
    """Of each row's id. Without one, of its values, and if those are common of its place too.

    Values that tell rows apart are kept beside the ids, which another file may write differently.
    """
    groups: Hashes
    last_period: float | None = None
    labels_end: float | None = None
    """Every training outcome happened before this. None without periods."""
    include_periods: bool = False
    """True in formats 1 and 2, which hashed each row's period in and stored neither time."""

    @classmethod
    def of(cls, train: Dataset, next_period: float | None = None) -> Self:
        """Labels with no stated end are taken to end when the next period starts."""
        rows = train.row_hashes
        if train.prefix_hashes is not None:
            _, value, counts = np.unique(rows, return_inverse=True, return_counts=True)
            rows = np.where(counts[value] < COMMON, rows, train.prefix_hashes)
        elif len(values := np.unique(train.value_hashes)) >= DISTINCT * len(train):
            rows = np.r_[rows, values]
        groups = train.customer_hashes if train.schema.group else None
        hashes = np.unique(rows), np.unique(rows[:0] if groups is None else groups)
        if train.times is None:
            return cls(*hashes)
        last = float(train.times.max())
        if train.label_ends is not None:
            return cls(*hashes, last, float(train.label_ends.max()))
        if next_period is None or next_period <= last:
            next_period = last + _assumed_horizon(train)
        return cls(*hashes, last, float(next_period))

    def recognise(self, dataset: Dataset) -> Mask:
        """The rows whose outcome training could have seen, wholly or in part."""
        if self.include_periods and dataset.times is not None:
            return self._with_periods_found(dataset, dataset.times).recognise(dataset)
        known = np.isin(dataset.row_hashes, self.rows) | np.isin(dataset.value_hashes, self.rows)
        if dataset.prefix_hashes is not None:
            known |= np.isin(dataset.prefix_hashes, self.rows)
        if dataset.customer_hashes is not None:
            known |= np.isin(dataset.customer_hashes, self.groups)
        if self.labels_end is None or dataset.times is None:
            return known
        if dataset.id_hashes is None:
            # Values change between periods, so anyone in another one may have been trained on.
            known |= dataset.times != self.last_period
        return known & (dataset.times < self.labels_end)

    def _with_periods_found(self, dataset: Dataset, times: Floats) -> Self:
        """Find the training periods of an early format, by trying each day on some customers."""
        probes = dataset.row_hashes[:: max(1, len(dataset) // PROBED_ROWS)]
        around = np.arange(np.floor(times.min()) - PROBED_DAYS, times.max() + PROBED_DAYS)
        days = np.union1d(around[: 10 * PROBED_DAYS], times)
        periods = days[self._holds(probes, days).any(axis=0)]
        if not len(periods):
            periods = np.unique(times[np.isin(dataset.fingerprints, self.rows)])
        if not len(periods):
            return replace(self, rows=self.rows[:0], include_periods=False)
        ends = dataset.label_ends
        horizon = _assumed_horizon(dataset) if ends is None else (ends - times).max()
        # Rows whose labels reached into the following period, the test's, were not trained on.
        horizon = min(horizon, 0.9 * np.diff(periods).min(initial=np.inf))
        rows = dataset.row_hashes[self._holds(dataset.row_hashes, periods).any(axis=1)]
        return type(self)(rows, self.groups, periods[-1], periods[-1] + horizon)

    def _holds(self, rows: Hashes, periods: Floats) -> Mask:
        hashes = combine(rows[:, None], float_bits(periods))
        return np.asarray(pd.Index(hashes.ravel()).isin(self.rows)).reshape(hashes.shape)

    def to_state(self) -> State:
        return {
            "rows": self.rows,
            "groups": self.groups,
            "last_period": self.last_period,
            "labels_end": self.labels_end,
            "include_periods": self.include_periods,
        }

    @classmethod
    def from_state(cls, state: State | Hashes) -> Self:
        """Formats 1 and 2 stored the rows' hashes alone."""
        if not isinstance(state, dict):
            return cls(state, state[:0], include_periods=True)
        times = state["last_period"], state["labels_end"]
        return cls(state["rows"], state["groups"], *times, state["include_periods"])


def _assumed_horizon(dataset: Dataset) -> float:
    period = dataset.schema.period
    return SHORTEST_MONTH if period and period.kind == "date" else 1
