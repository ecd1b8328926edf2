"""Stratified folds for the estimators that choose something inside `fit`."""

import numpy as np

from churnflow.arrays import Array, Ints, Mask
from churnflow.errors import InputError

N_FOLDS = 5


def held_out_rows(labels: Ints, classes: Array, random: np.random.Generator) -> list[Mask]:
    """Each fold's test rows, dealt class by class so that every training part has every class."""
    sizes = np.bincount(labels, minlength=len(classes))
    if sizes.min() < 2:
        raise InputError(
            f"Class {classes.tolist()[sizes.argmin()]!r} has only one row, and cross-validation "
            "needs at least two. Merge it with another class, or leave it out."
        )
    folds = np.empty(len(labels), np.intp)
    folds[np.lexsort([random.random(len(labels)), labels])] = np.arange(len(labels)) % N_FOLDS
    return [folds == fold for fold in range(min(N_FOLDS, len(labels)))]
