"""Warnings about a snapshot whose labels may be wrong, though it can be made."""

import numpy as np
import pandas as pd

from churnflow.data.keys import CUTOFF
from churnflow.features.labels import CHURN
from churnflow.features.log import Log
from churnflow.options.snapshot import SnapshotOptions
from churnflow.schema.dates import spell_date

LONG_GAP_DAYS = 31
FEWEST_CUSTOMERS = 20
HIGHEST_RATE = 0.8
SHARED_ID_SHARE = 0.1


def log_warnings(log: Log, cutoffs: list[int], options: SnapshotOptions) -> list[str]:
    """A missing stretch or a stale log makes everyone look lapsed, and a shared id hides many."""
    days = np.union1d(log.purchases["day"].unique(), [log.last_day])
    days = days[(days >= log.first_day) & (days <= log.last_day)]
    gaps, warnings = np.diff(days), []
    if len(gaps) and gaps.max() > max(LONG_GAP_DAYS, 5 * np.median(gaps)):
        start, end = days[gaps.argmax() :][:2]
        warnings.append(
            f"Nobody bought between {spell_date(start)} and {spell_date(end)}. "
            f"Check {options.date!r} for stray dates, and the log for a missing stretch."
        )
    if cutoffs[-1] > log.last_day + 1:
        warnings.append(
            f"The log ends on {spell_date(log.last_day)}, so everyone looks inactive from then "
            f"to the cutoff {spell_date(cutoffs[-1])}."
        )
    shares = log.purchases["customer"].value_counts(normalize=True).to_numpy()
    if len(shares) >= FEWEST_CUSTOMERS and shares[0] > max(SHARED_ID_SHARE, 5 * shares[1]):
        warnings.append(
            f"One id in {options.id!r} has {shares[0]:.0%} of all purchases. If it stands for "
            "guests or unknown customers, blank it."
        )
    return warnings


def label_warnings(log: Log, table: pd.DataFrame, horizon: int) -> list[str]:
    """A horizon shorter than the rhythm of buying labels loyal customers as churners."""
    warnings = []
    visits = log.purchases[["customer", "day"]].drop_duplicates()
    gaps = visits.assign(gap=visits.groupby("customer")["day"].diff()).dropna()
    usual = gaps.groupby("customer")["gap"].median()
    if len(usual) >= FEWEST_CUSTOMERS and usual.median() > horizon:
        warnings.append(
            f"Customers usually buy every {usual.median():,.0f} days, so in {horizon} days many "
            "who have not left buy nothing, and count as churners. Lengthen --horizon."
        )
    rates = table.groupby(CUTOFF)[CHURN].agg(["mean", "size"])
    rates = rates.loc[rates["size"] >= FEWEST_CUSTOMERS, "mean"]
    if rates.max() > HIGHEST_RATE:
        warnings.append(
            f"A churn rate of {rates.max():.1%} at the cutoff {rates.idxmax()} is implausible. "
            "Lengthen --horizon, leave out those long gone with --active, and check that the "
            "log is complete."
        )
    if rates.min() == 0:
        warnings.append(
            f"Nobody churns at the cutoff {rates.idxmin()}. Shorten --horizon, and check that "
            "the log includes customers who have left."
        )
    return warnings
