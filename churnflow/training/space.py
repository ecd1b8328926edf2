"""Each family's search space for one table, in Optuna's terms."""

from collections.abc import Sequence
from dataclasses import replace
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
from churnflow.families.base import (
    Family,
    Grid,
    Hyperparameters,
    Params,
    Problem,
    Range,
    SearchSpace,
)
from churnflow.families.remedies import SAMPLING_RATE, Remedies
from churnflow.learners.kinds import stored
from churnflow.text import listed


class FamilySpace:
    def __init__(self, name: str, space: SearchSpace, remedies: Remedies) -> None:
        self.name, self.remedies = name, remedies
        self.build, self.swept, self.cost = space.build, space.swept, space.cost
        self.scoring_cost, self.grows_with_rows = space.scoring_cost, space.grows_with_rows
        searched = space.hyperparameters
        self.distributions = {name: _distribution(each) for name, each in searched.items()}
        self.grids = {name: each for name, each in searched.items() if isinstance(each, Grid)}
        self.initial_trials = {
            trial: {name: (remedies.defaults | params)[name] for name in searched}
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
        """The parameters to log. MLflow's chart of a remedy would drop a trial that lacked it."""
        return {"family": self.name} | self.remedies.defaults | params

    def candidate(self, name: str, params: Params) -> Candidate:
        estimator = self.build(**{k: v for k, v in params.items() if k != SAMPLING_RATE})
        described = self.described(params)
        rate = described.get(SAMPLING_RATE)
        rate = None if rate == self.remedies.own_rate else rate
        return Candidate(name, estimator, described, sampling_rate=rate, extract=stored)


def family_spaces(families: Sequence[Family], problem: Problem) -> list[FamilySpace]:
    """The spaces of those that apply and are wanted. The first always stays, as the baseline."""
    spaces = {each.name: space for each in families if (space := each.search_space(problem))}
    wanted = _wanted(problem.options.families, list(spaces))
    return [
        FamilySpace(name, space if name in wanted else _baseline(space), problem.remedies)
        for name, space in spaces.items()
        if name in (families[0].name, *wanted)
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
    """The space's first trial alone, with nothing left to search."""
    name, plain = next(iter(space.initial_trials.items()))
    fixed: Hyperparameters = {key: [value] for key, value in plain.items()}
    return replace(space, hyperparameters=fixed, initial_trials={name: plain}, swept=())


def _distribution(values: Range | Grid | list[Any]) -> BaseDistribution:
    if isinstance(values, Grid):
        return IntDistribution(1, len(values.values), values.log)
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, values.log)
    return FloatDistribution(*values)
