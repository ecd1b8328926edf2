"""How well a score puts the big spenders first."""

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite
from churnflow.metrics.ranking import Ranking

CAPPED_SHARE, FEWEST_CAPPED, MOST_CAPPED_SHARE = 0.01, 5, 0.25
"""The cap falls on this share of the buyers. It is at least so many, up to the last share."""


def gini(y: ArrayLike, score: ArrayLike) -> float:
    """The normalised Gini coefficient: 1 for the true order of the amounts, and 0 for guessing.

    It is the area between the score's gains curve and the diagonal, over that of the best possible
    curve. Rows with equal scores share their place. For amounts of 0 and 1 it is 2 AUC - 1.

    >>> gini([0, 0, 10, 30], [1, 2, 3, 4]), gini([0, 0, 10, 30], [1, 2, 4, 3])
    (1.0, 0.6)

    Parameters
    ----------
    y : each customer's amount, such as their spend.
    score : one number a row, which is higher where more is expected.
    """
    amounts = as_finite(y, "y", None).astype(float)
    if not np.ptp(amounts):
        raise InputError(f"y is {amounts[0]:g} in every row. Give amounts that differ.")
    weights = np.ones(len(amounts))
    return concentration(amounts, score, weights) / concentration(amounts, amounts, weights)


def concentration(amounts: Floats, score: ArrayLike, weights: Floats) -> float:
    """Return the covariance of the amounts with each row's place in the ranking, from 0 to 1."""
    places = 0.5 - above(Ranking(score, len(amounts)), weights) / weights.sum()
    return float(np.average(amounts * places, weights=weights))


def above(ranking: Ranking, values: Floats) -> Floats:
    """Return for each row the sum of the values that are ranked above it. A tie counts half."""
    totals = ranking.totals(values)
    return np.asarray((totals[1:] + totals[:-1])[ranking.steps()] / 2)


def capped(amounts: Floats) -> Floats:
    """Return the amounts with the largest cut down to the next, so that no few decide a test.

    >>> capped(np.array([0, 1, 2, 3, 4, 5, 6, 700, 8000.0])).tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 6.0, 6.0]
    """
    spent = np.sort(amounts[amounts > 0])
    count = min(max(CAPPED_SHARE * len(spent), FEWEST_CAPPED), MOST_CAPPED_SHARE * len(spent))
    if not len(spent) or spent[-1 - int(count)] == amounts.min():
        return amounts  # a cap would leave them all equal
    return np.asarray(np.minimum(amounts, spent[-1 - int(count)]))
