"""One candidate's metrics, fold by fold. The shape of its scores tells which task it is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.dataset import Dataset
from churnflow.evaluation.candidates import Predictions
from churnflow.evaluation.folds import UNTESTED, Folds
from churnflow.metrics.multiclass import mean_auc, pcc, top_k_hit_rate, wpcc
from churnflow.metrics.ranking import auc, error_rate, flagged, lift
from churnflow.stats.paired import Influence, influence

TITLES = {
    "auc": "AUC",
    "lift": "Lift",
    "error": "Error",
    "top_decile_lift": "Top-decile lift",
    "wpcc": "wPCC",
    "pcc": "PCC",
    "top3": "Top-3 hit rate",
    "empc": "EMPC",
    "mpc": "MPC",
}


def fold_metrics(
    y: Ints, scores: Floats, depth: float, base_rate: float | None, only: Collection[str] = ()
) -> dict[str, float]:
    """`depth` is the paper's threshold: the churn rate of the unsampled training rows."""
    metrics: dict[str, Callable[[], float]]
    if scores.ndim == 1:
        metrics = {
            "auc": lambda: auc(y, scores),
            "lift": lambda: lift(y, scores, base_rate or depth, base_rate=base_rate),
            "error": lambda: error_rate(y, scores, depth),
            "top_decile_lift": lambda: lift(y, scores, 0.1, base_rate=base_rate),
        }
    else:
        metrics = {
            "wpcc": lambda: wpcc(y, scores.argmax(axis=1)),
            "pcc": lambda: pcc(y, scores.argmax(axis=1)),
            "auc": lambda: mean_auc(y, scores),
            "top3": lambda: top_k_hit_rate(y, scores, min(3, scores.shape[1])),
        }
    return {name: metrics[name]() for name in only or metrics}


def tested_metrics(scores: Floats) -> dict[str, str]:
    """The metrics that have a paired test, by their key and their name in `stats`.

    The first ranks candidates and gates models.
    """
    return {"auc": "auc"} if scores.ndim == 1 else {"wpcc": "wpcc", "auc": "mean_auc"}


def correct_rows(y: Ints, scores: Floats, depth: float) -> Mask:
    predicted = flagged(scores, depth) >= 0.5 if scores.ndim == 1 else scores.argmax(axis=1)
    return np.asarray(predicted == y)


@dataclass(frozen=True, eq=False)
class CandidateScores:
    """What is worked out once for a candidate, so that each pair of them costs little."""

    folds: pd.DataFrame
    """One row a fold, one column a metric."""
    influences: dict[str, Influence]
    correct: Mask
    """For McNemar's test: the first repeat's tested rows that were classified correctly."""


def score_predictions(
    predictions: Predictions, dataset: Dataset, folds: Folds, base_rate: float | None
) -> CandidateScores:
    metrics, correct = [], np.zeros(len(dataset), bool)
    for fold, result in zip(predictions.folds, predictions.results, strict=True):
        y, depth = dataset.y[fold.tested], float(dataset.y[~fold.tested].mean())
        metrics.append(fold_metrics(y, result.scores, depth, base_rate))
        if fold.repeat == 0:
            correct[fold.tested] = correct_rows(y, result.scores, depth)
    by_row = predictions.by_row()
    influences = {
        key: influence(name, dataset.y, by_row, folds.numbers, dataset.groups)
        for key, name in tested_metrics(by_row[0]).items()
    }
    return CandidateScores(pd.DataFrame(metrics), influences, correct[folds.numbers[0] != UNTESTED])
