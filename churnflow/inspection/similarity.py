"""Which columns say nearly the same, so that they give one reason between them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from churnflow.arrays import Floats, Ints
from churnflow.data.dataset import Dataset
from churnflow.inspection.wording import topics_of
from churnflow.model.profile import ColumnProfile

ALIKE = 0.8
"""The least rank correlation between any two columns of a group."""

ROWS = 5000


def grouped(profiles: Sequence[ColumnProfile], train: Dataset) -> list[ColumnProfile]:
    """The profiles, each with the number that it shares with similar columns."""
    sample = train.take(np.arange(0, len(train), len(train) // ROWS + 1))
    groups = similar_columns(sample.X, sample.target.strata())
    return [replace(each, group=int(group)) for each, group in zip(profiles, groups, strict=True)]


def similar_columns(X: pd.DataFrame, y: Ints) -> Ints:
    """A number from 1 for each column. A snapshot's features of one topic always share theirs."""
    ranks = np.column_stack([_ranks(cells, y) for _, cells in X.items()])
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
    topics = pd.factorize(pd.Index(topics_of(X)))[0]
    # The product of standardised ranks is Spearman's correlation, for all pairs at once.
    distances = np.where(topics == topics[:, None], 0, 1 - np.abs(ranks.T @ ranks) / len(X))
    if not distances.any():
        return np.ones(len(topics), int)
    # Complete linkage keeps a chain of neighbours from joining columns that are unlike.
    tree = linkage(squareform(distances.clip(0), checks=False), "complete")
    return np.asarray(fcluster(tree, 1 - ALIKE, "distance"))


def _ranks(cells: pd.Series, y: Ints) -> Floats:
    """Each row's rank in the column, with blanks last."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # Levels go by their mean label, so that two codings of one category agree.
        cells = pd.Series(y).groupby(cells.cat.codes.to_numpy()).transform("mean")
    return np.asarray(cells.rank(na_option="bottom"))
