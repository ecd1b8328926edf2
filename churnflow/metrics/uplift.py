"""How well a ranking finds the customers on whom an offer works (Yadlowsky and others, 2025)."""

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Floats
from churnflow.metrics.checks import as_finite


def toc(effect_scores: ArrayLike, priority: ArrayLike) -> Floats:
    """For each k, the mean effect in the top k rows less that in all rows.

    This is the targeting operator characteristic. Rows of equal priority share their effects.
    """
    scores = as_finite(effect_scores, "effect_scores", None).astype(float)
    order = -as_finite(priority, "priority", len(scores))
    _, tie, sizes = np.unique(order, return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(tie, scores - scores.mean()) / sizes, sizes)
    return np.asarray(ranked.cumsum() / np.arange(1, len(ranked) + 1))


def qini(effect_scores: ArrayLike, priority: ArrayLike) -> float:
    """The mean gain over random targeting, for each customer of the base, over all depths.

    >>> qini([1, 0, 0, -1], priority=[4, 3, 2, 1])
    0.1875

    Parameters
    ----------
    effect_scores : an unbiased estimate of each row's effect, as from `aipw_scores`.
    priority : one number a row. The rows with the highest are targeted first.
    """
    gains = toc(effect_scores, priority)
    return float(gains @ np.arange(1, len(gains) + 1) / len(gains) ** 2)


def autoc(effect_scores: ArrayLike, priority: ArrayLike) -> float:
    """Like `qini`, but for each customer who is targeted, so the top of the ranking counts most.

    >>> round(autoc([1, 0, 0, -1], priority=[4, 3, 2, 1]), 3)
    0.458

    Parameters
    ----------
    effect_scores, priority : as in `qini`.
    """
    return float(toc(effect_scores, priority).mean())
