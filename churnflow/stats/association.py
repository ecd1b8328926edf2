"""Whether a column has anything to do with the class."""

import numpy as np
import pandas as pd
from scipy.stats import random_table
from scipy.stats.contingency import crosstab

from churnflow.arrays import Ints

BINS = 5
MAX_LEVELS = 15
DRAWS = 999


def association_pvalue(column: pd.Series, y: Ints, groups: Ints | None = None) -> float:
    """Pearson's chi-squared, tested against random tables with its totals, as cells may be small.

    Only the first row of each group is used, since the others are no new evidence.
    """
    rows = np.arange(len(y)) if groups is None else np.unique(groups, return_index=True)[1]
    counts = crosstab(_bins(column.iloc[rows]), pd.factorize(y[rows])[0]).count
    if min(counts.shape) < 2:
        return 1.0
    tables = random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    # The observed table comes first and counts as a draw, which keeps the p-value above zero.
    residuals = np.square(np.concatenate([[counts], tables.rvs(DRAWS)]) - tables.mean())
    statistics = (residuals / tables.mean()).sum(axis=(1, 2))
    return float(np.mean(statistics >= statistics[0] - 1e-9))


def _bins(column: pd.Series) -> Ints:
    """Fifths of a number or a category's commonest levels, and one more bin for the rest."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        kept = column.where(column.isin(column.value_counts().index[:MAX_LEVELS]))
    else:
        # Dense ranks give each of a few distinct values a bin of its own.
        ranks = column.rank(pct=True, method="average" if column.nunique() > BINS else "dense")
        kept = np.ceil(ranks * BINS)
    return np.asarray(pd.factorize(kept, use_na_sentinel=False)[0])
