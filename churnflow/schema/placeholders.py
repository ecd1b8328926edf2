"""Values that a system writes where it has none: 1900-01-01, 9999-12-31, -999."""

import numpy as np

from churnflow.arrays import Floats, Ints


def _days(dates: str) -> Floats:
    return np.array(dates.split(), "datetime64[D]").astype(np.float64)


LIMIT_DAYS = _days(
    "0001-01-01 1753-01-01 1800-01-01 1899-12-30 1899-12-31 1900-01-01 1901-01-01 1904-01-01 "
    "1969-12-31 1970-01-01 2099-01-01 2099-12-31 2100-01-01 2999-12-31 3000-01-01 4712-12-31 "
    "9999-01-01 9999-09-09 9999-12-31"
)
"""The first and last days of common databases and spreadsheets, and those often typed."""
ROUND_DAYS = _days("1950-01-01 1960-01-01 1980-01-01 1990-01-01 2000-01-01")
"""Real days for many people, and placeholders only where far more rows have them."""

YEAR = 365
FAR = 25 * YEAR
SPIKE_RATIO = 5
FEWEST_OTHERS = 5
MOST_FAR_DAYS = 3

NINES = np.array([sign * (10.0**digits - 1) for digits in range(2, 11) for sign in (1, -1)])


def placeholder_days(values: Floats, counts: Ints) -> tuple[float, ...]:
    """Return the days that stand for no date, given a column's distinct values and their rows.

    They include usual placeholders that only a later file may bring.
    """
    dated = ~np.isnan(values)
    days, positions = np.unique(np.floor(values[dated]), return_inverse=True)
    rows = np.bincount(positions, counts[dated])
    usual = np.isin(days, np.r_[LIMIT_DAYS, ROUND_DAYS])
    if usual.all():
        return ()
    spikes = days[usual & (rows >= SPIKE_RATIO * rows[~usual].max())]
    far = _far(days[~usual])
    real = np.setdiff1d(days[~usual], far)
    # Sparse dates leave wide gaps, so a limit must then lie further out to be a placeholder.
    margin = np.clip(10 * np.ptp(real) / len(real), YEAR, FAR)
    outside = (real[0] - margin > LIMIT_DAYS) | (real[-1] + margin < LIMIT_DAYS)
    return tuple(np.unique(np.r_[spikes, far, LIMIT_DAYS[outside]]).tolist())


def _far(days: Floats) -> Floats:
    """Return the few days at either end that lie further from the rest than the rest span."""
    if len(days) < FEWEST_OTHERS + MOST_FAR_DAYS:
        return days[:0]
    core = days[MOST_FAR_DAYS:-MOST_FAR_DAYS]
    stretches = np.cumsum(np.r_[0, np.diff(days) > max(FAR, float(np.ptp(core)))])
    return np.asarray(days[stretches != stretches[len(days) // 2]])


def placeholder_numbers(values: Floats) -> Floats:
    """Return those of -999, 9999 and their like that lie well outside a column's other values."""
    nines = np.isin(values, NINES)
    others = values[~nines & ~np.isnan(values)]
    if not nines.any() or len(others) < FEWEST_OTHERS:
        return values[:0]
    found, low, high = np.unique(values[nines]), others.min(), others.max()
    outside = (found > 2 * high - low) | (found < 2 * low - high) | ((found < 0) & (low >= 0))
    return np.asarray(found[outside])
