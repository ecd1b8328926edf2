"""Logistic regression, which is also the baseline of every comparison."""

from churnflow.families.base import (
    Family,
    Grid,
    Hyperparameters,
    Params,
    Preset,
    Problem,
    Range,
    SearchSpace,
)
from churnflow.families.remedies import SAMPLING_RATE
from churnflow.learners import MultinomialLogit

BASELINE = "LR"


def search_space(problem: Problem) -> SearchSpace:
    hyperparameters: Hyperparameters = {"ridge": Range(0.1, 10_000.0), "ranks": [False, True]}
    ridge: Params = {"ridge": 30.0, "ranks": True}
    initial_trials = {BASELINE: {"ridge": 1.0, "ranks": False}, "ridge LR": ridge}
    remedies = problem.remedies
    if remedies.sampling_rates:
        hyperparameters[SAMPLING_RATE] = Grid(remedies.sampling_rates)
    if remedies.default_rate:
        # The cheapest family shows what a large table loses by leaving stayers out.
        initial_trials["ridge LR, no sampling"] = ridge | {SAMPLING_RATE: remedies.own_rate}
    return SearchSpace(MultinomialLogit, hyperparameters, initial_trials, list(problem.sampling))


PRESETS = {BASELINE: Preset("logistic regression", lambda options: MultinomialLogit())}

FAMILIES = [Family(BASELINE, search_space, PRESETS)]
