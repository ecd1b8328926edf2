"""The error of a normalised Gini coefficient."""

import numpy as np

from churnflow.arrays import Floats
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.spend import above, concentration
from churnflow.stats.influence import Measured
from churnflow.stats.intervals import Estimate

PSEUDO_COUNT = 1 / 3
"""The limits allow for this part of one more customer as large as the largest."""


def gini_deviations(amounts: Floats, score: Floats, weights: Floats) -> Measured:
    """Return the Gini, and each row's part in its error. It is 0 if all amounts are equal."""
    if not np.ptp(amounts):
        return Measured(0.0, np.zeros(len(amounts)))
    own, best = (_concentration(amounts, each, weights) for each in (score, amounts))
    value = own.value / best.value
    return Measured(value, (own.deviations - value * best.deviations) / best.value)


def gini_estimate(amounts: Floats, score: Floats, weights: Floats) -> Estimate:
    """Return the Gini with what its interval needs.

    A sample of a heavy tail mostly lacks its largest customers. Each limit therefore allows for one
    more, who is ranked last or first.
    """
    value, deviations = gini_deviations(amounts, score, weights)
    more = np.append(amounts, amounts.max()), np.append(weights, PSEUDO_COUNT * weights.mean())
    down, up = (
        gini_deviations(more[0], np.append(score, end), more[1]).value - value
        for end in (score.min() - 1, score.max() + 1)
    )
    return Estimate(value, deviations, (min(down, 0), max(up, 0)), (-1.0, 1.0))


def _concentration(amounts: Floats, score: Floats, weights: Floats) -> Measured:
    """A row counts twice: by its own amount and place, and as it moves up all who are above it."""
    shares, ranking = weights / weights.sum(), Ranking(score, len(amounts))
    value = concentration(amounts, score, weights)
    own = amounts * (0.5 - above(ranking, shares))
    of_others = above(ranking, shares * amounts) - shares @ amounts / 2
    return Measured(value, shares * (own + of_others - 2 * value))
