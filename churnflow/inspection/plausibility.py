"""A result that is too good to be true, and the columns that carry it.

The audit tries each column alone. A leak that takes several shows only in the model's figures.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import UNTESTED, second_class
from churnflow.inspection.reasons import Predict, drivers
from churnflow.learners import RandomForest
from churnflow.learners.base import probabilities_of
from churnflow.metrics.multiclass import mean_auc
from churnflow.model.profile import ColumnProfile
from churnflow.report.text import listed
from churnflow.tasks import Task

SUSPECT_AUC = 0.95

SUSPECT_CERTAINTY = 0.4
"""The share of a class that may be singled out. An honest AUC of 0.9 singles out about a tenth."""

FEWEST_CERTAIN, FEWEST_OTHERS = 20, 500

LARGE_HOLDOUT = 100
"""Rows of the second most frequent class."""

ORDINARY_AUC = 0.85

MOST_NAMED = 5

NAMED_SHARE = 0.4
"""A column is named in any case if it moves the predictions this much as far as the first does."""

STAND_IN_TREES = 50

SHUFFLED_ROWS = 2000
"""Of each class."""


def too_good(task: Task, y: Ints, scores: Floats) -> str | None:
    """What is hard to believe of these out-of-sample scores, if anything is."""
    table = task.to_probabilities(scores)
    if (auc := mean_auc(y, table)) >= SUSPECT_AUC:
        return f"an AUC of {auc:.2f} is rare"
    sizes = np.bincount(y, minlength=table.shape[1])
    for label in np.flatnonzero((sizes > 0) & (len(y) - sizes >= np.maximum(sizes, FEWEST_OTHERS))):
        own, others = table[y == label, label], table[y != label, label]
        certain = own > np.quantile(others, 0.999, method="higher")
        if certain.mean() >= SUSPECT_CERTAINTY and certain.sum() >= FEWEST_CERTAIN:
            whom = "the churners" if label == task.risk_class else "one class"
            return f"{certain.mean():.0%} of {whom} are found with near certainty, which is rare"
    return None


def too_good_in_either(
    task: Task, y: Ints, scores: Floats, train_y: Ints, out_of_fold: Floats
) -> str | None:
    """A small holdout can be lucky or unlucky, so it is judged together with the training rows.

    It also counts alone, unless luck could explain it.
    """
    alone = too_good(task, y, scores)
    together = too_good(task, np.concatenate([train_y, y]), np.concatenate([out_of_fold, scores]))
    large = second_class(y) >= LARGE_HOLDOUT
    return (alone or together) if together or large else None


def doubts_of_leader(task: Task, comparison: Comparison) -> list[str]:
    """A study keeps no fitted model, so a forest stands in to find the columns."""
    if comparison.dataset.schema.randomised:
        return []
    dataset, leader = comparison.dataset, comparison.predictions[comparison.leaderboard["name"][0]]
    tested = comparison.folds.numbers[0] != UNTESTED
    scores = leader.by_row()[0][tested]
    if not (scores.min() >= 0 and scores.max() <= 1):
        scores = expit(scores)  # a margin, from a classifier without probabilities
    if not (reason := too_good(task, dataset.y[tested], scores)):
        return []
    train, test = (dataset.take(rows) for rows in (~leader.folds[0].tested, leader.folds[0].tested))
    forest = RandomForest(STAND_IN_TREES, max_features=0.5).fit(train.X, train.y)
    return [doubt(reason, partial(probabilities_of, forest), test.X, test.y, seed=0)]


def doubt(reason: str, predict: Predict, X: pd.DataFrame, y: Ints, seed: int) -> str:
    """The verdict's sentence. `predict` must not have been trained on these rows."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(y))
    rows = order[pd.Series(y[order]).groupby(y[order]).cumcount() < SHUFFLED_ROWS]
    X, y = X.take(rows), y[rows]
    donors = X.take(random.permutation(len(X)))

    def auc_without(columns: Sequence[str]) -> float:
        shuffled = X.copy(deep=False)
        for name in columns:
            shuffled[name] = donors[name].array
        return mean_auc(y, predict(shuffled))

    profiles = [ColumnProfile.of(cells) for _, cells in X.items()]
    moves = drivers(predict, X, profiles, seed).head(MOST_NAMED)
    count = int((moves >= NAMED_SHARE * moves.iloc[0]).sum())
    while (rest := auc_without(moves.index[:count])) > ORDINARY_AUC and count < len(moves):
        count += 1
    named, them = listed(map(repr, moves.index[:count])), "that" if count == 1 else "those"
    return (
        f"This may be too good to be true: {reason}, unless a column gives the outcome away. It"
        f" rests on {named}; with {them} shuffled, the AUC is {rest:.2f}. If a column is filled in"
        " or changed after the outcome, name it in --drop."
    )
