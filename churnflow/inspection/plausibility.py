"""A result that is too good to be true, and the columns that carry it.

The audit tries each column alone. A leak that takes several shows only in the model's figures.
Some tables are very predictable without one, but then by many columns that each say a little.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from churnflow.arrays import Floats, Ints
from churnflow.data.dataset import Dataset
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import UNTESTED
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.inspection.reliance import Reliance
from churnflow.inspection.undated import undated_caveats
from churnflow.learners import RandomForest
from churnflow.learners.base import predictions_of
from churnflow.metrics.multiclass import mean_auc
from churnflow.model.ensemble import Ensemble
from churnflow.notices import Notice
from churnflow.target import minority_rows
from churnflow.text import listed

ToProbabilities = Callable[[Floats], Floats]
"""From a task's scores to each class's probability without an offer."""

ORDINARY_AUC, RARE_AUC = 0.85, 0.95
"""Honest churn models mostly stay below the first, and seldom reach the second."""

CERTAIN_SHARE, CERTAIN_SHARE_AUC = 0.4, 0.97
"""An honest model singles out so much of a class only above this AUC. At 0.9 it is a tenth."""

NEARLY_ALL = 0.9
"""However high its AUC, an honest model does not single out this much of a class."""

FEWEST_CERTAIN, FEWEST_OTHERS = 20, 500
"""The rows that it takes, of the class and of the others, to speak of singling out."""

LARGE_HOLDOUT = 100
"""A holdout is large with so many rows of its second most frequent class."""

CARRIED = 1 / 3
"""Columns carry a model if, without them, it keeps less than this of its lead over guessing."""

MOST_NAMED = 5

NAMED_SHARE = 0.4
"""A column is named in any case if it moves the predictions this much as far as the first does."""

RECENCY = re.compile(r"(?i)recency|idle|inactiv|since.?last|days.?since|^last|_last$")

TERM_END = re.compile(r"days_to_(first_)?term_end$")
"""A snapshot's feature. Where nobody can leave in mid-term, it is rightly all but certain."""

STAND_IN_TREES = 50


@dataclass(frozen=True)
class Strength:
    """How well some out-of-sample probabilities part the classes."""

    auc: float
    certain: float
    """The largest share of a class that is scored above all but a thousandth of the others."""

    @classmethod
    def of(cls, y: Ints, probabilities: Floats) -> Self:
        sizes = np.bincount(y, minlength=probabilities.shape[1])
        certain = 0.0
        # It is no feat to be certain of the majority, such as of those who are tied in.
        has_enough_others = len(y) - sizes >= np.maximum(sizes, FEWEST_OTHERS)
        for label in np.flatnonzero((sizes > 0) & has_enough_others):
            own, others = probabilities[y == label, label], probabilities[y != label, label]
            above = own > np.quantile(others, 0.999, method="higher")
            if above.sum() >= FEWEST_CERTAIN:
                certain = max(certain, float(above.mean()))
        return cls(mean_auc(y, probabilities), certain)

    @property
    def too_certain(self) -> bool:
        return self.certain >= (CERTAIN_SHARE if self.auc < CERTAIN_SHARE_AUC else NEARLY_ALL)

    @property
    def ordinary(self) -> bool:
        return self.auc < ORDINARY_AUC and not self.too_certain


def leak_caveats(
    ensemble: Ensemble,
    probabilities: ToProbabilities,
    split: HoldoutSplit,
    scores: Floats,
    out_of_fold: Floats,
    seed: int,
) -> list[Notice]:
    """Signs that a model knows the outcome, given its scores of the test and the training rows."""
    train, test = split.train, split.test

    def predict(X: pd.DataFrame, typical: pd.DataFrame | None = None) -> Floats:
        return probabilities(ensemble.scores(X, typical))

    y, tested = test.y[test.untreated], probabilities(scores)[test.untreated]
    earlier = probabilities(out_of_fold)[train.untreated]
    strength = Strength.of(np.r_[train.y[train.untreated], y], np.r_[earlier, tested])
    # A small holdout can be lucky, so only a large one counts without the training rows.
    if minority_rows(y) >= LARGE_HOLDOUT:
        strength = Strength(max(strength.auc, mean_auc(y, tested)), strength.certain)
    reliance = Reliance(predict, test.X[test.untreated], y, seed)
    return _too_good(strength, reliance, train) + undated_caveats(reliance, train.audit.undated)


def study_leak_caveats(probabilities: ToProbabilities, comparison: Comparison) -> list[Notice]:
    """Signs that a study's best candidate knows the outcome.

    A study keeps no fitted model, so a forest stands in to find the columns.
    """
    dataset, leader = comparison.dataset, comparison.predictions[comparison.leaderboard["name"][0]]
    tested = comparison.folds.numbers[0] != UNTESTED
    scores = leader.by_row()[0][tested]
    if not (scores.min() >= 0 and scores.max() <= 1):
        scores = expit(scores)  # a margin, from a classifier without probabilities
    strength = Strength.of(dataset.y[tested], probabilities(scores))
    if strength.auc < RARE_AUC and not strength.too_certain:
        return []
    train, test = (dataset.take(rows) for rows in (~leader.folds[0].tested, leader.folds[0].tested))
    forest = RandomForest(STAND_IN_TREES, max_features=0.5).fit(train.X, train.y)
    reliance = Reliance(partial(predictions_of, forest), test.X, test.y, seed=0)
    return _too_good(strength, reliance, dataset)


def _too_good(strength: Strength, reliance: Reliance, dataset: Dataset) -> list[Notice]:
    """A lasting caveat if the model looks like a leak, and a warning if its AUC is only rare."""
    if strength.ordinary:
        return []
    suspicion = _suspicion(strength, reliance, dataset)
    if suspicion is None and strength.auc < RARE_AUC:
        return []
    named = _rests_on(reliance)
    if all(name in dataset.audit.kept for name in named) or TERM_END.search(named[0]):
        return []
    evidence = (
        f"It rests on {listed(map(repr, named))}; with {'that' if len(named) == 1 else 'those'}"
        f" shuffled, the AUC is {reliance.auc_without(named):.2f}. If a column is filled in or"
        " changed after the outcome, name it in --drop."
    )
    if suspicion is None:
        text = f"An AUC of {strength.auc:.2f} is rare, though many columns share in it. {evidence}"
        return [Notice("high_auc", text)]
    text = (
        f"This may be too good to be true: {suspicion}. {evidence} If all are truly known"
        " beforehand, name them in --keep."
    )
    return [Notice("implausible", text, lasting=True)]


def _suspicion(strength: Strength, reliance: Reliance, dataset: Dataset) -> str | None:
    """What about a strong model is typical of a leak, if anything."""
    leading = reliance.moves.index
    if strength.too_certain:
        return f"{strength.certain:.0%} of one class are found with near certainty"
    if strength.auc >= RARE_AUC and reliance.lead_without(leading[:2]) < CARRIED:
        return f"an AUC of {strength.auc:.2f} comes from one or two columns"
    if _may_stop_at_exit(leading[0], dataset) and reliance.lead_without(leading[:1]) < CARRIED:
        return (
            f"an AUC of {strength.auc:.2f} comes from one date, as it does if the table was"
            " exported after the churners had left"
        )
    return None


def _may_stop_at_exit(name: str, dataset: Dataset) -> bool:
    """Whether a column may be a last activity, in a table that does not date its labels."""
    is_recency = dataset.schema.kinds[name] == "date" or bool(RECENCY.search(name))
    return is_recency and dataset.label_ends is None


def _rests_on(reliance: Reliance) -> list[str]:
    """The columns that move the predictions most, until the AUC without them is ordinary."""
    moves = reliance.moves.head(MOST_NAMED)
    count = int((moves >= NAMED_SHARE * moves.iloc[0]).sum())
    while count < len(moves) and reliance.auc_without(moves.index[:count]) > ORDINARY_AUC:
        count += 1
    return list(moves.index[:count])
