"""Prinzie and Van den Poel's Random NB and Random MNL."""

from churnflow.families.base import Family, Preset, Problem, SearchSpace
from churnflow.learners import RandomMNL, RandomNB

MEMBERS = 30
"""In each fold of the search. The model averages five folds."""


def _family(name: str, title: str, ensemble: type[RandomMNL | RandomNB]) -> Family:
    def search_space(problem: Problem) -> SearchSpace:
        paper = round(problem.features**0.5)
        return SearchSpace(
            lambda m: ensemble(MEMBERS, m, random_state=None),
            {"m": problem.random_features(paper)},
            {name: {"m": paper}},
            swept=["m"],
            cost=2,
            scoring_cost=5,
        )

    preset = Preset(title, lambda options: ensemble(random_state=None))
    return Family(name, search_space, {name: preset})


FAMILIES = [
    _family("RNB", "Random NB", RandomNB),
    _family("RMNL", "Random MNL", RandomMNL),
]
