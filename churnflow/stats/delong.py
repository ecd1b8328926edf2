"""DeLong's test of two AUCs on one test set, and Burez and Van den Poel's 7-of-10 rule."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from churnflow.errors import InputError
from churnflow.metrics.checks import as_churners, as_finite
from churnflow.stats.influence import auc_deviations
from churnflow.stats.paired import Difference


def delong_test(y: ArrayLike, score_a: ArrayLike, score_b: ArrayLike) -> Difference:
    """DeLong's z test of the AUC of `score_a` minus that of `score_b`, on one test set.

    It gives a `difference`, `standard_error`, `statistic`, two-sided `pvalue` and `interval()`.

    >>> delong_test([1, 1, 0, 0], [4, 3, 2, 1], [4, 2, 3, 1]).difference
    0.25

    Parameters
    ----------
    y : who churned, as 0/1, -1/1 or booleans.
    score_a, score_b : the two models' scores for the same rows.
    """
    codes = as_churners(y).astype(np.intp)
    if np.bincount(codes).min() < 2:
        raise InputError("One class has a single row. DeLong's test needs two of each.")
    auc_a, of_a = auc_deviations(codes, as_finite(score_a, "score_a", len(codes)))
    auc_b, of_b = auc_deviations(codes, as_finite(score_b, "score_b", len(codes)))
    return Difference(auc_a - auc_b, math.sqrt(np.square(of_a - of_b).sum()))


def seven_of_ten(results: Sequence[Difference]) -> int:
    """The sign of the difference if 70% of the folds show it at the 5% level, and otherwise 0."""
    if not results:
        raise InputError("There are no results to count. Give one test for each fold.")
    signs = [math.copysign(1, fold.statistic) for fold in results if fold.pvalue < 0.05]
    return next((sign for sign in (1, -1) if 10 * signs.count(sign) >= 7 * len(results)), 0)
