"""Seeded tables of made-up customers, for the demo, the tests and the benchmarks."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, softmax

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError

PRODUCT_PRIORS = np.array([9.73, 10.45, 20.49, 12.64, 11.70, 9.74, 8.67, 8.13, 8.45]) / 100
"""The shares of Prinzie and Van den Poel's nine product categories."""

BLOCKS = ("general", "order", "duration")
TRAITS = 8

CATEGORIES = ("books", "garden", "kitchen", "sports", "toys")


def customers(rows: int, features: int, churn_rate: float, seed: int = 0) -> pd.DataFrame:
    """Correlated, skewed features and a 0/1 `churn` column, predictable to an AUC near 0.75.

    Each column measures one of a few hidden traits with noise, and risk is a function of the
    traits with a bend and an interaction in it.
    """
    if rows < 1 or features < 1 or not 0 < churn_rate < 1:
        raise InputError("Rows and features must be positive, and the churn rate between 0 and 1.")
    random = np.random.default_rng(seed)
    traits = random.standard_normal((min(TRAITS, features), rows))
    first, second, third, fourth = (traits[trait % len(traits)] for trait in range(4))
    risk = 0.75 * first - 0.45 * second + 0.5 * np.abs(third) + 0.7 * (second > 0) * (fourth > 0.3)
    columns = {f"x{column + 1}": _measure(traits, column, random) for column in range(features)}
    churn = _churners(1.4 * risk, churn_rate, random).astype(np.int64)
    return pd.DataFrame({"customer": np.arange(1, rows + 1), **columns, "churn": churn})


def next_product(rows: int = 74_386, features: int = 441, seed: int = 0) -> pd.DataFrame:
    """Three blocks of features and a nine-class `next_product`, with an AUC near 0.62."""
    if rows < 1 or features < 1:
        raise InputError("Rows and features must be positive.")
    random = np.random.default_rng(seed)
    traits = random.standard_normal((min(TRAITS, features), rows))
    columns = {}
    for block, members in zip(BLOCKS, np.array_split(range(features), len(BLOCKS)), strict=True):
        for number, column in enumerate(members, start=1):
            columns[f"{block}_{number}"] = _measure(traits, column, random)
    drivers = np.vstack([traits, np.abs(traits[0]), traits[0] * traits[-1]])
    weights = random.standard_normal((len(drivers), len(PRODUCT_PRIORS)))
    weights *= 0.55 / np.linalg.norm(weights, axis=0)
    products = np.char.add("p", (_choices(drivers.T @ weights, random) + 1).astype(str))
    return pd.DataFrame({"customer": np.arange(1, rows + 1), **columns, "next_product": products})


def demo_customers(rows: int = 6000, seed: int = 0) -> pd.DataFrame:
    """A telecom customer table with a Yes/No `churn` column.

    Support calls drive away those on monthly contracts and reassure the others, and both light
    and heavy users leave: trees find these, and a plain logit does not.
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
            "churn": np.where(_churners(risk, 0.15, random), "Yes", "No"),
        }
    )
    for column, share in (("age", 0.06), ("region", 0.02)):
        table[column] = table[column].mask(random.random(rows) < share)
    return table


def demo_purchases(customers: int = 4000, seed: int = 0) -> pd.DataFrame:
    """A shop's transaction log for 2024 and 2025: `customer_id`, `day`, `category` and `paid`.

    Each customer buys at a pace of their own, which slows in the months before they leave for
    good, and most often from a favourite category.

    >>> list(demo_purchases(10))
    ['customer_id', 'day', 'category', 'paid']
    """
    random = np.random.default_rng(seed)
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


def _measure(traits: Floats, column: int, random: np.random.Generator) -> Floats | Ints:
    """One trait seen through noise, as an amount, a count, a score, a flag or a sparse amount."""
    loading = 0.9 if column < len(traits) else random.uniform(0.0, 0.7)
    noise = random.standard_normal(traits.shape[1])
    level: Floats = loading * traits[column % len(traits)] + np.sqrt(1 - loading**2) * noise
    match column % 7:
        case 0 | 3:
            return np.exp(3.5 + 0.8 * level).round(2)
        case 1 | 4:
            return random.poisson(np.exp(1.5 + 0.7 * level))
        case 2:
            return (50 + 15 * level).round(1)
        case 5:
            return (level > 0.5).astype(np.int64)
        case _:
            return (40 * np.expm1(np.maximum(level, 0))).round(2)


def _churners(risk: Floats, rate: float, random: np.random.Generator) -> Mask:
    """Draw from a logistic model whose intercept gives `rate` on average."""
    intercept = brentq(lambda shift: expit(risk + shift).mean() - rate, -50, 50)
    return np.asarray(random.random(len(risk)) < expit(risk + intercept))


def _choices(utility: Floats, random: np.random.Generator) -> Ints:
    """Draw from a multinomial logit whose intercepts give the paper's priors on average."""
    for _ in range(5):
        utility = utility + np.log(PRODUCT_PRIORS / softmax(utility, axis=1).mean(axis=0))
    return np.asarray((utility + random.gumbel(size=utility.shape)).argmax(axis=1))
