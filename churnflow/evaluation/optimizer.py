"""An Optuna study that is seeded and quiet, and never suggests a point twice."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

FREE = 2
"""The hyperparameters that the sampler may change in one trial. They are drawn at random."""


class Optimizer:
    def __init__(
        self, distributions: Mapping[str, BaseDistribution], seed: int, random_trials: int
    ) -> None:
        self.distributions = dict(distributions)
        self.random = np.random.default_rng(seed)
        self.tried: list[dict[str, Any]] = []
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            self.study = optuna.create_study(
                direction="maximize", sampler=sampler, pruner=optuna.pruners.NopPruner()
            )
        finally:
            optuna.logging.set_verbosity(verbosity)

    def suggest(self) -> dict[str, Any] | None:
        """A few trials cannot map many dimensions, so some stay at the best point so far."""
        if held := self.random.permutation(list(self.distributions))[FREE:].tolist():
            self.study.enqueue_trial({name: self.study.best_params[name] for name in held})
        asked = self.study.ask(self.distributions)
        self.study.tell(asked, state=TrialState.FAIL)  # `tell` adds the point that is tried
        return next((each for each in self._nearest(asked.params) if each not in self.tried), None)

    def tell(self, params: dict[str, Any], value: float) -> None:
        """Of any point, suggested or not. One that failed has the value NaN."""
        self.tried.append(params)
        if not math.isnan(value):
            trial = create_trial(params=params, distributions=self.distributions, value=value)
            self.study.add_trial(trial)

    def _nearest(self, params: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The point, and then its neighbours along each grid, since the sampler repeats itself."""
        moves = [
            (abs(value - params[name]), name, value)
            for name, grid in self.distributions.items()
            if isinstance(grid, IntDistribution)
            for value in range(grid.low, grid.high + 1)
        ]
        yield params
        yield from (params | {name: value} for _, name, value in sorted(moves))
