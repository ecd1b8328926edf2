"""The textbook tests of error rates, and Holm's correction for making many tests."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, chdtrc, fdtrc  # the binomial's CDF; chi-squared's and F's tails

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.metrics.checks import as_codes, as_finite, as_floats, as_probabilities
from churnflow.metrics.multiclass import confusion
from churnflow.stats.fold_design import read_units


@dataclass(frozen=True)
class Significance:
    """The outcome of a test that has no direction."""

    statistic: float
    pvalue: float


def combined_f_test(differences_5x2: ArrayLike) -> Significance:
    """Alpaydin's test on two models' differences in five repeats of two-fold cross-validation.

    The result has a `statistic`, which is F(10, 5) if the models are equally good, and a `pvalue`.

    >>> round(combined_f_test([[0.02, 0.03]] * 5).pvalue, 4)
    0.0056

    Parameters
    ----------
    differences_5x2 : one model's error rate less the other's, as (5 repeats, 2 folds).
    """
    differences = as_finite(differences_5x2, "differences_5x2", 5, 2)
    if not differences.any():
        return Significance(0.0, 1.0)
    # A repeat's sum of squares about its mean is half the square of its two folds' difference.
    twice_the_variances = np.square(differences[:, 0] - differences[:, 1]).sum()
    with np.errstate(divide="ignore"):
        statistic = np.square(differences).sum() / twice_the_variances
    return Significance(float(statistic), float(fdtrc(10, 5, statistic)))


def mcnemar_test(
    correct_a: ArrayLike, correct_b: ArrayLike | None = None, *, exact: bool = False
) -> Significance:
    """McNemar's test of whether two models are right equally often on the same rows.

    The result has a `statistic`, which is chi-squared with continuity correction, and a `pvalue`.

    >>> mcnemar_test([[80, 5], [0, 15]], exact=True)
    Significance(statistic=0.0, pvalue=0.0625)

    Parameters
    ----------
    correct_a, correct_b : whether each model was right, one boolean a row. A single argument is the
        table [[both right, only a right], [only b right, both wrong]].
    exact : test the smaller discordant count as a binomial. That count is then the `statistic`.
    """
    table = _agreement(correct_a, correct_b)
    fewer, more = sorted([int(table[0, 1]), int(table[1, 0])])
    if exact:
        return Significance(float(fewer), min(1.0, 2 * float(bdtr(fewer, fewer + more, 0.5))))
    statistic = (more - fewer - 1) ** 2 / (more + fewer) if more > fewer else 0.0
    return Significance(statistic, float(chdtrc(1, statistic)))


def grouped_mcnemar_test(correct_a: Mask, correct_b: Mask, groups: Ints | None) -> Significance:
    """McNemar's chi-squared, with its variance from each group's net count of discordant rows."""
    leads = np.bincount(read_units(groups, len(correct_a)), 1.0 * correct_a - correct_b)
    lead = abs(leads.sum())
    statistic = float((lead - 1) ** 2 / np.square(leads).sum()) if lead else 0.0
    return Significance(statistic, float(chdtrc(1, statistic)))


def holm(pvalues: ArrayLike) -> Floats:
    """The p-values adjusted for multiple testing by Holm's step-down method, in the order given.

    >>> holm([0.04, 0.01, 0.03]).tolist()
    [0.06, 0.03, 0.06]

    Parameters
    ----------
    pvalues : one for each test that was made.
    """
    if as_floats(pvalues, "pvalues").shape == (0,):
        return np.empty(0)
    raw = as_probabilities(pvalues, "pvalues")
    order = np.argsort(raw)
    adjusted = np.empty(len(raw))
    # The k-th smallest of m is multiplied by m - k + 1, and none may overtake a larger one.
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)


def _agreement(correct_a: ArrayLike, correct_b: ArrayLike | None) -> Floats:
    """The two-by-two table of `mcnemar_test`, from either form of its arguments."""
    if correct_b is not None:
        a = as_codes(correct_a, "correct_a", classes=2)
        b = as_codes(correct_b, "correct_b", classes=2, rows=len(a))
        return confusion(1 - a, 1 - b, classes=2).astype(float)
    table = as_finite(correct_a, "Without correct_b, the table", 2, 2)
    if (table < 0).any() or (table != np.floor(table)).any():
        raise InputError(f"The table is {table.tolist()}, but must hold counts of rows.")
    return table
