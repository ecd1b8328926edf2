"""The fingerprints of training rows, and the rows of a later file that they recognise."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Hashes, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.hashing import combine, distinct, float_bits, hash_texts
from churnflow.model.fingerprints import Fingerprints
from churnflow.schema.label import SHORTEST_MONTH
from churnflow.schema.levels import RARE

COMMON = 5
"""Values that this many rows share describe a kind of customer, and identify nobody."""

DISTINCT = 0.9
"""If this share of rows have values of their own, other customers seldom match one by chance."""

PROBED_ROWS, PROBED_DAYS = 200, 3660


def fingerprints_of(train: Dataset, next_period: float | None = None) -> Fingerprints:
    """Labels with no stated end are taken to end when the next period starts."""
    rows = train.row_hashes
    if train.prefix_hashes is not None:
        _, value, counts = np.unique(rows, return_inverse=True, return_counts=True)
        rows = np.where(counts[value] < COMMON, rows, train.prefix_hashes)
    elif len(values := distinct(train.value_hashes)) >= DISTINCT * len(train):
        rows = np.r_[rows, values]
    groups = train.customer_hashes if train.schema.group else None
    hashes = distinct(rows), distinct(rows[:0] if groups is None else groups)
    if train.times is None:
        return Fingerprints(*hashes)
    last = float(train.times.max())
    if train.label_ends is not None:
        return Fingerprints(*hashes, last, float(train.label_ends.max()))
    if next_period is None or next_period <= last:
        next_period = last + _assumed_horizon(train)
    return Fingerprints(*hashes, last, float(next_period))


def seen_rows(training: Fingerprints, dataset: Dataset) -> Mask:
    """The rows whose outcome training could have seen, wholly or in part."""
    if not training.known:
        # Without the hashes, only a later period is sure to be fresh.
        if training.labels_end is None or dataset.times is None:
            return np.ones(len(dataset), bool)
        return dataset.times < training.labels_end
    if training.include_periods and dataset.times is not None:
        training = _with_periods_found(training, dataset, dataset.times)
    seen = np.isin(dataset.row_hashes, training.rows) | np.isin(dataset.value_hashes, training.rows)
    if dataset.prefix_hashes is not None:
        seen |= np.isin(dataset.prefix_hashes, training.rows)
    if training.lost_rare_levels and dataset.id_hashes is None:
        seen |= dataset.X.select_dtypes("category").isin([RARE]).any(axis=1).to_numpy()
    if dataset.customer_hashes is not None:
        seen |= np.isin(dataset.customer_hashes, training.groups)
    if training.labels_end is None or dataset.times is None:
        return seen
    if dataset.id_hashes is None:
        # Values change between periods, so anyone in another one may have been trained on.
        seen |= dataset.times != training.last_period
    return seen & (dataset.times < training.labels_end)


def seen_customers(training: Fingerprints, keys: Iterable[str], period: float | None) -> Mask:
    """Whether training saw each customer's outcome in that period, wholly or in part.

    `keys` are `id_keys`, and `period` is counted as a dataset's `times`. None stands for the
    training table's own. Without the hashes, every customer counts in a period that starts before
    the training labels ended.
    """
    ids = hash_texts(keys)
    if period is None:
        return np.isin(ids, training.rows) | (not training.known)
    times = np.full(len(ids), period)
    if training.include_periods:
        return np.isin(combine(ids, float_bits(times)), training.rows)
    if training.labels_end is None:
        return np.zeros(len(ids), bool)
    early = times < training.labels_end
    return early & np.isin(ids, training.rows) if training.known else early


def _with_periods_found(training: Fingerprints, dataset: Dataset, times: Floats) -> Fingerprints:
    """Undo the hashing of periods in formats 1 and 2, by trying each day on some customers."""

    def matches(rows: Hashes, periods: Floats) -> Mask:
        """(rows, periods)."""
        hashes = combine(rows[:, None], float_bits(periods))
        return np.asarray(pd.Index(hashes.ravel()).isin(training.rows)).reshape(hashes.shape)

    probes = dataset.row_hashes[:: max(1, len(dataset) // PROBED_ROWS)]
    around = np.arange(np.floor(times.min()) - PROBED_DAYS, times.max() + PROBED_DAYS)
    days = np.union1d(around[: 10 * PROBED_DAYS], times)
    periods = days[matches(probes, days).any(axis=0)]
    if not len(periods):
        in_own_period = combine(dataset.row_hashes, float_bits(times))
        periods = np.unique(times[np.isin(in_own_period, training.rows)])
    if not len(periods):
        return replace(training, rows=training.rows[:0], include_periods=False)
    ends = dataset.label_ends
    horizon = _assumed_horizon(dataset) if ends is None else (ends - times).max()
    # Rows whose labels reached into the following period, the test's, were not trained on.
    horizon = min(horizon, 0.9 * np.diff(periods).min(initial=np.inf))
    return replace(
        training,
        rows=dataset.row_hashes[matches(dataset.row_hashes, periods).any(axis=1)],
        last_period=periods[-1],
        labels_end=periods[-1] + horizon,
        include_periods=False,
    )


def _assumed_horizon(dataset: Dataset) -> float:
    period = dataset.schema.period
    return SHORTEST_MONTH if period and period.kind == "date" else 1
