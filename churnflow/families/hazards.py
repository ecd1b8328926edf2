"""Hazard models, for the time until a customer leaves."""

from functools import partial

from churnflow.families.base import Family, Problem, Range, SearchSpace
from churnflow.learners.hazards import BoostedHazard, LinearHazard
from churnflow.learners.hazards.bands import Bands
from churnflow.learners.hazards.linear import PROPORTIONAL


def _bands(problem: Problem) -> Bands:
    """All trials have the same, so that they can be blended."""
    durations = problem.dataset.schema.durations
    assert durations is not None
    # A snapshot's list is about the first horizon, in which recent events say most.
    return Bands.learn(problem.dataset.target, durations.span if durations.from_cutoff else None)


def linear_space(problem: Problem) -> SearchSpace:
    return SearchSpace(
        partial(LinearHazard, bands=_bands(problem)),
        {
            "ridge": Range(0.1, 10_000.0),
            "stage_ridge": Range(1.0, PROPORTIONAL),
            "ranks": [False, True],
        },
        {
            "LR": {"ridge": 1.0, "stage_ridge": PROPORTIONAL, "ranks": False},
            "staged LR": {"ridge": 5.0, "stage_ridge": 100.0, "ranks": True},
        },
    )


def boosted_space(problem: Problem) -> SearchSpace:
    usual = {"min_child_samples": 20, "reg_lambda": 5.0}
    return SearchSpace(
        partial(BoostedHazard, bands=_bands(problem), random_state=None),
        {
            "num_leaves": Range(2, 64),
            "min_child_samples": Range(3, 200),
            "colsample": Range(0.1, 1.0, log=False),
            "reg_lambda": Range(0.1, 100.0),
            "extra_trees": [False, True],
        },
        {
            "GBM, 4 leaves": usual | {"num_leaves": 4, "colsample": 0.5, "extra_trees": False},
            "GBM, extra trees": usual | {"num_leaves": 16, "colsample": 0.8, "extra_trees": True},
        },
        cost=3,
        scoring_cost=4,
        grows_with_rows=True,
    )


FAMILIES = [Family("LR", linear_space), Family("GBM", boosted_space)]
