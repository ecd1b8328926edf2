"""The Optuna search over families of learners.

Trials are asked one at a time and the workers share a trial's folds, so a seed fixes the whole
sequence, and an interrupted search resumes by replaying it against the cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Literal

import numpy as np
from optuna.trial import TrialState, create_trial

from churnflow.arrays import Floats
from churnflow.evaluation.candidates import Candidate, Predictions
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import Folds
from churnflow.evaluation.runner import Runner
from churnflow.families.base import Params
from churnflow.studies.optimizer import seeded_study
from churnflow.tasks.base import Objective
from churnflow.training.space import FamilySpace

Status = Literal["complete", "pruned", "failed"]

FIRST_FOLDS = 2
"""A trial may be pruned after this many folds."""

HOPELESS = 0.003
"""It is pruned if each of them is behind its family's best by this share of the best's figure."""


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    family: FamilySpace
    params: Params
    candidate: Candidate
    predictions: Predictions
    values: Floats
    """The objective on each fold that was fitted."""
    state: Status

    @property
    def value(self) -> float:
        return float(self.values.mean())

    @property
    def is_initial(self) -> bool:
        return self.candidate.name in self.family.initial_trials


class Search:
    """One Optuna study for each family, and trials go to the families that are doing best."""

    def __init__(
        self, families: Sequence[FamilySpace], runner: Runner, folds: Folds, objective: Objective
    ) -> None:
        self.families, self.runner, self.objective = families, runner, objective
        self.validation, self.folds = folds, list(folds)
        self.studies = {family: seeded_study(runner.seed, random_trials=2) for family in families}
        self.trials: list[Trial] = []

    def run(self, trials: int, timeout: float | None) -> None:
        deadline = monotonic() + (timeout or np.inf)
        initial = sum(len(family.initial_trials) for family in self.families)
        self.runner.progress.begin("Searching", (initial + trials) * len(self.folds))
        self._try_initial()
        for _ in range(trials):
            if monotonic() > deadline or not self.leaders():
                break
            self._try_next(self._most_promising())

    def leaders(self) -> dict[FamilySpace, Trial]:
        """Each family's best complete trial, simplest family first."""
        leaders: dict[FamilySpace, Trial] = {}
        for trial in self.trials:
            leader = leaders.get(trial.family)
            if trial.state == "complete" and (leader is None or trial.value > leader.value):
                leaders[trial.family] = trial
        return leaders

    def compare(self, predictions: Sequence[Predictions], base_rate: float | None) -> Comparison:
        scoring, dataset = self.runner.scoring, self.runner.dataset
        return Comparison(scoring, dataset, self.validation, predictions, base_rate)

    def _most_promising(self) -> FamilySpace:
        """Trials are shared out in proportion to 1 / rank², so that no family is written off."""
        leaders = self.leaders()
        ranked = sorted(leaders, key=lambda family: -leaders[family].value)
        tried = [trial.family for trial in self.trials if not trial.is_initial]
        return min(ranked, key=lambda each: (tried.count(each) + 1) * (ranked.index(each) + 1) ** 2)

    def _try_initial(self) -> None:
        initial = [
            (family, params, family.candidate(name, params))
            for family in self.families
            for name, params in family.initial_trials.items()
        ]
        predicted = self.runner.predict([each[-1] for each in initial], self.folds, extras=False)
        for (family, params, candidate), predictions in zip(initial, predicted, strict=True):
            trial = self._record(family, params, candidate, predictions)
            if trial.state == "complete":
                known = create_trial(
                    params=params, distributions=family.distributions, value=trial.value
                )
                self.studies[family].add_trial(known)

    def _try_next(self, family: FamilySpace) -> None:
        study, leader = self.studies[family], self.leaders()[family]
        asked = study.ask(family.distributions)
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
        self, family: FamilySpace, params: Params, candidate: Candidate, predictions: Predictions
    ) -> Trial:
        values = self._values(predictions)
        state: Status = "complete" if len(values) == len(self.folds) else "pruned"
        state = "failed" if predictions.failure else state
        self.trials.append(
            Trial(len(self.trials), family, params, candidate, predictions, values, state)
        )
        return self.trials[-1]

    def _values(self, predictions: Predictions) -> Floats:
        tested = zip(predictions.folds, predictions.results, strict=False)
        return np.array(
            [self.objective.value(fold.tested, result.scores) for fold, result in tested]
        )
