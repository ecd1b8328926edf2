"""The Optuna search over families of learners.

Trials are asked one at a time and the workers share a trial's folds, so a seed fixes the whole
sequence, and an interrupted search resumes by replaying it against the cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Literal

import numpy as np
import optuna
from optuna.trial import TrialState, create_trial

from churnflow.arrays import Floats, Mask
from churnflow.evaluation.candidates import Candidate, Predictions
from churnflow.evaluation.folds import Folds
from churnflow.evaluation.runner import Runner
from churnflow.families.base import Family, Settings

Objective = Callable[[Mask, Floats], float]
"""How good the scores of these test rows are. Higher is better."""

FIRST_FOLDS = 2
"""A trial may be pruned after this many folds."""

HOPELESS = 0.003
"""It is pruned if each of them is behind its family's best by this share of the best's figure."""


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    family: Family
    settings: Settings
    candidate: Candidate
    predictions: Predictions
    values: Floats
    """The objective on each fold that was fitted."""
    state: Literal["complete", "pruned", "failed"]

    @property
    def value(self) -> float:
        return float(self.values.mean())

    @property
    def is_start(self) -> bool:
        return self.candidate.name in self.family.starts


def seeded_study(seed: int, random_trials: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
    pruner = optuna.pruners.NopPruner()
    return optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)


class Search:
    """One Optuna study for each family, and trials go to the families that are doing best."""

    def __init__(
        self, families: Sequence[Family], runner: Runner, folds: Folds, objective: Objective
    ) -> None:
        self.families, self.runner, self.objective = families, runner, objective
        self.folds = list(folds)
        self.studies = {family: seeded_study(runner.seed, random_trials=2) for family in families}
        self.trials: list[Trial] = []

    def run(self, trials: int, timeout: float | None) -> None:
        deadline = monotonic() + (timeout or np.inf)
        starts = sum(len(family.starts) for family in self.families)
        self.runner.progress.begin("Searching", (starts + trials) * len(self.folds))
        self._try_starts()
        for _ in range(trials):
            if monotonic() > deadline or not self.leaders():
                break
            self._try_next(self._most_promising())

    def leaders(self) -> dict[Family, Trial]:
        """Each family's best complete trial, simplest family first."""
        leaders: dict[Family, Trial] = {}
        for trial in self.trials:
            leader = leaders.get(trial.family)
            if trial.state == "complete" and (leader is None or trial.value > leader.value):
                leaders[trial.family] = trial
        return leaders

    def _most_promising(self) -> Family:
        """Trials are shared out in proportion to 1 / rank², so that no family is written off."""
        leaders = self.leaders()
        ranked = sorted(leaders, key=lambda family: -leaders[family].value)
        tried = [trial.family for trial in self.trials if not trial.is_start]
        return min(ranked, key=lambda each: (tried.count(each) + 1) * (ranked.index(each) + 1) ** 2)

    def _try_starts(self) -> None:
        starts = [
            (family, settings, family.candidate(name, settings))
            for family in self.families
            for name, settings in family.starts.items()
        ]
        predicted = self.runner.predict([start[-1] for start in starts], self.folds, extras=False)
        for (family, settings, candidate), predictions in zip(starts, predicted, strict=True):
            trial = self._record(family, settings, candidate, predictions)
            if trial.state == "complete":
                known = create_trial(params=settings, distributions=family.space, value=trial.value)
                self.studies[family].add_trial(known)

    def _try_next(self, family: Family) -> None:
        study, leader = self.studies[family], self.leaders()[family]
        asked = study.ask(family.space)
        candidate = family.candidate(f"{family.name} trial {len(self.trials)}", asked.params)

        first, rest = self.folds[:FIRST_FOLDS], self.folds[FIRST_FOLDS:]
        (predictions,) = self.runner.predict([candidate], first, extras=False)
        bar = leader.values[:FIRST_FOLDS]
        if predictions.failure or (self._values(predictions) < bar - HOPELESS * abs(bar)).all():
            self.runner.progress.advance(len(rest), reused=True)
        else:
            (later,) = self.runner.predict([candidate], rest, extras=False)
            results = [] if later.failure else [*predictions.results, *later.results]
            predictions = replace(later, folds=self.folds, results=results)

        trial = self._record(family, asked.params, candidate, predictions)
        if trial.state == "failed":
            study.tell(asked, state=TrialState.FAIL)
        else:
            # Folds differ in difficulty, so a pruned trial is placed by its gap to the leader.
            gap = trial.value - leader.values[: len(trial.values)].mean()
            study.tell(asked, leader.value + gap)

    def _record(
        self, family: Family, settings: Settings, candidate: Candidate, predictions: Predictions
    ) -> Trial:
        values = self._values(predictions)
        state: Literal["complete", "pruned", "failed"] = (
            "failed"
            if predictions.failure
            else "complete"
            if len(values) == len(self.folds)
            else "pruned"
        )
        self.trials.append(
            Trial(len(self.trials), family, settings, candidate, predictions, values, state)
        )
        return self.trials[-1]

    def _values(self, predictions: Predictions) -> Floats:
        tested = zip(predictions.folds, predictions.results, strict=False)
        return np.array([self.objective(fold.tested, result.scores) for fold, result in tested])
