"""Hurdle models of spend, linear and boosted."""

from functools import partial

from churnflow.families.base import Family, Hyperparameters, Problem, Range, SearchSpace
from churnflow.families.logistic import BASELINE
from churnflow.learners.hurdle import BoostedHurdle, LinearHurdle


def linear_space(problem: Problem) -> SearchSpace:
    return SearchSpace(
        LinearHurdle,
        {"ridge": Range(1.0, 10_000.0), "ranks": [False, True]},
        {BASELINE: {"ridge": 1.0, "ranks": False}, "ridge LR": {"ridge": 30.0, "ranks": True}},
    )


def boosted_space(problem: Problem) -> SearchSpace:
    hyperparameters: Hyperparameters = {
        "from_linear": [False, True],
        "num_leaves": Range(2, 32),
        "min_child_samples": Range(10, 200),
        "colsample": Range(0.2, 1.0, log=False),
        "extra_trees": [False, True],
    }
    usual = {"min_child_samples": 20, "colsample": 0.5}
    initial_trials = {
        "GBM, 8 leaves": usual | {"from_linear": False, "num_leaves": 8, "extra_trees": False},
        "GBM, from LR": usual | {"from_linear": True, "num_leaves": 16, "extra_trees": True},
    }
    build = partial(BoostedHurdle, random_state=None)
    return SearchSpace(
        build, hyperparameters, initial_trials, cost=5, scoring_cost=3, grows_with_rows=True
    )


FAMILIES = [Family(BASELINE, linear_space), Family("GBM", boosted_space)]
