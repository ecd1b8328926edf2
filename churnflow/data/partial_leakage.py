"""Finding columns that give the target away for some of the rows.

A cancellation date that a third of churners have leaves the column's AUC modest. What shows it
is that no stayer has one. So a few sets of rows that the column marks out are each tested: is one
class more dominant in it than even a very strong legitimate predictor would make it?
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from churnflow.arrays import Floats, Ints

LEGITIMATE_LIFT = 16
LEGITIMATE_ODDS = 1
"""A legitimate value may multiply a class's odds by the one, or raise them to the other."""

FOLDS = 5
FEW_VALUES = 20
ONE_SIDED = 20


@dataclass(frozen=True)
class Thresholds:
    """What a set of rows must reach."""

    of_stayers: float
    """Its share of the stayers, if it holds those. Real contracts do keep some from leaving."""
    of_others: float
    """Its share of the churners, or of one class among many."""
    purity: float
    ratio: float
    """Its share of the class, over its share of the other rows."""
    p_value: float


STOP = Thresholds(of_stayers=0.5, of_others=0.15, purity=0.97, ratio=100, p_value=1e-4)
WARN = Thresholds(of_stayers=0.2, of_others=0.1, purity=0.9, ratio=50, p_value=1e-2)


@dataclass(frozen=True)
class PartialLeak:
    """Rows that one column marks out, and that nearly all have one label."""

    where: str
    label: int
    coverage: float
    purity: float
    certain: bool
    """Whether the evidence is strong enough to stop a study."""


@dataclass(frozen=True)
class Sample:
    """The rows that are tested, and the table that they stand for."""

    y: Ints
    folds: Ints
    shares: Floats
    """Each class's share of the whole table."""
    customers: Floats
    """How many different customers each class has among the rows."""

    @cached_property
    def sizes(self) -> Ints:
        """How many of the rows each class has."""
        return np.bincount(self.y)

    def fold_counts(self, bins: Ints) -> tuple[Ints, Ints]:
        """Count the rows by fold, bin and class: inside each fold, and in the other folds."""
        shape = (FOLDS, int(bins.max()) + 1, len(self.shares))
        cells = np.ravel_multi_index((self.folds, bins, self.y), shape)
        held_out = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        return held_out, held_out.sum(axis=0) - held_out


class _Marked(NamedTuple):
    """A set of rows that a column marks out."""

    where: str
    """What holds of the column in them, in words."""
    counts: Ints
    """How many of them each class has."""
    may_stop: bool = True


def partial_leak(column: pd.Series, bins: Ints, sample: Sample) -> PartialLeak | None:
    """Return the strongest partial leak in a column, given its rows' levels or quantile bins."""
    found = (_test_rows(rows, sample) for rows in _marked_rows(column, bins, sample))
    return max(filter(None, found), key=lambda leak: (leak.certain, leak.coverage), default=None)


def eventual_leaks(X: pd.DataFrame, y: Ints, customers: Ints) -> dict[str, PartialLeak]:
    """Find a panel's columns that are filled in all rows of just those who churn in one."""
    ever = (np.bincount(customers, y) > 0).astype(np.int64)
    sizes = np.bincount(ever, minlength=2).astype(np.float64)
    if not sizes.all():
        return {}
    sample = Sample(ever, np.zeros_like(ever), sizes / len(ever), sizes)
    where = "is filled in throughout, and going by each customer's final outcome"
    found = {}
    for name in X.columns[X.isna().any()]:
        counts = np.bincount(ever[np.bincount(customers, X[name].isna()) == 0], minlength=2)
        leak = _test_rows(_Marked(where, counts), sample)
        if leak and leak.label:
            found[name] = leak
    return found


def _marked_rows(column: pd.Series, bins: Ints, sample: Sample) -> Iterator[_Marked]:
    """Yield the sets of rows to test.

    The far end of a legitimate measurement can be all but certain, so it only warns. Among many
    classes a legitimate value often rules some out, so only being filled in counts there.
    """
    classes = len(sample.shares)
    yield _Marked("is filled in", np.bincount(sample.y[column.notna()], minlength=classes))
    if classes > 2:
        return
    values = pd.factorize(column)[0] + 1  # The blanks become value 0.
    counts = np.bincount(2 * values + sample.y, minlength=2 * values.max() + 2).reshape(-1, 2)
    yield _Marked("is blank", counts[0])
    usual = counts.sum(axis=1).argmax()
    yield _Marked("differs from its usual value", np.delete(counts, [0, usual], axis=0).sum(axis=0))
    for count in counts[(counts >= WARN.of_others * sample.sizes).any(axis=1)]:
        yield _Marked("has one of its values", count)
    if len(counts) <= FEW_VALUES or isinstance(column.dtype, pd.CategoricalDtype):
        for label in (0, 1):
            yield _Marked("has some of its values", _one_sided(values, label, sample))
    else:
        yield _Marked("is in some of its range", _one_sided(bins, 1, sample), may_stop=False)


def _one_sided(bins: Ints, label: int, sample: Sample) -> Ints:
    """Count the rows whose bin, in the other folds, has one label far more often than usual."""
    held_out, counts = sample.fold_counts(bins)
    odds = ONE_SIDED * max(1, sample.sizes[label] / sample.sizes[1 - label])
    # The fraction of a row keeps a bin of one or two rows from passing.
    chosen = counts[..., label] >= odds * (counts[..., 1 - label] + 0.15)
    return np.asarray(held_out[chosen].sum(axis=0))


def _test_rows(rows: _Marked, sample: Sample) -> PartialLeak | None:
    coverages = rows.counts / sample.sizes
    label = int(coverages.argmax())
    coverage, share = coverages[label], sample.shares[label]
    if not coverage:
        return None
    others = np.arange(len(coverages)) != label
    elsewhere = np.average(coverages[others], weights=sample.shares[others])
    # The sample is balanced, so its own purity would overstate that of a rare class.
    purity = share * coverage / (coverages @ sample.shares)

    # A binomial test on customers, whose rows would otherwise count as independent observations.
    own, rest = sample.customers[label], sample.customers[others].sum()
    odds = max(LEGITIMATE_LIFT, LEGITIMATE_ODDS * (1 - share) / share) * own / rest
    p_value = betainc(coverage * own, elsewhere * rest + 1, odds / (1 + odds))

    def reaches(limits: Thresholds) -> bool:
        are_stayers = label == 0 and len(coverages) == 2
        return bool(
            coverage >= (limits.of_stayers if are_stayers else limits.of_others)
            and purity >= limits.purity
            and coverage >= limits.ratio * elsewhere
            and p_value <= limits.p_value
        )

    if not reaches(WARN):
        return None
    certain = rows.may_stop and reaches(STOP)
    return PartialLeak(rows.where, label, float(coverage), float(purity), certain)
