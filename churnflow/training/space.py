"""Each family's search space for one table, in Optuna's terms."""

from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from churnflow.evaluation.candidates import Candidate
from churnflow.families import FAMILIES
from churnflow.families.base import Params, Problem, Range, SearchSpace
from churnflow.learners.resampled import Resampled
from churnflow.model.ensemble import stored
from churnflow.sampling import UnderSampler


class FamilySpace:
    def __init__(self, name: str, space: SearchSpace) -> None:
        self.name, self.build, self.initial_trials = name, space.build, space.initial_trials
        self.distributions = {k: _distribution(v) for k, v in space.hyperparameters.items()}

    def candidate(self, name: str, params: Params) -> Candidate:
        estimator: Any = self.build(**{k: v for k, v in params.items() if k != "rate"})
        if rate := params.get("rate"):
            estimator = Resampled(UnderSampler(rate, random_state=None), estimator)
        return Candidate(name, estimator, {"family": self.name} | params, extract=stored)


def family_spaces(problem: Problem) -> list[FamilySpace]:
    """Of the families that apply, simplest first."""
    spaces = {family.name: family.search_space(problem) for family in FAMILIES}
    return [FamilySpace(name, space) for name, space in spaces.items() if space]


def _distribution(values: Range | list[Any]) -> BaseDistribution:
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, values.log)
    return FloatDistribution(*values)
