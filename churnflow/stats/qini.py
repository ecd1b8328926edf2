"""Qini as a mean over rows, which gives it an interval and a paired test.

`cells` is each row's outcome, plus 2 if it got the offer. `chances` has each row's predicted
probability of the outcome without the offer and with it.
"""

import numpy as np
from scipy.stats import rankdata

from churnflow.arrays import Floats, Ints
from churnflow.stats.effects import aipw_scores
from churnflow.stats.intervals import Estimate

PSEUDO_COUNT = 1 / 3
"""As for an AUC, the limits allow for this part of one more event at either end of the ranking."""


def effect_scores(cells: Ints, chances: Floats) -> Floats:
    treated, y = np.divmod(cells, 2)
    return aipw_scores(y, treated, chances[:, 0], chances[:, 1], treated.mean())


def changes(chances: Floats) -> Floats:
    """Rounded, so that equal effects on unequal risks are tied."""
    return np.asarray((chances[:, 1] - chances[:, 0]).round(12))


def qini_terms(scores: Floats, priority: Floats) -> Floats:
    """Their mean is the Qini."""
    return np.asarray(_height(priority) * (scores - scores.mean()))


def qini_deviations(cells: Ints, chances: Floats) -> tuple[float, Floats]:
    """Turning both the effects and the ranking round leaves Qini as it is, so it needs no goal."""
    terms = qini_terms(effect_scores(cells, chances), changes(chances))
    return float(terms.mean()), (terms - terms.mean()) / len(terms)


def qini_estimate(cells: Ints, terms: Floats) -> Estimate:
    step = PSEUDO_COUNT / 2 / np.bincount(cells // 2).min()
    return Estimate(float(terms.mean()), (terms - terms.mean()) / len(terms), (-step, step))


def pooled_qini_error(cells: Ints, chances: Floats) -> float:
    """The error that drawing the arms afresh would give. A small arm may show too little."""
    treated, y = np.divmod(cells, 2)
    share = treated.mean()
    misses = y - chances[np.arange(len(y)), treated]
    variance = np.square(_height(changes(chances)) * misses).sum() / (share * (1 - share))
    return float(np.sqrt(variance) / len(y))


def _height(priority: Floats) -> Floats:
    """From -1/2 at the bottom of the ranking to 1/2 at the top."""
    return np.asarray((rankdata(priority) - 0.5) / len(priority) - 0.5)
