"""Seeded tables of made-up customers, for the demo and the tutorial."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from churnflow.arrays import Floats, Mask

CATEGORIES = ("books", "garden", "kitchen", "sports", "toys")


def demo_customers(rows: int = 6000, seed: int = 0) -> pd.DataFrame:
    """A telecom customer table with a Yes/No `churn` column.

    Support calls drive away those on monthly contracts and reassure the others, and both light
    and heavy users leave: trees find these, and a plain logit does not.

    Parameters
    ----------
    rows
        The number of customers.
    seed
        The same seed gives the same table.

    >>> demo_customers(100).shape
    (100, 12)
    """
    random = np.random.default_rng(seed)
    contract = random.choice(["Month-to-month", "One year", "Two years"], rows, p=[0.5, 0.3, 0.2])
    internet = random.choice(["Fibre", "DSL", "None"], rows, p=[0.45, 0.35, 0.2])
    payment = random.choice(["Direct debit", "Card", "Invoice"], rows, p=[0.5, 0.3, 0.2])
    monthly, fibre = contract == "Month-to-month", internet == "Fibre"
    tenure = np.ceil(random.gamma(1.6, np.where(monthly, 12, 22))).astype(int)
    charge = 22 + 45 * fibre + 24 * (internet == "DSL") + random.gamma(2, 6, rows)
    calls, late, usage = random.poisson(1.3, rows), random.poisson(0.4, rows), random.random(rows)
    risk = (
        0.3 * monthly
        + np.where(monthly, 0.6, -0.5) * (calls - 1)
        + 1.2 * (np.abs(usage - 0.5) > 0.36)
        + 1.1 * (tenure <= 6)
        + 0.9 * fibre * (charge > 82)
        + 0.35 * late
        + 0.3 * (payment == "Invoice")
    )
    table = pd.DataFrame(
        {
            "customer_id": [f"C{number:06d}" for number in range(1, rows + 1)],
            "age": pd.array(random.integers(18, 85, rows), dtype="Int64"),
            "region": random.choice(["North", "East", "South", "West"], rows),
            "contract": contract,
            "internet": internet,
            "payment": payment,
            "tenure_months": tenure,
            "monthly_charge": charge.round(2),
            "call_minutes": np.rint(20 + 900 * usage**2).astype(int),
            "support_calls": calls,
            "late_payments": late,
            "churn": np.where(draw_churners(risk, 0.15, random), "Yes", "No"),
        }
    )
    # Real exports have blanks.
    for column, share in (("age", 0.06), ("region", 0.02)):
        table[column] = table[column].mask(random.random(rows) < share)
    return table


def demo_purchases(customers: int = 4000, seed: int = 0) -> pd.DataFrame:
    """A shop's transaction log for 2024 and 2025: `customer_id`, `day`, `category` and `paid`.

    Each customer buys at a pace of their own, which slows in the months before they leave for
    good, and most often from a favourite category.

    Parameters
    ----------
    customers
        The number of people. Those who left before 2024 have no purchase in the log.
    seed
        The same seed gives the same log.

    >>> list(demo_purchases(10))
    ['customer_id', 'day', 'category', 'paid']
    """
    random = np.random.default_rng(seed)
    # The arrays have a row for each customer, and `pace` a column for each day of the log.
    joined = random.integers(-700, 730, (customers, 1))
    left = joined + random.exponential(500, (customers, 1))
    days = np.arange(731)
    pace = random.gamma(3, 0.025, (customers, 1)) * np.clip((left - days) / 120, 0, 1)
    day, who = np.nonzero((random.random(pace.shape) < pace * (days >= joined)).T)
    favourite, other = random.choice(CATEGORIES, customers), random.choice(CATEGORIES, len(who))
    return pd.DataFrame(
        {
            "customer_id": [f"C{number + 1:05d}" for number in who],
            "day": np.datetime64("2024-01-01") + day,
            "category": np.where(random.random(len(who)) < 0.4, favourite[who], other),
            "paid": (random.gamma(4, 8, customers)[who] * random.gamma(4, 0.25, len(who))).round(2),
        }
    )


def draw_churners(risk: Floats, rate: float, random: np.random.Generator) -> Mask:
    """Draw who churns. `risk` is in log-odds, and is shifted to give `rate` on average."""
    intercept = brentq(lambda shift: expit(risk + shift).mean() - rate, -50, 50)
    return np.asarray(random.random(len(risk)) < expit(risk + intercept))
