"""Finding columns that give the target away on their own.

Each column becomes a small model: its levels, or its quantile bins and its blanks, score a row by
the class shares among the other folds' rows. Scoring a row by its own label would make every
column of many levels look perfect.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data.partial_leakage import FOLDS, PartialLeak, Sample, eventual_leaks, partial_leak

BINS = 64
SAMPLE_ROWS = 60_000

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


def leak_scores(
    X: pd.DataFrame, y: Ints, groups: Ints | None, customers: Ints | None
) -> dict[str, LeakScore]:
    """Try each column alone. Rows of one group share a fold, or each would predict the others."""
    random = np.random.default_rng(0)
    classes = int(y.max()) + 1
    # Each class gets an equal part of the sample, so that a rare one is kept whole.
    members = [random.permutation(np.flatnonzero(y == label)) for label in range(classes)]
    rows = np.concatenate([positions[: SAMPLE_ROWS // classes] for positions in members])
    folds = np.arange(len(rows)) % FOLDS
    if groups is not None and groups.max() >= FOLDS:
        folds = random.permutation(int(groups.max()) + 1)[groups[rows]] % FOLDS
    customer_of_row = pd.Series(rows if customers is None else customers[rows])
    class_customers = customer_of_row.groupby(y[rows]).nunique().to_numpy(np.float64)
    sample = Sample(y[rows], folds, np.bincount(y) / len(y), class_customers)
    found = {name: _leak_score(column.iloc[rows], sample) for name, column in X.items()}
    if customers is not None and classes == 2:
        for name, leak in eventual_leaks(X, y, customers).items():
            if not found[name].leaks:
                found[name] = replace(found[name], partial=leak)
    return found


def _leak_score(column: pd.Series, sample: Sample) -> LeakScore:
    y, classes = sample.y, len(sample.shares)
    ordered = not isinstance(column.dtype, pd.CategoricalDtype)
    bins = _bins(column.to_numpy()) if ordered else pd.factorize(column, use_na_sentinel=False)[0]
    held_out, others = sample.fold_counts(bins)
    sizes = others.sum(axis=2, keepdims=True)
    # One imaginary row with the overall shares keeps a bin of few rows from looking certain.
    shares = (others + np.bincount(y) / len(y)) / (sizes + 1)
    aucs = _aucs(shares.reshape(-1, classes), held_out.reshape(-1, classes))
    if ordered and not column.hasnans:
        aucs = np.maximum(aucs, _threshold_aucs(column, y))
    rarest = int(np.bincount(y).argmin())
    certain = held_out[..., rarest][shares[..., rarest] > 0.98].sum() / (y == rarest).sum()
    partial = partial_leak(column, bins, sample)
    return LeakScore(float(aucs.mean()), float(aucs.max()), float(certain), partial)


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
