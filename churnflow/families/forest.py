"""The random forest, plain and weighted."""

from functools import partial

from churnflow.families.base import Family, Grid, Params, Preset, Problem, Range, SearchSpace
from churnflow.families.remedies import SAMPLING_RATE
from churnflow.learners import RandomForest

forest = partial(RandomForest, random_state=None)


def search_space(problem: Problem) -> SearchSpace:
    weighting = problem.remedies.weighting
    assert weighting is not None

    def build(mtry: int, min_samples_leaf: int, **remedy: float) -> RandomForest:
        weight = remedy[weighting.name]
        class_weight = None if weight == weighting.none else weighting.class_weight(weight)
        return forest(problem.options.trees, mtry, class_weight, min_samples_leaf)

    # The paper's mtry: the logarithm of the number of features, plus one.
    mtry = min((problem.features - 1).bit_length() + 1, problem.features)
    paper: Params = {"mtry": mtry, "min_samples_leaf": 1}
    initial_trials = {
        "RF": paper,
        "wRF": paper | {weighting.name: weighting.balanced},
        "RF, leaves of 10": paper | {"min_samples_leaf": 10},
        "RF, leaves of 40": paper | {"min_samples_leaf": 40},
    }
    if 0.5 in problem.remedies.sampling_rates[1:]:
        initial_trials["RF 50%"] = paper | {SAMPLING_RATE: 0.5}
    # Swept in this order, as a large mtry would make each later sweep several times as slow.
    grids = {
        weighting.name: Grid(weighting.values),
        **problem.sampling,
        "mtry": problem.random_features(mtry),
    }
    hyperparameters = grids | {"min_samples_leaf": Range(1, 100)}
    return SearchSpace(build, hyperparameters, initial_trials, [*grids], scoring_cost=20)


PRESETS = {
    "RF": Preset("the random forest", lambda options: forest(options.trees)),
    "wRF": Preset(
        "the weighted forest",
        lambda options: forest(options.trees, class_weight=options.class_weight),
    ),
}

FAMILIES = [Family("RF", search_space, PRESETS)]
