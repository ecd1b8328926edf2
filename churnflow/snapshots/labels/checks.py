"""Signs that the labels may be wrong, though they can be made."""

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.options.duration import Duration
from churnflow.schema.dates import spell_date
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.tables.store import Store, Table

LONG_GAP_DAYS = 31
FEWEST_CUSTOMERS = 20
HIGHEST_RATE = 0.8
SHARED_ID_SHARE = 0.1
SPIKE = 4
"""A churn rate so many times the usual is more likely a fault of the data."""


def stray_notes(store: Store, table: Table, span: Span) -> list[Notice]:
    notes: list[Notice] = []
    for end, day, side, stray in (
        ("start", span.first, "before", f"time < {span.first}"),
        ("end", span.last, "after", f"time >= {span.last + 1}"),
    ):
        lines, first = store.row(f"SELECT count(*), min(line) FROM {table.relation} WHERE {stray}")
        if lines:
            text = (
                f"The log is taken to {end} on {spell_date(day)}. Lines with stray dates {side} "
                f"that: {lines:,}, the first on {table.unit} {first}. Check their dates."
            )
            notes.append(Notice("stray_dates", text))
    return notes


def gap_warnings(days: Ints, span: Span, cutoffs: list[int], horizon: Duration) -> list[Notice]:
    """A missing stretch makes everyone look lapsed. Stops if it takes most of a label's window."""
    days = np.union1d(days, [span.last])
    days = days[(days >= span.first) & (days <= span.last)]
    gaps = np.diff(days)
    if not len(gaps) or gaps.max() <= max(LONG_GAP_DAYS, 5 * np.median(gaps)):
        return []
    start, end = days[gaps.argmax() :][:2]
    found = f"Nobody bought between {spell_date(start)} and {spell_date(end)}"
    missing = np.minimum(horizon.after(cutoffs), end) - np.maximum(cutoffs, start + 1)
    if span.has_rhythm and (spoiled := missing > horizon.mean_days / 2).any():
        raise InputError(
            f"{found}, so customers who stayed would count as churners at the cutoff "
            f"{spell_date(cutoffs[spoiled.argmax()])}. Add the missing lines, or choose --cutoffs "
            "whose windows lie outside that stretch."
        )
    return [Notice("gap_in_log", f"{found}. Check the log for stray dates or a missing stretch.")]


def shared_id_warnings(purchases: pd.Series, id: str) -> list[Notice]:
    """`purchases` counts each customer's, the busiest first. A shared id hides many customers."""
    shares = (purchases / purchases.sum()).to_numpy()
    if len(shares) < FEWEST_CUSTOMERS or shares[0] <= max(SHARED_ID_SHARE, 5 * shares[1]):
        return []
    text = (
        f"One id in {id!r} has {shares[0]:.0%} of all purchases. If it stands for guests or "
        "unknown customers, blank it."
    )
    return [Notice("shared_id", text)]


def label_warnings(usual_gaps: pd.Series, cutoffs: pd.DataFrame, horizon: Duration) -> list[Notice]:
    """A horizon shorter than the rhythm of buying labels loyal customers as churners."""
    warnings: list[Notice] = []
    if len(usual_gaps) >= FEWEST_CUSTOMERS and (usual := usual_gaps.median()) > horizon.mean_days:
        text = (
            f"Customers usually buy every {usual:,.0f} days, so in {horizon} many who have not "
            "left buy nothing, and count as churners. Lengthen --horizon."
        )
        warnings.append(Notice("short_horizon", text))
    rates = cutoffs.loc[cutoffs["customers"] >= FEWEST_CUSTOMERS, "churn_rate"]
    if rates.max() > HIGHEST_RATE:
        text = (
            f"A churn rate of {rates.max():.1%} at the cutoff {rates.idxmax()} is implausible. "
            "Lengthen --horizon, and check that the log is complete."
        )
        warnings.append(Notice("high_churn_rate", text))
    if rates.min() == 0:
        text = (
            f"Nobody churns at the cutoff {rates.idxmin()}. Shorten --horizon, and check that the "
            "log includes customers who have left."
        )
        warnings.append(Notice("nobody_churns", text))
    return warnings


def contract_rate_warnings(cutoffs: pd.DataFrame) -> list[Notice]:
    if not cutoffs["churners"].any():
        text = (
            "Nobody churns. Check that the contracts include those of customers who have left, "
            "and that `term_end` and `cancelled` name their ends."
        )
        return [Notice("nobody_churns", text)]
    rates = cutoffs.loc[cutoffs["churners"] >= FEWEST_CUSTOMERS, "churn_rate"]
    usual = cutoffs["churn_rate"].median()
    if usual > HIGHEST_RATE and cutoffs["churners"].sum() >= FEWEST_CUSTOMERS:
        text = (
            f"The usual churn rate is {usual:.1%}. Check that `term_end` and `cancelled` name the "
            "contracts' ends, and that renewals are in the table."
        )
        return [Notice("high_churn_rate", text)]
    if not rates.max() > min(HIGHEST_RATE, SPIKE * usual):
        return []
    beside = f", against a usual {usual:.1%}" if len(cutoffs) > 2 else ""
    text = (
        f"The churn rate is {rates.max():.1%} at the cutoff {rates.idxmax()}{beside}. Check that "
        "the renewals after it are in the table, and that `grace` allows for late ones."
    )
    return [Notice("churn_spike", text)]
