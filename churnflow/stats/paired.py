"""The one paired test, for cross-validated and held-out predictions of two or many classes.

Folds are not independent: every repeat tests the same customers again. Customers are. So the error
of a cross-validated mean is traced back to each customer's influence on it, added up over the
repeats. The spread between the repeats is added for the randomness of training. Each model is
analysed once, by `influence`, and a pair then costs a subtraction.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from churnflow.arrays import Floats, Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import (
    as_churners,
    as_finite,
    as_floats,
    as_share,
    check_shape,
)
from churnflow.stats.fold_design import FoldDesign, read_units
from churnflow.stats.influence import AUC, Measured, Statistic, pooled_auc_error
from churnflow.stats.intervals import Estimate
from churnflow.target import Target

ROUNDING = 1e-12
"""A gap below this is the arithmetic's and not the models'."""

MIN_FREEDOM = 4
"""One outlier may carry all the variance, but the many ordinary rows are evidence too."""

AUC_PSEUDO_COUNT = 1 / 3
"""An AUC's limits allow for this part of one more churner at either end of the ranking.

A whole one would be too much, as churners' places spread between the ends.
"""


@dataclass(frozen=True)
class Difference:
    """How far one figure is above another, tested with Student's t."""

    difference: float
    standard_error: float
    degrees_of_freedom: float = math.inf

    @property
    def statistic(self) -> float:
        return self._errors_above(0.0)

    @property
    def pvalue(self) -> float:
        """Two-sided, against no difference."""
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.statistic)))

    def pvalue_above(self, threshold: float = 0.0) -> float:
        """One-sided: small if the true difference is above `threshold`."""
        errors = self._errors_above(float(as_finite(threshold, "threshold")))
        if errors == 0 and self.standard_error < ROUNDING:
            return 1.0
        return float(stdtr(self.degrees_of_freedom, -errors))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = _critical_value(level, self.degrees_of_freedom) * self.standard_error
        return self.difference - margin, self.difference + margin

    def _errors_above(self, threshold: float) -> float:
        gap = self.difference - threshold
        if abs(gap) < ROUNDING:
            return 0.0
        return gap / self.standard_error if self.standard_error else math.copysign(math.inf, gap)


@dataclass(frozen=True, eq=False, repr=False)
class Influence:
    """One model's metric, with what it takes to compare it with another's on the same folds."""

    statistic: Statistic
    estimate: float
    """The mean of the folds' values."""
    fold_values: Floats
    repeat_values: Floats
    unit_deviations: Floats
    """Each row's or group's part in the error of `estimate`."""
    n_rarest: int
    """The number of rows or groups that hold the rarest class."""
    n_aucs: int
    """The number of AUCs that a fold's value is the mean of, or 0 for another metric."""
    min_null_error: float
    """A floor for the test against random guessing: a few churners may happen to share a score."""
    fold_deviations: list[Floats]
    """For DeLong's test: each row's or group's part in the error of its own fold's value."""
    checksum: int
    """Of the labels, folds and groups."""

    @property
    def standard_error(self) -> float:
        return _error(self.unit_deviations, self.n_rarest, self.repeat_values)[0]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """One test set's AUC gets the skewed interval of an `Estimate`. Any other share gets
        Wilson's, as an equally precise binomial would, and every other metric Student's."""
        if self.n_aucs and len(self.fold_values) == 1:
            estimate = auc_estimate(self.estimate, self.unit_deviations, self.n_rarest, self.n_aucs)
            return estimate.interval(level=as_share(level, "level"))
        error, freedom = _error(self.unit_deviations, self.n_rarest, self.repeat_values)
        if not self.statistic.is_share:
            error = max(error, self.min_null_error)
            return Difference(self.estimate, error, freedom).interval(level)
        spread = self.estimate * (1 - self.estimate)
        # A perfect or constant score shows no spread, so each row of the rarest class is a trial.
        per_trial = error**2 / spread if min(spread, error) > ROUNDING else 1 / self.n_rarest
        shrinkage = _critical_value(level, freedom) ** 2 * per_trial
        centre = (self.estimate + shrinkage / 2) / (1 + shrinkage)
        margin = math.sqrt(shrinkage * (spread + shrinkage / 4)) / (1 + shrinkage)
        low, high = np.clip([centre - margin, centre + margin], 0, 1)
        return min(float(low), self.estimate), max(float(high), self.estimate)


def auc_estimate(value: float, deviations: Floats, n_rarest: int, n_aucs: int = 1) -> Estimate:
    """One test set's AUC, or the mean of `n_aucs`, with what its interval needs."""
    weight = AUC_PSEUDO_COUNT / (n_rarest + 1) / n_aucs
    return Estimate(value, deviations, (-weight * value, weight * (1 - value)), (0.0, 1.0))


def influence(
    statistic: Statistic,
    target: Target,
    scores: Floats,
    folds: ArrayLike,
    groups: ArrayLike | None = None,
) -> Influence:
    """Analyse one model's out-of-fold scores.

    `scores` has one set of all rows' scores for each repeat. `folds` is (repeats, rows): each row's
    fold, or -1 if that repeat does not test it, and then its score is ignored. Rows of one group
    may be dependent.
    """
    strata = target.strata()
    design = FoldDesign(strata, folds, groups)
    if len(scores) != len(design.folds):
        raise InputError(f"scores has {len(scores)} repeats but folds has {len(design.folds)}.")
    values: list[list[float]] = [[] for _ in design.folds]
    totals = np.zeros(len(target))
    fold_deviations: list[Floats] = []
    null_errors = []
    for repeat, test_rows in enumerate(design.folds):
        for rows in test_rows:
            fold = target.take(rows), scores[repeat][rows]
            value, deviations = _measure_fold(statistic, *fold)
            values[repeat].append(value)
            totals[rows] += deviations
            null_errors.append(statistic.null_error(*fold))
            if statistic.has_delong_test:
                fold_deviations.append(design.by_unit(deviations, rows).astype(np.float32))

    fold_values, tested = np.concatenate(values), design.tested
    strata, totals = strata[tested], totals[tested]
    totals *= np.sqrt(design.variance_factor) / len(fold_values)
    null_error = math.hypot(*null_errors) * math.sqrt(design.variance_factor) / len(fold_values)
    if statistic.has_delong_test:
        null_error = pooled_auc_error(strata, totals, design.units[tested])
    return Influence(
        statistic=statistic,
        estimate=float(fold_values.mean()),
        fold_values=fold_values,
        repeat_values=np.array([np.mean(repeat) for repeat in values]),
        unit_deviations=design.by_unit(totals, tested),
        n_rarest=design.n_rarest,
        n_aucs=statistic.count_aucs(strata),
        min_null_error=null_error,
        fold_deviations=fold_deviations,
        checksum=design.checksum,
    )


def holdout_influence(
    statistic: Statistic, target: Target, scores: Floats, groups: ArrayLike | None = None
) -> Influence:
    """Analyse one model's scores of a single test set."""
    return influence(statistic, target, scores[None], np.zeros((1, len(target))), groups)


def holdout_auc(y: ArrayLike, scores: ArrayLike, groups: ArrayLike | None = None) -> Influence:
    """The same for the AUC of one score a row, where `y` is 1 or 0."""
    target = Target(as_churners(y).astype(np.intp))
    return holdout_influence(AUC, target, as_floats(scores, "scores"), groups)


def paired_test(a: Influence, b: Influence) -> Difference:
    """Test a's metric minus b's."""
    _check_paired(a, b)
    error, freedom = _error(
        a.unit_deviations - b.unit_deviations, a.n_rarest, a.repeat_values - b.repeat_values
    )
    return Difference(a.estimate - b.estimate, error, freedom)


def mean_difference(differences: Floats, groups: Ints | None = None) -> Difference:
    """Test the mean of one difference a row."""
    deviations = (differences - differences.mean()) / len(differences)
    by_unit = np.bincount(read_units(groups, len(differences)), deviations).astype(float)
    return Difference(float(differences.mean()), *_error(by_unit, len(by_unit), np.zeros(1)))


def difference_interval(a: Influence, b: Influence) -> tuple[float, float]:
    """The 95% interval of a's metric minus b's.

    If no row tells the two apart, as when both are perfect, pairing has measured nothing. Their own
    intervals are then combined, as Newcombe does.
    """
    test = paired_test(a, b)
    if test.standard_error > ROUNDING:
        return test.interval()
    (a_down, a_up), (b_down, b_up) = (
        np.subtract(each.interval(), each.estimate) for each in (a, b)
    )
    return test.difference - math.hypot(a_down, b_up), test.difference + math.hypot(a_up, b_down)


def chance_test(a: Influence, chance: float) -> Difference:
    """Test a's metric minus the figure that guessing would reach."""
    error, freedom = _error(a.unit_deviations, a.n_rarest, a.repeat_values)
    gap = a.estimate - chance
    return Difference(gap, max(error, a.min_null_error), freedom)


def fold_delong_tests(a: Influence, b: Influence) -> list[Difference]:
    """DeLong's test of a's AUC minus b's in each fold, repeat after repeat.

    A fold may hold only a handful of churners, so its statistic is referred to Student's t.
    """
    _check_paired(a, b)
    gaps = a.fold_values - b.fold_values
    return [
        Difference(float(gap), *_error(of_a - of_b, a.n_rarest, np.zeros(1)))
        for gap, of_a, of_b in zip(gaps, a.fold_deviations, b.fold_deviations, strict=True)
    ]


def cv_auc_test(
    y: ArrayLike,
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    folds: ArrayLike,
    groups: ArrayLike | None = None,
) -> Difference:
    """Test whether two models' cross-validated AUCs differ.

    `scores_a` and `scores_b` are out-of-fold scores for `y`. `folds` has each row's fold number,
    or -1 if untested: three (repeats, rows) arrays. `groups` labels the rows that belong together,
    such as a household's. The result is like that of `delong_test`, with a t statistic.

    >>> cv_auc_test([1, 0, 1, 0], [[4, 1, 3, 2]], [[4, 1, 2, 3]], folds=[[0, 0, 1, 1]]).difference
    0.5
    """
    target = Target(as_churners(y).astype(np.intp))
    tables = [as_floats(scores, "scores") for scores in (scores_a, scores_b)]
    for table in tables:
        check_shape(table, "scores", None, len(target))
    return paired_test(*(influence(AUC, target, table, folds, groups) for table in tables))


def _measure_fold(statistic: Statistic, target: Target, scores: Floats) -> Measured:
    if not np.ptp(target.strata()):
        raise InputError(
            f"A test fold holds only one class in its {len(target)} rows, so it has no"
            f" {statistic.name}. Use fewer folds, or stratify them."
        )
    return statistic.measure(target, as_finite(scores, "A tested row's score", *scores.shape))


def _error(deviations: Floats, n_rarest: int, repeat_values: Floats) -> tuple[float, float]:
    """The standard error, and its degrees of freedom by Welch and Satterthwaite.

    Each unit's square counts as a variance of its own, with one degree of freedom. The test is thus
    cautious when a handful of churners decide it, and a z test when many do.

    The spread between repeats has two sources. The noise of a seed or a sampler averages out over
    them. What each half does to the other's model does not, but it can at most double the units'
    variance. So the spread counts whole, unless it is too large to come from the second source.
    """
    squares = np.square(deviations)
    of_units = float(squares.sum())
    repeats = len(repeat_values)
    spread = float(repeat_values.var(ddof=1)) if repeats > 1 else 0.0
    of_repeats = min(spread, spread / repeats + of_units)
    min_freedom = max(min(MIN_FREEDOM, n_rarest - 1), 1)
    variance_error = min(float(np.square(squares).sum()), of_units**2 / min_freedom)
    variance_error += of_repeats * spread / max(repeats * (repeats - 1), 1)
    variance = of_units + of_repeats
    freedom = variance**2 / variance_error if variance_error else max(n_rarest - 1, 1)
    return math.sqrt(variance), freedom


def _critical_value(level: float, degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + as_share(level, "level")) / 2))


def _check_paired(a: Influence, b: Influence) -> None:
    if (a.statistic.name, a.checksum) != (b.statistic.name, b.checksum):
        raise InputError(
            "A paired test needs both models measured by one metric on the same rows, folds and "
            "groups, and these two were not."
        )
