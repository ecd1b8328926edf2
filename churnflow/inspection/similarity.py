"""Which columns say nearly the same, so that they give one reason between them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data.dataset import Dataset
from churnflow.feature_names import Feature
from churnflow.inspection.wording import features_named
from churnflow.model.profile import ColumnProfile

ALIKE = 0.8
"""The least rank correlation between any two columns of a group."""

ROWS = 5000


def grouped(profiles: Sequence[ColumnProfile], train: Dataset) -> list[ColumnProfile]:
    """The profiles, each with the number that it shares with similar columns."""
    sample = train.take(np.arange(0, len(train), len(train) // ROWS + 1))
    groups = similar_columns(sample.X, sample.target.strata())
    return [replace(each, group=int(group)) for each, group in zip(profiles, groups, strict=True)]


def similar_sets(profiles: Sequence[ColumnProfile]) -> list[Ints]:
    """The positions of the columns that say nearly the same, for each set of them."""
    numbers = pd.factorize(pd.Series([each.group or each.name for each in profiles]))[0]
    return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]


def similar_columns(X: pd.DataFrame, y: Ints) -> Ints:
    """A number from 1 for each column. A snapshot's features of one topic always share theirs."""
    from scipy.cluster.hierarchy import fcluster, linkage  # here, since `score` need not wait
    from scipy.spatial.distance import squareform

    ranks = np.column_stack([_ranks(cells, y) for _, cells in X.items()])
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
    topics = pd.factorize(pd.Index(topics_of(list(X))))[0]
    # The product of standardised ranks is Spearman's correlation, for all pairs at once.
    distances = np.where(topics == topics[:, None], 0, 1 - np.abs(ranks.T @ ranks) / len(X))
    if not distances.any():
        return np.ones(len(topics), int)
    # Complete linkage keeps a chain of neighbours from joining columns that are unlike.
    tree = linkage(squareform(distances.clip(0), checks=False), "complete")
    return np.asarray(fcluster(tree, 1 - ALIKE, "distance"))


def topics_of(names: Collection[str]) -> list[str]:
    """What each of a snapshot's features is about. Any other column is a topic of its own.

    >>> topics_of(["calls_days_since_last", "calls_days_since_first", "spend_sum_last_30_days"])
    ['calls', 'calls', 'spend']
    """
    features = features_named(names)
    stems = {name: Feature(each.table, each.column).name for name, each in features.items()}
    events = [stems[name] for name in names if features[name].aggregate == "days_since_last"]
    topics = []
    for name, feature in features.items():
        own = [event for event in events if f"{stems[name]}_".startswith(f"{event}_")]
        # One figure over several windows is one topic, but a contract's other figures are not.
        otherwise = stems[name] if feature.window or not feature.aggregate else name
        topics.append(max(own, key=len, default=otherwise))
    return topics


def _ranks(cells: pd.Series, y: Ints) -> Floats:
    """Each row's rank in the column, with blanks last."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # Levels go by their mean label, so that two codings of one category agree.
        cells = pd.Series(y).groupby(cells.cat.codes.to_numpy()).transform("mean")
    return np.asarray(cells.rank(na_option="bottom"))
