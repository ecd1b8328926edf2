"""Columns that were measured when a customer left, and so give their duration away.

A total billed or a count of visits grows for as long as the customer stays. A sound column may go
with long lives too, so the telling rows are the newcomers who are still there. Nothing has selected
them yet, so in a sound column they look like everybody. In a total they have hardly anything.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.notices import Notice
from churnflow.schema.columns import Column
from churnflow.schema.durations import Durations
from churnflow.target import Target

FEWEST_ROWS = 20

SHORT = 0.4
"""A stay is short up to this share of the mean one."""

SMALL = 0.5
"""A total after a short stay is at most this share of the usual one."""

SURE = 4.0
"""In standard errors."""

STEADY, CLOSE, NEARLY_EQUAL = 0.6, 0.75, 0.9
"""Rank correlations with the duration. Only the last needs no other sign beside it."""


def exit_columns(
    X: pd.DataFrame, columns: Sequence[Column], target: Target, durations: Durations
) -> dict[str, str]:
    """The evidence against each such column, by its name."""
    if durations.label_horizon:
        return {}  # a snapshot's features are as of its cutoff
    found, kinds = {}, {column.name: column.kind for column in columns}
    numbers = X.select_dtypes("number")
    for name, column in numbers.items():
        known = column.notna().to_numpy()
        values, rows = column.to_numpy()[known], target.take(known)
        # A flag, such as that of an old tariff, may rightly be found only among the long-standing.
        if rows.ended.sum() < FEWEST_ROWS or len(np.unique(values[rows.ended])) < 3:
            continue
        is_amount = kinds[str(name)] == "number" and values.min() >= 0
        if evidence := _follows_duration(values, rows) or (is_amount and _adds_up(values, rows)):
            found[str(name)] = evidence
    others = numbers.drop(columns=[*found, durations.revenue], errors="ignore")
    return found | _rates_of_counts(others, numbers[list(found)], target)


def exit_warnings(found: Mapping[str, str], kept: Collection[str]) -> list[Notice]:
    warnings = []
    for name, evidence in found.items():
        remedy = "It is used because of --keep." if name in kept else "Name it in --drop."
        text = f"Leak: column {name!r} seems to be measured at exit ({evidence}). {remedy}"
        warnings.append(Notice("measured_at_exit", text))
    return warnings


def _follows_duration(values: Floats, rows: Target) -> str | None:
    """A column that is all but the duration itself, such as the same in another unit."""
    closeness = _correlation(values, rows.values, rows.ended)
    if rows.entry is None:
        is_twin = abs(closeness) >= NEARLY_EQUAL
    else:
        # A total as of the entry is sound. It goes with the duration, and more with the entry.
        of_entry = abs(_correlation(values, rows.entry, rows.ended))
        is_twin = abs(closeness) > max(NEARLY_EQUAL if of_entry < 0.1 else CLOSE, of_entry)
    return (
        f"its rank correlation with the leavers' durations is {closeness:.2f}" if is_twin else None
    )


def _adds_up(values: Floats, rows: Target) -> str | None:
    """A column that starts from nothing, and grows for stayers and leavers alike."""
    followed = rows.values - rows.entries
    is_short = followed <= SHORT * followed.mean()
    values = values.clip(max=np.quantile(values, 0.99))  # so that a few huge ones decide nothing
    leavers, newcomers = values[is_short & rows.ended], values[is_short & ~rows.ended]
    of_leavers = _correlation(values, followed, rows.ended)
    starts_small = _is_below(leavers, values[~is_short & rows.ended], SMALL)
    if len(newcomers) < FEWEST_ROWS:
        grows = starts_small and of_leavers >= CLOSE
    elif min(of_leavers, _correlation(values, followed, ~rows.ended)) >= STEADY:
        grows = _is_below(newcomers, values, 1)  # a joining fee keeps a total from starting small
    else:
        grows = starts_small and _is_below(newcomers, values, SMALL)
    if not grows:
        return None
    return f"after a short stay it is {values[is_short].mean() / values.mean():.0%} of its mean"


def _rates_of_counts(others: pd.DataFrame, totals: pd.DataFrame, target: Target) -> dict[str, str]:
    """Means over the whole stay, such as visits a week, which fall as a customer drifts away.

    A fee is also a total divided by the duration, but is known from the start. So only a fraction
    that comes of a count is taken for such a mean.
    """
    followed = pd.Series(target.values - target.entries, others.index)
    counts = totals.loc[:, (totals % 1).sum() == 0]
    fractions = others.loc[:, (others % 1 > 0).mean() > 0.5]
    found = {}
    for count, values in counts.items():
        rate = values / followed.where(followed > 0)
        if rate.nunique() < FEWEST_ROWS:
            continue  # such as the duration in another unit
        for name, column in fractions.items():
            if column.corr(rate, method="spearman") >= NEARLY_EQUAL:
                found[str(name)] = f"it is nearly {count!r} divided by the duration"
    return found


def _is_below(few: Floats, usual: Floats, share: float) -> bool:
    """Whether the mean of the few is clearly lower, and at most this share of the usual."""
    if min(len(few), len(usual)) < FEWEST_ROWS:
        return False
    error = np.sqrt(few.var() / len(few) + usual.var() / len(usual))
    return bool(few.mean() <= share * usual.mean() and usual.mean() - few.mean() > SURE * error)


def _correlation(values: Floats, times: Floats, among: Mask) -> float:
    """Spearman's."""
    from scipy.stats import spearmanr  # here, since `score` need not wait for it

    values, times = values[among], times[among]
    return float(spearmanr(values, times).statistic) if np.ptp(values) and np.ptp(times) else 0.0
