"""The record of the learner in nearest_means.py, once that is in the package."""

from churnflow.learners.nearest_means import NearestMeans

from churnflow.families.base import Family, Preset, Range, SearchSpace


def search_space(problem):
    return SearchSpace(
        NearestMeans, {"temperature": Range(0.1, 10.0)}, {"NM": {"temperature": 1.0}}
    )


PRESETS = {"NM": Preset("nearest means", lambda options: NearestMeans())}

FAMILIES = [Family("NM", search_space, PRESETS)]
