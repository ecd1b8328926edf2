"""The Optuna search over families of learners: initial trials, sweeps, and then the TPE sampler.

Trials are asked one at a time and the workers share a trial's folds, so a seed fixes the whole
sequence, and an interrupted search resumes by replaying it against the cache.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from time import monotonic
from typing import Literal

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.evaluation.candidates import Candidate, Predictions
from churnflow.evaluation.folds import Folds
from churnflow.evaluation.optimizer import Optimizer
from churnflow.evaluation.runner import Runner
from churnflow.evaluation.trials import TrialRecord, TrialStatus
from churnflow.families.base import Params
from churnflow.tasks.base import Objective
from churnflow.training.space import FamilySpace
from churnflow.training.validation import CrossValidation

Stage = Literal["initial", "sweep", "TPE"]
Proposal = tuple[FamilySpace, Params, Stage]

FIRST_FOLDS = 2
"""A trial may be pruned after this many folds."""

HOPELESS = 0.003
"""It is pruned if each of them is behind its family's best by this share of the best's figure."""

WEAK = 0.01
"""After its sweeps, a family is dropped if even its promise is this share behind the best."""

LEAST_GAIN = 0.0005
"""A family has made progress if its best figure rises by this share."""

PATIENCE, LEAST_PATIENCE = 0.4, 12
"""The most promising family has levelled off once its trials since its last progress have cost
this much for each trial that the search may make, or at least the second figure."""

PLATEAU = 8
"""The patience is this much less while no trial has made progress on the best initial one."""

MANY_HYPERPARAMETERS = 3
"""A family with fewer levels off that much sooner."""


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    family: FamilySpace
    params: Params
    stage: Stage
    state: TrialStatus
    candidate: Candidate
    predictions: Predictions
    folds: pd.DataFrame
    """The metrics and the objective on each fold that was fitted."""
    value: float
    """The mean objective. Folds differ in difficulty, so a pruned trial has that of its family's
    best, less its gap on the folds that they share."""

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def out_of_fold(self) -> Floats:
        """Its score of each row, or NaN in the folds that it did not fit."""
        return np.asarray(self.predictions.by_row()[0])

    @property
    def is_default(self) -> bool:
        return self.stage == "initial" and self.state == "complete"


class Search(CrossValidation):
    """One Optuna study for each family. Trials go to those that are good, cheap and improving."""

    def __init__(
        self,
        families: Sequence[FamilySpace],
        runner: Runner,
        folds: Folds,
        objective: Objective,
        base_rate: float | None = None,
    ) -> None:
        super().__init__(runner, folds, objective, base_rate)
        self.families = families
        self.optimizers = {
            family: Optimizer(family.distributions, runner.seed, random_trials=2)
            for family in families
        }
        self.trials: list[Trial] = []

    def run(self, trials: int, sweep: Sequence[float], timeout: float | None = None) -> None:
        """`sweep` has the places, from 0 to 1, at which each swept grid is tried."""
        deadline, progress = monotonic() + (timeout or np.inf), self.runner.progress
        self._try_initial()
        most = len(self.trials) + trials
        progress.begin("Tuning", trials * len(self.folds))
        patience = max(LEAST_PATIENCE, PATIENCE * trials)
        for proposal in islice(chain(self._sweeps(sweep), self._suggestions(patience)), trials):
            if monotonic() > deadline:
                break
            self._try(*proposal)
        progress.advance((most - len(self.trials)) * len(self.folds), reused=True)

    def leaders(self) -> dict[FamilySpace, Trial]:
        """Each family's best complete trial, simplest family first."""
        leaders: dict[FamilySpace, Trial] = {}
        for trial in self.trials:
            leader = leaders.get(trial.family)
            if trial.state == "complete" and (leader is None or trial.value > leader.value):
                leaders[trial.family] = trial
        return leaders

    def of(self, family: FamilySpace) -> list[Trial]:
        return [trial for trial in self.trials if trial.family is family]

    def _sweeps(self, places: Sequence[float]) -> Iterator[Proposal]:
        """One hyperparameter varies at a time, and the others stay at the family's best so far."""
        for family in reversed(self.leaders()):
            for name in family.swept:
                best = self.leaders()[family].params
                for value in family.spread(name, best[name], places):
                    params = best | {name: value}
                    if all(trial.params != params for trial in self.of(family)):
                        yield family, params, "sweep"

    def _suggestions(self, patience: float) -> Iterator[Proposal]:
        """The sampler's choices. A family's share of the cost, and of the patience, is in
        proportion to 1 / rank²."""
        exhausted: set[FamilySpace] = set()
        default = max((t.value for t in self.trials if t.is_default), default=np.inf)
        while True:
            best = max((trial.value for trial in self.leaders().values()), default=0)
            ranked = sorted(self.leaders(), key=self._promise, reverse=True)
            ranked = [
                family for family in ranked if self._promise(family) >= best - WEAK * abs(best)
            ]
            has_paid = any(trial.value > _next_bar(default) for trial in self.trials)
            left = patience if has_paid else patience - PLATEAU
            prices = {
                family: (self._cost(self.of(family)) + family.cost) * rank**2
                for rank, family in enumerate(ranked, start=1)
                if family not in exhausted and self._stalled(family) * rank**2 < left
            }
            if not prices:
                return
            family = min(prices, key=prices.__getitem__)
            if params := self.optimizers[family].suggest():
                yield family, family.from_optuna(params), "TPE"
            else:
                exhausted.add(family)

    def _promise(self, family: FamilySpace) -> float:
        """The family's best figure, if tuning gained as much again."""
        if set(family.distributions) <= set(family.swept):
            return self.leaders()[family].value  # its sweeps have gained most of what there is
        default = max(trial.value for trial in self.of(family) if trial.is_default)
        return float(2 * self.leaders()[family].value - default)

    def _stalled(self, family: FamilySpace) -> float:
        """The patience that the family has used up since it last made progress."""
        trials, bar, last = self.of(family), -np.inf, 0
        for place, trial in enumerate(trials):
            if trial.value > bar:
                bar, last = _next_bar(trial.value), place
        haste = max(MANY_HYPERPARAMETERS / len(family.distributions), 1)
        return haste * self._cost(trials[last + 1 :])

    def _cost(self, trials: Sequence[Trial]) -> float:
        """What the sampler's own choices among these trials cost, in default forests."""
        chosen = [trial for trial in trials if trial.stage == "TPE"]
        fits = sum(trial.family.cost * max(len(trial.folds), FIRST_FOLDS) for trial in chosen)
        return fits / len(self.folds)

    def _try_initial(self) -> None:
        initial = [
            (family, params, family.candidate(name, params))
            for family in self.families
            for name, params in family.initial_trials.items()
        ]
        self.runner.progress.begin("Fitting the initial trials", len(initial) * len(self.folds))
        predicted = self.runner.stream([each[-1] for each in initial], self.folds, extras=False)
        for (family, params, candidate), predictions in zip(initial, predicted, strict=True):
            self._record(family, params, "initial", candidate, predictions)

    def _try(self, family: FamilySpace, params: Params, stage: Stage) -> None:
        candidate = family.candidate(f"{family.name} trial {len(self.trials)}", params)
        first, rest = self.folds[:FIRST_FOLDS], self.folds[FIRST_FOLDS:]
        (predictions,) = self.runner.predict([candidate], first, extras=False)
        bar = self.leaders()[family].folds[self.objective.key].to_numpy()[:FIRST_FOLDS]
        is_over = predictions.failure or not rest
        if is_over or (self.values(predictions) < bar - HOPELESS * abs(bar)).all():
            self.runner.progress.advance(len(rest), reused=True)
        else:
            (later,) = self.runner.predict([candidate], rest, extras=False)
            results = [] if later.failure else [*predictions.results, *later.results]
            predictions = replace(later, folds=self.folds, results=results)
        self._record(family, params, stage, candidate, predictions)

    def _record(
        self,
        family: FamilySpace,
        params: Params,
        stage: Stage,
        candidate: Candidate,
        predictions: Predictions,
    ) -> None:
        key, values = self.objective.key, self.values(predictions)
        state: TrialStatus
        if predictions.failure:
            state, value = "failed", np.nan
        elif len(values) == len(self.folds):
            state, value = "complete", float(values.mean())
        else:
            leader = self.leaders()[family]
            gap = leader.folds[key][: len(values)].mean() - values.mean()
            state, value = "pruned", float(leader.value - gap)
        folds, number = self.metrics(predictions).assign(**{key: values}), len(self.trials)
        self.trials.append(
            Trial(number, family, params, stage, state, candidate, predictions, folds, value)
        )
        self.optimizers[family].tell(family.to_optuna(params), value)
        seconds = sum(result.seconds for result in predictions.results)
        self.runner.log_trial(
            TrialRecord(
                candidate.name,
                state,
                family.described(params) | {"trial": number, "stage": stage},
                folds,
                {f"search_{key}": value, "fit_seconds": seconds},
                predictions.failure,
            )
        )


def _next_bar(value: float) -> float:
    return value + LEAST_GAIN * abs(value)
