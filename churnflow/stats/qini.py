"""Qini as a mean over rows, which gives it an interval and a paired test.

`chances` has two columns: each row's predicted probability of the outcome without the offer, and
with it.
"""

import numpy as np
import scipy

from churnflow.arrays import Floats
from churnflow.stats.effects import aipw_scores
from churnflow.stats.influence import Measured, Statistic
from churnflow.stats.intervals import Estimate
from churnflow.target import Target

PSEUDO_COUNT = 1 / 3
"""As for an AUC, the limits allow for this part of one more event at either end of the ranking."""


def effect_scores(target: Target, chances: Floats) -> Floats:
    """Each row's doubly robust score. Their mean over any group estimates that group's effect."""
    treated = target.treated.astype(np.int64)
    return aipw_scores(target.values, treated, chances[:, 0], chances[:, 1], treated.mean())


def changes(chances: Floats) -> Floats:
    """What the offer is predicted to add. It is rounded, so that equal effects are tied."""
    return np.asarray((chances[:, 1] - chances[:, 0]).round(12))


def qini_terms(scores: Floats, priority: Floats) -> Floats:
    """One term a row, whose mean is the Qini of calling in order of `priority`."""
    return np.asarray(_height(priority) * (scores - scores.mean()))


def qini_estimate(target: Target, chances: Floats) -> Estimate:
    step = PSEUDO_COUNT / 2 / np.bincount(target.treated).min()
    return Estimate(*_measure(target, chances), steps=(-step, step))


def _measure(target: Target, chances: Floats) -> Measured:
    # Turning both the effects and the ranking round leaves Qini as it is, so it needs no goal.
    terms = qini_terms(effect_scores(target, chances), changes(chances))
    return Measured(float(terms.mean()), (terms - terms.mean()) / len(terms))


def _null_error(target: Target, chances: Floats) -> float:
    """The error that drawing the arms afresh would give. A small arm may show too little."""
    share = target.treated.mean()
    misses = target.values - np.where(target.treated, chances[:, 1], chances[:, 0])
    variance = np.square(_height(changes(chances)) * misses).sum() / (share * (1 - share))
    return float(np.sqrt(variance) / len(target))


def _height(priority: Floats) -> Floats:
    """Each row's place, from -1/2 at the bottom of the ranking to 1/2 at the top."""
    return np.asarray((scipy.stats.rankdata(priority) - 0.5) / len(priority) - 0.5)


QINI = Statistic("qini", _measure, null_error=_null_error)
