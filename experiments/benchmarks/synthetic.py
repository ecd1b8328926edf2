"""Seeded tables in the shapes of the papers' data, for the benchmarks and the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from churnflow.arrays import Floats, Ints
from churnflow.datasets.tables import draw_churners
from churnflow.errors import InputError

PRODUCT_PRIORS = np.array([9.73, 10.45, 20.49, 12.64, 11.70, 9.74, 8.67, 8.13, 8.45]) / 100
"""The shares of Prinzie and Van den Poel's nine product categories."""

BLOCKS = ("general", "order", "duration")
TRAITS = 8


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
    churn = draw_churners(1.4 * risk, churn_rate, random).astype(np.int64)
    return pd.DataFrame({"customer": np.arange(1, rows + 1), **columns, "churn": churn})


def needles(rows: int, features: int = 36, seed: int = 0) -> pd.DataFrame:
    """Nine drivers among noise, where the papers' default weight, mtry and m do badly.

    A customer never leaves if the two columns of any of three pairs are far apart, which only many
    random features and a heavy weight on churners find. Among the others, risk follows how far one
    column is from the sum of two more, so a logit needs all three at once.
    """
    random = np.random.default_rng(seed)
    X, excess = random.random((rows, features)), random.standard_normal(rows)
    X[:, 8] = X[:, 6] + X[:, 7] + 0.1 * excess
    exposed = (np.abs(X[:, 0:6:2] - X[:, 1:6:2]) < 0.6).all(axis=1)
    churn = random.random(rows) < exposed * expit(2 * excess)
    return pd.DataFrame(X).add_prefix("x").assign(churn=churn.astype(np.int64))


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


def _choices(utility: Floats, random: np.random.Generator) -> Ints:
    """Draw from a multinomial logit whose intercepts give the paper's priors on average."""
    for _ in range(5):
        utility = utility + np.log(PRODUCT_PRIORS / softmax(utility, axis=1).mean(axis=0))
    return np.asarray((utility + random.gumbel(size=utility.shape)).argmax(axis=1))
