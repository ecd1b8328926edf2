"""Meta-learners of an offer's effect, on logistic regression and on boosting."""

from functools import partial

from churnflow.families.base import Family, Hyperparameters, Problem, Range, SearchSpace
from churnflow.families.logistic import BASELINE
from churnflow.learners.uplift import BoostedUplift, LinearUplift


def linear_space(problem: Problem) -> SearchSpace:
    hyperparameters: Hyperparameters = {
        "method": ["risk", "T", "X", "DR"],
        "ridge": Range(1.0, 10_000.0),
        "ranks": [False, True],
    }
    initial_trials = {
        BASELINE: {"method": "risk", "ridge": 30.0, "ranks": True},
        "DR-learner, ridge": {"method": "DR", "ridge": 30.0, "ranks": True},
    }
    return SearchSpace(LinearUplift, hyperparameters, initial_trials)


def boosted_space(problem: Problem) -> SearchSpace:
    hyperparameters: Hyperparameters = {
        "method": ["S", "X", "DR"],
        "num_leaves": Range(2, 16),
        "n_estimators": Range(20, 300),
        "leaf_share": Range(0.005, 0.1),
    }
    default = {"num_leaves": 4, "n_estimators": 60, "leaf_share": 0.02}
    initial_trials = {
        f"{each}-learner, GBM": default | {"method": each} for each in ("S", "X", "DR")
    }
    build = partial(BoostedUplift, random_state=None)
    return SearchSpace(build, hyperparameters, initial_trials, cost=3)


FAMILIES = [
    Family(BASELINE, linear_space),
    Family("GBM", boosted_space),
]
