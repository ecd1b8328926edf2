"""Finding columns that give the target away for some of the rows.

A cancellation date that a third of churners have leaves the column's AUC modest. What shows it
is that no stayer has one. So a few sets of rows that the column marks out are each tested: is one
class more dominant in it than even a very strong legitimate predictor would make it? A set
with few of the churners needs stricter proof, which only a large table can give.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from churnflow.arrays import Floats, Ints, Mask

LEGITIMATE_LIFT = 16
LEGITIMATE_ODDS = 1
"""A legitimate value may multiply a class's odds by the one, or raise them to the other."""

LEGITIMATE_PURITY = 0.95
"""Even of those who gave notice, some stay. It takes 180 churners and no stayer to rule it out."""

SMALLEST_LEAK = 0.02
"""A leak in a share s of the churners lowers everyone else's risk by that share, and adds
s * (1 - AUC) to the AUC. Below 2% that is under 0.01, about the error of a test set's AUC."""

FOLDS = 5
FEW_VALUES = 20
ONE_SIDED = 20


@dataclass(frozen=True)
class Thresholds:
    """What a set of rows must reach."""

    of_stayers: float
    """Its share of the stayers, if it holds those. Real contracts do keep some from leaving."""
    of_others: float
    """Its share of the churners, or of one class among many, unless the evidence overwhelms."""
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
    is_late: bool
    """Whether those shares are of the latest periods only."""
    certain: bool
    """Whether the evidence is strong enough to stop a study."""


@dataclass(frozen=True)
class Sample:
    """The rows that are tested."""

    rows: Ints
    """Their positions in the table."""
    y: Ints
    folds: Ints
    customers: Ints
    times: Floats | None = None
    is_latest: bool = False
    """Whether they are of the latest periods only."""

    @cached_property
    def class_customers(self) -> Floats:
        """How many different customers each class has among the rows."""
        return np.asarray(pd.Series(self.customers).groupby(self.y).nunique(), np.float64)

    @cached_property
    def sizes(self) -> Ints:
        """How many of the rows each class has."""
        return np.bincount(self.y)

    def odds(self, label: int) -> float:
        """Return a class's rows for each row of the others."""
        return float(self.sizes[label] / (len(self.y) - self.sizes[label]))

    def fold_counts(self, bins: Ints) -> tuple[Ints, Ints]:
        """Count the rows by fold, bin and class: inside each fold, and in the other folds."""
        shape = (FOLDS, int(bins.max()) + 1, len(self.sizes))
        cells = np.ravel_multi_index((self.folds, bins, self.y), shape)
        held_out = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        return held_out, held_out.sum(axis=0) - held_out


class _Marked(NamedTuple):
    """A set of rows that a column marks out."""

    where: str
    """What holds of the column in them, in words."""
    mask: Mask
    may_stop: bool = True
    measures: pd.Series | None = None
    """The column, if it holds numbers and their values make the set."""


def may_leak(column: pd.Series, bins: Ints, sample: Sample) -> bool:
    """Whether a sample makes a column worth testing on all rows. It errs towards yes."""
    for rows in _marked_rows(column, bins, sample):
        coverages = np.bincount(sample.y[rows.mask], minlength=len(sample.sizes)) / sample.sizes
        if coverages.max() > LEGITIMATE_LIFT * coverages.min():
            return True
    return False


def partial_leak(column: pd.Series, bins: Ints, sample: Sample) -> PartialLeak | None:
    """Return the strongest partial leak in a column, given its rows' levels or quantile bins.

    The sample must have all rows of its periods: a few stayers decide, and a draw would miss them.
    """
    found = (_test_rows(rows, sample) for rows in _marked_rows(column, bins, sample))
    return max(filter(None, found), key=lambda leak: (leak.certain, leak.coverage), default=None)


def eventual_leaks(X: pd.DataFrame, y: Ints, customers: Ints) -> dict[str, PartialLeak]:
    """Find a panel's columns that are filled in all rows of just those who churn in one."""
    ever = (np.bincount(customers, y) > 0).astype(np.int64)
    if ever.min() == ever.max():
        return {}
    everyone = np.arange(len(ever))
    sample = Sample(everyone, ever, np.zeros_like(ever), everyone)
    where = "is filled in throughout, and going by each customer's final outcome"
    found = {}
    for name in X.columns[X.isna().any()]:
        filled = np.bincount(customers, X[name].notna())
        # Any row of a stayer counts: only early leavers have a discontinued column throughout.
        mask = np.where(ever, filled == np.bincount(customers), filled > 0)
        leak = _test_rows(_Marked(where, mask), sample)
        if leak and leak.label:
            found[name] = leak
    return found


def _marked_rows(column: pd.Series, bins: Ints, sample: Sample) -> Iterator[_Marked]:
    """Yield the sets of rows to test.

    The far end of a legitimate measurement can be all but certain, so it only warns. Among many
    classes a legitimate value often rules some out, so only being filled in counts there.
    """
    yield _Marked("is filled in", column.notna().to_numpy())
    if len(sample.sizes) > 2:
        return
    values = pd.factorize(column)[0] + 1  # The blanks become value 0.
    counts = np.bincount(2 * values + sample.y, minlength=2 * values.max() + 2).reshape(-1, 2)
    yield _Marked("is blank", values == 0)
    measures = None if isinstance(column.dtype, pd.CategoricalDtype) else column
    unusual = (values != 0) & (values != counts.sum(axis=1).argmax())
    yield _Marked("differs from its usual value", unusual, measures=measures)
    common = counts >= sample.sizes * (WARN.of_stayers, SMALLEST_LEAK)
    lopsided = counts / sample.sizes > LEGITIMATE_LIFT * (counts / sample.sizes)[:, ::-1]
    for value in np.flatnonzero((common & lopsided).any(axis=1)):
        yield _Marked("has one of its values", values == value, measures=measures)
    if len(counts) <= FEW_VALUES or measures is None:
        for label in (0, 1):
            mask = _one_sided(values, label, sample)
            yield _Marked("has some of its values", mask, measures=measures)
    else:
        mask = _one_sided(bins, 1, sample)
        yield _Marked("is in some of its range", mask, may_stop=False, measures=measures)


def _one_sided(bins: Ints, label: int, sample: Sample) -> Mask:
    """Mark the rows whose bin, in the other folds, has one label far more often than usual."""
    _, counts = sample.fold_counts(bins)
    odds = ONE_SIDED * max(1, sample.odds(label))
    # The fraction of a row keeps a bin of one or two rows from passing.
    chosen = counts[..., label] >= odds * (counts[..., 1 - label] + 0.15)
    return np.asarray(chosen[sample.folds, bins])


def _test_rows(rows: _Marked, sample: Sample) -> PartialLeak | None:
    sizes = sample.sizes
    counts = np.bincount(sample.y[rows.mask], minlength=len(sizes))
    label = int((counts / sizes).argmax())
    purity = counts[label] / max(counts.sum(), 1)
    if purity < WARN.purity:
        return None
    are_stayers = label == 0 and len(sizes) == 2
    size = sizes[label]
    if sample.times is not None and not are_stayers:
        # A column that was introduced lately has few of all churners, but many of the test set's.
        size = (sample.y[sample.times >= sample.times[rows.mask].min()] == label).sum()
    coverage = counts[label] / size
    elsewhere = (counts.sum() - counts[label]) / (sizes.sum() - sizes[label])

    # In a period or two, all of the few who gave notice may leave by chance.
    is_strict = sample.is_latest and not are_stayers
    p_value = 1 if is_strict else _p_value(counts[label] / sizes[label], elsewhere, label, sample)
    # A rare value may well rule out leaving, or all classes but the commonest.
    may_be_small = label != (0 if len(sizes) == 2 else sizes.argmax()) and coverage >= SMALLEST_LEAK
    strict_p_value = _strict_p_value(rows, label, sample) if may_be_small else 1

    def reaches(limits: Thresholds) -> bool:
        is_wide = coverage >= (limits.of_stayers if are_stayers else limits.of_others)
        return bool(
            purity >= limits.purity
            and coverage >= limits.ratio * elsewhere
            and min(p_value if is_wide else 1, strict_p_value) <= limits.p_value
        )

    if not reaches(WARN):
        return None
    is_late = sample.is_latest or bool(size < sizes[label])
    certain = rows.may_stop and reaches(STOP)
    return PartialLeak(rows.where, label, float(coverage), float(purity), is_late, certain)


def _p_value(coverage: float, elsewhere: float, label: int, sample: Sample) -> float:
    """Return the chance that a strong legitimate value marks the classes as unevenly."""
    # A binomial test on customers, whose rows would otherwise count as independent observations.
    own = sample.class_customers[label]
    rest = sample.class_customers.sum() - own
    odds = max(LEGITIMATE_LIFT, LEGITIMATE_ODDS / sample.odds(label)) * own / rest
    return float(betainc(coverage * own, elsewhere * rest + 1, odds / (1 + odds)))


def _strict_p_value(rows: _Marked, label: int, sample: Sample) -> float:
    """Return the chance that the customers of the strongest legitimate value are as much alike."""
    has_label = sample.y == label
    if rows.measures is not None:
        # A measurement nears certainty by degrees, and a leak's code stands among ordinary values.
        distances = (rows.measures.mask(rows.mask) - rows.measures[rows.mask].median()).abs()
        nearest = has_label[distances.rank(method="min") <= rows.mask.sum()]
        if nearest.sum() > len(nearest) * (1 + has_label.mean()) / 2:
            return 1
    customers, purity = len(np.unique(sample.customers[rows.mask])), has_label[rows.mask].mean()
    odds = LEGITIMATE_LIFT * sample.odds(label)
    legitimate = max(LEGITIMATE_PURITY, odds / (1 + odds))
    return float(betainc(purity * customers, (1 - purity) * customers + 1, legitimate))
