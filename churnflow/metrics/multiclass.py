"""How well a model tells many classes apart.

Beside probabilities, y holds each row's class as the number of its column.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.metrics.checks import as_codes, as_finite, as_labels, check_several_classes
from churnflow.metrics.ranking import auc


def pcc(y: ArrayLike, predicted: ArrayLike) -> float:
    """The share of rows that are classified correctly."""
    return float(_hits(y, predicted).mean())


def wpcc(y: ArrayLike, predicted: ArrayLike) -> float:
    """Weighted PCC: the mean of the classes' recalls, weighted by one minus their shares of `y`.

    Prinzie and Van den Poel (2008) weight them so, lest always naming the commonest class do well.

    >>> wpcc(["tea", "tea", "tea", "jam"], ["tea", "tea", "tea", "tea"])
    0.25

    Parameters
    ----------
    y : each row's true class, as text or a number.
    predicted : each row's predicted class, in the same terms.
    """
    codes = _class_codes(y)
    check_several_classes(codes)
    sizes = np.bincount(codes)
    recalls = np.bincount(codes, weights=_hits(y, predicted)) / sizes
    return float(np.average(recalls, weights=len(codes) - sizes))


def proportional_chance(y: ArrayLike) -> float:
    """The PCC of guessing each class as often as it occurs."""
    codes = _class_codes(y)
    return float(np.square(np.bincount(codes) / len(codes)).sum())


def mean_auc(y: ArrayLike, probabilities: ArrayLike) -> float:
    """The mean one-against-all AUC of the classes that y holds."""
    codes, table = _codes_and_table(y, probabilities)
    present = np.flatnonzero(np.bincount(codes))
    return float(np.mean([auc(codes == code, table[:, code]) for code in present]))


def top_k_hits(y: ArrayLike, probabilities: ArrayLike, k: int) -> Floats:
    """For each row, 1 if its class is among the `k` most probable. Ties share the last places."""
    codes, table = _codes_and_table(y, probabilities)
    own = np.take_along_axis(table, codes[:, None], axis=1)
    places_left = k - (table > own).sum(axis=1)
    return np.asarray(np.clip(places_left / (table == own).sum(axis=1), 0, 1))


def confusion(y: ArrayLike, predicted: ArrayLike, classes: int) -> Ints:
    """Counts of rows, with the true class down and the predicted class across."""
    codes = as_codes(y, "y", classes)
    cells = codes * classes + as_codes(predicted, "predicted", classes, len(codes))
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _class_codes(y: ArrayLike) -> Ints:
    return np.asarray(pd.factorize(as_labels(y, "y"))[0])


def _hits(y: ArrayLike, predicted: ArrayLike) -> Mask:
    labels = as_labels(y, "y")
    guesses = as_labels(predicted, "predicted", len(labels))
    if isinstance(labels[0], str) != isinstance(guesses[0], str):
        raise InputError(
            f"y holds labels like {labels[0]!r} and predicted like {guesses[0]!r}, which never "
            "match. Give both as text or both as numbers."
        )
    return np.asarray(labels == guesses)


def _codes_and_table(y: ArrayLike, probabilities: ArrayLike) -> tuple[Ints, Floats]:
    table = as_finite(probabilities, "probabilities", None, None)
    return as_codes(y, "y", table.shape[1], len(table)), table
