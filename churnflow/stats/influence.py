"""The metrics that have a paired test: one fold's value, and each row's part in its error.

Each is a combination of means over rows. A row's deviation is its distance from those means, scaled
so that the squares of all deviations add up to the metric's variance. Deviations are linear, so two
models' deviations, subtracted row by row, are those of their difference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.metrics.multiclass import wpcc
from churnflow.metrics.ranking import placements
from churnflow.target import Target


class Measured(NamedTuple):
    value: float
    deviations: Floats


@dataclass(frozen=True)
class Statistic:
    """How a metric behaves in samples, which is all that `stats.paired` knows of it."""

    name: str
    measure: Callable[[Target, Floats], Measured]
    """Takes one fold's outcomes and scores."""
    chance: float = 0.0
    """What guessing reaches, where that does not depend on the rows."""
    is_share: bool = False
    """Whether it lies between 0 and 1, so that its interval must too."""
    count_aucs: Callable[[Ints], int] = lambda strata: 0
    """How many AUCs a fold's value is the mean of."""
    null_error: Callable[[Target, Floats], float] = lambda target, scores: 0.0
    """The least standard error of one fold's value, if the scores had no signal."""
    has_delong_test: bool = False


def auc_deviations(codes: Ints, score: Floats) -> Measured:
    """DeLong's placement values: the share of the other class that each row is ranked past."""
    churned = codes == 1
    values = placements(churned, score)
    return Measured(float(values[churned].mean()), _from_class_means(values, codes))


def _mean_auc(target: Target, table: Floats) -> Measured:
    codes = target.codes()
    each_class = [
        auc_deviations((codes == code).astype(np.intp), table[:, code])
        for code in np.flatnonzero(np.bincount(codes))
    ]
    return Measured(
        float(np.mean([each.value for each in each_class])),
        np.mean([each.deviations for each in each_class], axis=0),
    )


def wpcc_deviations(codes: Ints, table: Floats) -> Measured:
    """Over K classes, wPCC is (the sum of the recalls - PCC) / (K - 1)."""
    predicted = table.argmax(axis=1)
    hits = (predicted == codes).astype(float)
    of_recalls = _from_class_means(hits, codes)
    of_pcc = _from_class_means(hits, np.zeros_like(codes))
    classes = np.count_nonzero(np.bincount(codes))
    return Measured(wpcc(codes, predicted), (of_recalls - of_pcc) / (classes - 1))


AUC = Statistic(
    "auc",
    lambda target, score: auc_deviations(target.codes(), score),
    chance=0.5,
    is_share=True,
    count_aucs=lambda strata: 1,
    has_delong_test=True,
)
MEAN_AUC = Statistic(
    "mean_auc",
    _mean_auc,
    chance=0.5,
    is_share=True,
    count_aucs=lambda strata: len(np.unique(strata)),
)
WPCC = Statistic(
    "wpcc", lambda target, table: wpcc_deviations(target.codes(), table), is_share=True
)


def pooled_auc_error(codes: Ints, deviations: Floats, units: Ints) -> float:
    """The AUC's standard error if churners vary as stayers do, which they must without a signal.

    That goes for how alike the rows of a unit are too, as far as churners share units.
    """
    sizes = np.bincount(codes)
    values, rare = deviations * sizes[codes], codes == sizes.argmin()
    if_independent = np.square(values).sum()
    as_seen = np.square(np.bincount(units, values)).sum()
    if_identical = if_independent * np.bincount(units[rare])[units[rare]].mean()
    squares = np.clip(as_seen, if_independent, if_identical)
    return float(np.sqrt(squares / len(codes) * (1 / sizes).sum()))


def _from_class_means(values: Floats, codes: Ints) -> Floats:
    """Deviations of values between 0 and 1 from the mean of their class.

    A row that is alone in its class is its own mean and would seem certain. It is measured from a
    half instead, which allows for the most that it could vary.
    """
    sizes = np.bincount(codes)
    alone = sizes < 2
    means = np.where(alone, 0.5, np.bincount(codes, weights=values) / np.maximum(sizes, 1))
    scales = np.sqrt(np.where(alone, 1, sizes * (sizes - 1.0)))
    return np.asarray((values - means[codes]) / scales[codes])
