"""The most that a retention campaign can earn from a ranking."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import betainc

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.metrics.checks import as_churners, as_finite
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.weights import class_weights
from churnflow.options import money
from churnflow.terms import Terms


@dataclass(frozen=True)
class Profit:
    """The outcome of calling the most profitable top share of a ranking."""

    profit: float
    """For each customer of the whole base, called or not."""
    fraction: float
    """The share of customers to call."""


class _Totals(NamedTuple):
    """What calling down to each cut amounts to, for each customer of the whole base."""

    depths: Floats
    benefits: Floats
    """What the called churners would bring in if all of them accepted."""
    costs: Floats


def mpc(y: ArrayLike, score: ArrayLike, terms: Terms, base_rate: float | None = None) -> Profit:
    """The maximum profit over all cuts, at a known acceptance (Verbeke and others, 2012)."""
    depths, benefits, costs = _at_each_cut(y, score, terms, base_rate)
    profits = terms.acceptance * benefits - costs
    best = profits.argmax()
    return Profit(float(profits[best]), float(depths[best]))


def empc(
    y: ArrayLike,
    score: ArrayLike,
    *,
    clv: ArrayLike = money.VALUE,
    d: float = money.OFFER_COST,
    f: float = money.CONTACT_COST,
    alpha: float = money.ACCEPTANCE_CERTAINTY * money.ACCEPTANCE,
    beta: float = money.ACCEPTANCE_CERTAINTY * (1 - money.ACCEPTANCE),
    base_rate: float | None = None,
) -> Profit:
    """The expected maximum profit of a retention campaign, by Verbraken, Verbeke and Baesens.

    The result has the `profit` for each customer of the base, and the `fraction` of them to call.
    That cut is chosen on the same rows, so on a small sample the profit is optimistic.

    >>> round(empc([1, 0, 0, 0], [0.9, 0.8, 0.2, 0.1], clv=200).profit, 2)
    14.0

    Parameters
    ----------
    y, score : as in `auc`.
    clv : a retained customer's value: one figure, or one a row.
    d : the cost of an offer that is taken.
    f : the cost of one contact.
    alpha, beta : the Beta distribution of the share of called churners who accept and stay.
    base_rate : the real churn rate, if the rows over-sample churners.
    """
    if min(as_finite(alpha, "alpha"), as_finite(beta, "beta")) <= 0:
        raise InputError(f"alpha is {alpha} and beta is {beta}, but both must be above 0.")
    for name, cost in ("offer cost", d), ("contact cost", f):
        if as_finite(cost, f"The {name}") < 0:
            raise InputError(f"The {name} is {cost}, but must be 0 or more.")
    shape = as_churners(y).shape if np.ndim(clv) else ()
    terms = Terms(as_finite(clv, "The customer value", *shape), d, f)
    depths, benefits, costs = _at_each_cut(y, score, terms, base_rate)
    # Costs only grow with depth, so a cut can be the best only if its benefit is a new record.
    records = np.r_[True, benefits[1:] > np.maximum.accumulate(benefits)[:-1]]
    depths, benefits, costs = (np.diff(totals[records]) for totals in (depths, benefits, costs))
    if len(benefits) == 0:
        return Profit(0.0, 0.0)
    # A stretch of the ranking pays once acceptance exceeds its cost over its benefit. It can be
    # called only after those above it, and isotonic regression pools the stretches accordingly:
    # it finds the convex hull. The expectation over each is then an incomplete beta function.
    break_even = scipy.optimize.isotonic_regression(costs / benefits, weights=benefits).x.clip(0, 1)
    levels, level_of = np.unique(break_even, return_inverse=True)
    called = (1 - betainc(alpha, beta, levels))[level_of]
    accepted = alpha / (alpha + beta) * (1 - betainc(alpha + 1, beta, levels))[level_of]
    return Profit(
        float((accepted * benefits - called * costs).sum()), float((called * depths).sum())
    )


def _at_each_cut(y: ArrayLike, score: ArrayLike, terms: Terms, base_rate: float | None) -> _Totals:
    churned = as_churners(y)
    weights = class_weights(churned, base_rate)
    # Profit is linear in the acceptance, so its two ends give all of it.
    costs = -replace(terms, acceptance=0).profit_at_risk(churned.astype(float))
    benefits = replace(terms, acceptance=1).profit_at_risk(churned.astype(float)) + costs
    ranking = Ranking(score, len(churned))
    called = ranking.totals(weights)
    return _Totals(
        depths=called / called[-1],
        benefits=ranking.totals(weights * benefits) / called[-1],
        costs=ranking.totals(weights * costs) / called[-1],
    )
