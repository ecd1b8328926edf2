"""Finding columns that give the target away on their own.

Each column becomes a small model: its levels, or its quantile bins and its blanks, score a row by
the class shares among the other folds' rows. Scoring a row by its own label would make every
column of many levels look perfect.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.partial_leakage import (
    FOLDS,
    PartialLeak,
    Sample,
    eventual_leaks,
    may_leak,
    partial_leak,
)

BINS = 64
SAMPLE_ROWS = 60_000
LATEST = (1 / 4, 1 / 16, 1 / 64)
"""The periods that hold these shares of the churners, counted from the end, are also tested."""

LEAK_AUC = 0.97
LEAK_CLASS_AUC = 0.995
SUSPECT_AUC = 0.9
SUSPECT_CERTAINTY = 0.5


@dataclass(frozen=True)
class LeakScore:
    """How well one column alone predicts the target."""

    auc: float
    """The mean of the classes' one-against-all AUCs."""
    best_class_auc: float
    certainty: float
    """The share of the rarest class in bins where hardly any other class occurs."""
    partial: PartialLeak | None

    @property
    def leaks(self) -> bool:
        """Whether no legitimate predictor is this good."""
        whole = self.auc >= LEAK_AUC or self.best_class_auc >= LEAK_CLASS_AUC
        return whole or bool(self.partial and self.partial.certain)

    @property
    def suspect(self) -> bool:
        """Whether the column deserves a second look."""
        return self.auc >= SUSPECT_AUC or self.certainty >= SUSPECT_CERTAINTY or bool(self.partial)

    def with_partial(self, leak: PartialLeak) -> "LeakScore":
        """Return the score with this partial leak, unless it already has a certain one."""
        return self if self.partial and self.partial.certain else replace(self, partial=leak)


def leak_scores(
    X: pd.DataFrame,
    y: Ints,
    groups: Ints | None,
    customers: Ints | None,
    times: Floats | None = None,
) -> dict[str, LeakScore]:
    """Try each column alone. Rows of one group share a fold, or each would predict the others."""
    classes = int(y.max()) + 1

    def draw(among: Mask, size: int) -> Sample:
        random = np.random.default_rng(0)
        members = [random.permutation(np.flatnonzero(among & (y == k))) for k in range(classes)]
        rows = np.concatenate([positions[:size] for positions in members])
        folds = np.arange(len(rows)) % FOLDS
        if groups is not None and groups.max() >= FOLDS:
            folds = random.permutation(int(groups.max()) + 1)[groups[rows]] % FOLDS
        who = rows if customers is None else customers[rows]
        when = None if times is None else times[rows]
        return Sample(rows, y[rows], folds, who, when, is_latest=not among.all())

    found: dict[str, LeakScore] = {}
    for span in (np.ones(len(y), dtype=bool), *_latest_periods(y, times)):
        # Each class gets an equal part of the sample, so that a rare one is kept whole.
        sample, whole = draw(span, SAMPLE_ROWS // classes), draw(span, len(y))
        for name, column in X.items():
            drawn, bins = _binned(column, sample)
            if not sample.is_latest:
                found[name] = _leak_score(drawn, bins, sample)
            if may_leak(drawn, bins, sample):
                leak = partial_leak(*_binned(column, whole), whole)
                if leak and (leak.certain or not sample.is_latest):
                    found[name] = found[name].with_partial(leak)
    if customers is not None and classes == 2:
        for name, leak in eventual_leaks(X, y, customers).items():
            found[name] = found[name].with_partial(leak)
    return found


def _latest_periods(y: Ints, times: Floats | None) -> list[Mask]:
    """Return spans of the latest rows, since sound earlier ones can hide a leak in the test set."""
    if times is None:
        return []
    # The spans end with the last churner, after whom the outcomes may not be known yet.
    churned = times[y > 0]
    starts = np.unique(np.quantile(churned, 1 - np.array(LATEST), method="lower"))
    spans = [(times >= start) & (times <= churned.max()) for start in starts]
    return [span for span in spans if not span.all() and len(np.unique(y[span])) > y.max()]


def _binned(column: pd.Series, sample: Sample) -> tuple[pd.Series, Ints]:
    """Return a column's values in the sample, and their levels or quantile bins."""
    column = column.iloc[sample.rows]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column, pd.factorize(column, use_na_sentinel=False)[0]
    return column, _bins(column.to_numpy())


def _leak_score(column: pd.Series, bins: Ints, sample: Sample) -> LeakScore:
    y, classes = sample.y, len(sample.sizes)
    ordered = not isinstance(column.dtype, pd.CategoricalDtype)
    held_out, others = sample.fold_counts(bins)
    sizes = others.sum(axis=2, keepdims=True)
    # One imaginary row with the overall shares keeps a bin of few rows from looking certain.
    shares = (others + np.bincount(y) / len(y)) / (sizes + 1)
    aucs = _aucs(shares.reshape(-1, classes), held_out.reshape(-1, classes))
    if ordered and not column.hasnans:
        aucs = np.maximum(aucs, _threshold_aucs(column, y))
    rarest = int(np.bincount(y).argmin())
    certain = held_out[..., rarest][shares[..., rarest] > 0.98].sum() / (y == rarest).sum()
    return LeakScore(float(aucs.mean()), float(aucs.max()), float(certain), partial=None)


def _bins(values: Floats) -> Ints:
    """Bin 0 holds the blanks. A value common enough to be a quantile has a bin to itself."""
    known = np.sort(values[~np.isnan(values)])
    count = min(BINS, int(np.sqrt(len(known))))
    edges = np.unique(known[np.arange(1, count) * len(known) // max(count, 1)])
    # The two searches differ only for a value that is itself an edge.
    bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.where(np.isnan(values), 0, bins + 1)


def _threshold_aucs(column: pd.Series, y: Ints) -> Floats:
    """Return the bare values' AUCs, either way up. Bins blur a threshold in a small table."""
    # This is the Mann-Whitney statistic, for all classes from one ranking.
    sizes, rank_sums = np.bincount(y), np.bincount(y, column.rank())
    aucs = (rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(y) - sizes))
    return np.asarray(np.maximum(aucs, 1 - aucs))


def _aucs(scores: Floats, counts: Ints) -> Floats:
    """Return each class's AUC, from cells with a score and a count a class. Ties count half."""
    sizes, aucs = counts.sum(axis=1), []
    for score, members in zip(scores.T, counts.T, strict=True):
        ranks = np.unique(score, return_inverse=True)[1]
        own, rest = np.bincount(ranks, members), np.bincount(ranks, sizes - members)
        aucs.append(own @ (np.cumsum(rest) - rest / 2) / (own.sum() * rest.sum()))
    return np.array(aucs)
