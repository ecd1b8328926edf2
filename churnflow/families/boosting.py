"""Gradient boosting."""

from functools import partial
from typing import Any

import numpy as np

from churnflow.families.base import (
    Family,
    Hyperparameters,
    Params,
    Preset,
    Problem,
    Range,
    SearchSpace,
)
from churnflow.learners.boosting import Boosting
from churnflow.options.studies import ChurnStudyOptions

FEW_ROWS = 500
"""Outside the largest class. With more, a second fit of each fold adds nothing to their average."""


def search_space(problem: Problem) -> SearchSpace:
    hyperparameters: Hyperparameters = {
        "num_leaves": Range(2, 64),
        "min_child_samples": Range(3, 200),
        "colsample": Range(0.1, 1.0, log=False),
        "reg_lambda": Range(0.01, 100.0),
        "extra_trees": [False, True],
    }

    def point(*values: Any) -> Params:
        return dict(zip(hyperparameters, values, strict=True))

    # From noisy and nearly additive to sharp and full of interactions.
    initial_trials = {
        "GBM, 4 leaves": point(4, 20, 0.5, 5.0, False),
        "GBM, extra trees": point(16, 10, 0.8, 1.0, True),
        "GBM, 24 leaves": point(24, 5, 0.5, 0.1, False),
    }
    y = problem.dataset.y
    refit = bool(len(y) - np.bincount(y).max() < FEW_ROWS)
    build = partial(Boosting, learning_rate=None, max_bin=None, refit=refit, random_state=None)
    hyperparameters |= problem.sampling
    return SearchSpace(
        build, hyperparameters, initial_trials, cost=3, scoring_cost=2, grows_with_rows=True
    )


def _preset(options: ChurnStudyOptions) -> Boosting:
    if options.boosting != "paper":
        return Boosting(random_state=None)
    return Boosting(
        num_leaves=2,
        learning_rate=0.005,
        n_estimators=10_000,
        min_child_samples=10,
        subsample=0.5,
        colsample=1.0,
        reg_lambda=0.0,
        early_stopping=False,
        random_state=None,
    )


PRESETS = {"GBM": Preset("boosting", _preset)}

FAMILIES = [Family("GBM", search_space, PRESETS)]
