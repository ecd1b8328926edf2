"""Logistic regression, which is also the baseline of every comparison."""

from churnflow.families.base import Family, Preset, Problem, Range, SearchSpace
from churnflow.learners import MultinomialLogit

BASELINE = "LR"


def search_space(problem: Problem) -> SearchSpace:
    return SearchSpace(
        MultinomialLogit,
        {"ridge": Range(0.1, 10_000.0), "ranks": [False, True], **problem.sampling},
        {
            BASELINE: {"ridge": 1.0, "ranks": False},
            "ridge LR": {"ridge": 30.0, "ranks": True},
        },
        swept=list(problem.sampling),
    )


PRESETS = {BASELINE: Preset("logistic regression", lambda options: MultinomialLogit())}

FAMILIES = [Family(BASELINE, search_space, PRESETS)]
