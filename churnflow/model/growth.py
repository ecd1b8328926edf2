"""Columns that grow with time by nature, as tenure does. Their rise is no drift."""

import re

import numpy as np

from churnflow.data.dataset import Dataset

GROWING_NAME = re.compile(
    r"(?i)tenure|lifetime|seniority|cumulative|since.?(first|born|birth|join|sign|start|creat)"
    r"|(?<![a-z])(age|dob)(?![a-z])|birth|(member|customer).?since"
    r"|(sign(ed)?.?up|join(ed)?).?(date|day|at|on)?$"
)

FEWEST_STEPS = 100

LEAST_CHANGES, LEAST_RISES = 0.05, 0.8
"""The share of steps from one period to the next that change it, and of those that raise it."""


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
