"""One table of subscriptions, small enough to label by a plain loop."""

import numpy as np
import pandas as pd

import churnflow

EXPORT = pd.Timestamp("2025-01-01")
"""The first day that the tables do not cover."""
MONTHLY = {"from": "2023-06-01", "every": "month"}


def days(numbers):
    return pd.to_timedelta(numbers, "D")


def subscriptions(customers=600, seed=0):
    """One a customer. Someone starts on the last day, which shows how far the data goes."""
    random = np.random.default_rng(seed)
    start = pd.Series(EXPORT - days(np.r_[1, random.integers(1, 730, customers - 1)]))
    end = start + days(35 + random.exponential(400, customers).astype(int))
    rows = pd.DataFrame({"who": range(customers), "start": start, "end": end.where(end < EXPORT)})
    reason = pd.Series(random.choice(["price", "moved", "card"], customers))
    return rows.assign(
        subscription=[f"s{who}" for who in rows["who"]],
        cents=100 * random.integers(10, 50, customers),
        reason=reason.where(rows["end"].notna()),
    )


def recipe_of(rows, label=None, others=None, **keys):
    table = {"source": rows, "date": "start", "cancelled": "end"} | keys
    return {
        "id": "who",
        "horizon": "1 month",
        "cutoffs": MONTHLY,
        "label": {"table": "subscriptions"} | (label or {}),
        "tables": {"subscriptions": table} | (others or {}),
    }


def snapshot(rows, label=None, others=None, options=None, **keys):
    return churnflow.snapshot(recipe=recipe_of(rows, label, others, **keys), **options or {})


def labels_of(taken):
    table = taken.table
    return dict(zip(zip(table["who"].astype(int), table["cutoff"]), table["churn"]))  # noqa: B905


def labels_by_loop(rows, cutoffs, end="end"):
    labels = {}
    for cutoff in cutoffs:
        day = pd.Timestamp(cutoff)
        for who, start, last in rows[["who", "start", end]].itertuples(index=False):
            if start < day and not last < day:
                labels[who, cutoff] = int(last < day + pd.DateOffset(months=1))
    return labels


def fates_of(taken):
    return taken.endings.groupby("fate")["endings"].sum().to_dict()


def codes_of(taken):
    return [warning.code for warning in taken.warnings]
