"""The profile of each feature in the training rows, which the model keeps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.data.dataset import Dataset
from churnflow.inspection.similarity import grouped
from churnflow.metrics.weights import class_weights
from churnflow.model.profile import ColumnProfile

FEWEST_STEPS = 100

LEAST_CHANGES, LEAST_RISES = 0.05, 0.8
"""The share of steps from one period to the next that change it, and of those that raise it."""


def profile_columns(train: Dataset, base_rate: float | None) -> list[ColumnProfile]:
    """The histograms are weighted to the real churn rate."""
    growing, whole = growing_columns(train), train.whole()
    weights = class_weights(whole.y, base_rate) if base_rate else np.ones(len(whole))
    durations = whole.schema.durations
    if durations and not durations.from_cutoff and not whole.target.ended.all():
        weights *= ~whole.target.ended  # a list is of survivors, who are unlike all who ever joined
    # The test for drift takes the total for a sample size, so it must count independent rows.
    units = np.arange(len(whole)) if whole.groups is None else pd.factorize(whole.groups)[0]
    weights *= weights.sum() / np.square(np.bincount(units, weights)).sum()
    profiles = [
        replace(ColumnProfile.of(cells, weights, whole.groups), rises=growing.get(name))
        for name, cells in whole.X.items()
    ]
    return grouped(profiles, train)


def growing_columns(train: Dataset) -> dict[str, bool]:
    """Whether each rises from a customer's period to the next, where the history shows that."""
    if train.id_hashes is None or train.times is None:
        return {}
    order = np.lexsort([train.times, train.id_hashes])
    follows = np.diff(train.id_hashes[order]) == 0
    found = {}
    for name, cells in train.X.select_dtypes("number").items():
        steps = np.diff(cells.to_numpy()[order])[follows]
        steps = steps[np.isfinite(steps)]
        changes = steps[steps != 0]
        if len(steps) >= FEWEST_STEPS:
            counts_up = (changes == 1).all()  # as yearly renewals do, however seldom
            often = counts_up or len(changes) > LEAST_CHANGES * len(steps)
            found[name] = bool(often and (changes > 0).sum() > LEAST_RISES * len(changes))
    return found
