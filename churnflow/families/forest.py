"""The random forest, plain and weighted."""

from functools import partial

from churnflow.families.base import Family, Params, Preset, Problem, Range, SearchSpace
from churnflow.learners import RandomForest

forest = partial(RandomForest, random_state=None)


def search_space(problem: Problem) -> SearchSpace:
    mtry = min((problem.features - 1).bit_length() + 1, problem.features)
    paper: Params = {"max_features": mtry, "min_samples_leaf": 1, "class_weight": None}
    paper["rate"] = None
    initial_trials = {
        "RF": paper,
        "wRF": paper | {"class_weight": "balanced"},
        "RF, leaves of 10": paper | {"min_samples_leaf": 10},
        "RF, leaves of 40": paper | {"min_samples_leaf": 40},
    }
    if 0.5 in problem.rates:
        initial_trials["RF 50%"] = paper | {"rate": 0.5}
    return SearchSpace(
        partial(forest, problem.options.trees),
        {
            "max_features": problem.max_features,
            "min_samples_leaf": Range(1, 100),
            "class_weight": [None, "balanced"],
            "rate": problem.rates,
        },
        initial_trials,
    )


PRESETS = {
    "RF": Preset("the random forest", lambda options: forest(options.trees)),
    "wRF": Preset(
        "the weighted forest",
        lambda options: forest(options.trees, class_weight=options.class_weight),
    ),
}

FAMILIES = [Family("forest", "forest", RandomForest, search_space, PRESETS)]
