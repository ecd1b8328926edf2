"""Each family's search space for one table, in Optuna's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from churnflow.errors import InputError, did_you_mean
from churnflow.evaluation.candidates import Candidate
from churnflow.families import FAMILIES
from churnflow.families.base import Grid, Params, Problem, Range, SearchSpace
from churnflow.families.logistic import BASELINE
from churnflow.families.remedies import SAMPLING_RATE, Remedies
from churnflow.learners.resampled import Resampled
from churnflow.model.ensemble import stored
from churnflow.sampling import UnderSampler
from churnflow.text import listed

RELEASED_NAMES = ("max_features", "class_weight")
"""Candidates are logged with these and "rate" too, as programs written for 0.1.0 read them."""


class FamilySpace:
    def __init__(self, name: str, space: SearchSpace, remedies: Remedies) -> None:
        self.name, self.no_remedy = name, remedies.none
        self.build, self.swept, self.cost = space.build, space.swept, space.cost
        searched = space.hyperparameters
        self.distributions = {name: _distribution(each) for name, each in searched.items()}
        self.grids = {name: each for name, each in searched.items() if isinstance(each, Grid)}
        self.initial_trials = {
            trial: {name: (self.no_remedy | params)[name] for name in searched}
            for trial, params in space.initial_trials.items()
        }

    def to_optuna(self, params: Params) -> Params:
        grids = self.grids.items()
        return params | {name: grid.values.index(params[name]) + 1 for name, grid in grids}

    def from_optuna(self, params: Params) -> Params:
        return params | {name: grid.values[params[name] - 1] for name, grid in self.grids.items()}

    def spread(self, name: str, known: float, places: Sequence[float]) -> list[float]:
        """Values of a grid at `places`, from 0 to 1 along it. `known` stands in for the nearest."""
        values, log = self.grids[name]
        steps = np.log(np.arange(len(values)) + 1) if log else np.arange(len(values))
        unused = dict(zip(values, steps / (steps[-1] or 1), strict=True))
        covered, found = unused.pop(known), []
        for place in sorted(places, key=lambda place: abs(place - covered))[1 : len(values)]:
            found.append(min(unused, key=lambda value: abs(unused[value] - place)))
            del unused[found[-1]]
        return sorted(found)

    def described(self, params: Params) -> Params:
        """With the remedies that this family lacks, so that its trials stay in a chart of one."""
        return {"family": self.name} | self.no_remedy | params

    def candidate(self, name: str, params: Params) -> Candidate:
        estimator: Any = self.build(**{k: v for k, v in params.items() if k != SAMPLING_RATE})
        released = {k: v for k, v in estimator.get_params().items() if k in RELEASED_NAMES}
        described = self.described(params)
        rate = described.get(SAMPLING_RATE)
        if rate and rate != self.no_remedy[SAMPLING_RATE]:
            estimator = Resampled(UnderSampler(rate, random_state=None), estimator)
        return Candidate(name, estimator, described | released | {"rate": rate}, extract=stored)


def family_spaces(problem: Problem) -> list[FamilySpace]:
    """Of the families that apply and are wanted, simplest first."""
    suited = (each for each in FAMILIES if each.of_effects == problem.dataset.schema.randomised)
    spaces = {each.name: space for each in suited if (space := each.search_space(problem))}
    wanted = _wanted(problem.options.families, list(spaces))
    return [
        FamilySpace(name, space if name in wanted else _baseline(space), problem.remedies)
        for name, space in spaces.items()
        if name in (BASELINE, *wanted)
    ]


def _wanted(given: Sequence[str], names: list[str]) -> list[str]:
    known = {name.casefold(): name for name in names}
    for name in given:
        if name.casefold() not in known:
            raise InputError(
                f"--families takes {listed(names)} here, not {name!r}.{did_you_mean(name, names)}"
                + ("" if "CL" in names else " CL needs --attributes.")
            )
    return [known[name.casefold()] for name in given] or names


def _baseline(space: SearchSpace) -> SearchSpace:
    """Plain logistic regression, with nothing left to search."""
    plain = space.initial_trials[BASELINE]
    return SearchSpace(space.build, {k: [v] for k, v in plain.items()}, {BASELINE: plain})


def _distribution(values: Range | Grid | list[Any]) -> BaseDistribution:
    if isinstance(values, Grid):
        return IntDistribution(1, len(values.values), values.log)
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, values.log)
    return FloatDistribution(*values)
