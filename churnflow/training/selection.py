"""From the search's trials to one calibrated ensemble."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.evaluation.candidates import Candidate, FoldResult, Predictions
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.runner import Runner
from churnflow.model.ensemble import Ensemble, Member
from churnflow.schema.holdings import without_owned
from churnflow.target import Target
from churnflow.tasks import Task
from churnflow.training.search import Search, Trial
from churnflow.training.space import FamilySpace
from churnflow.training.validation import CrossValidation

BLEND = "Blend"

NEAR = 0.0005
"""Within this of the best figure (this share of it, if it is above 1), a simpler default wins."""

UNMISSED = 0.0002
"""A blend may lose this much, likewise, by leaving members out."""

ENOUGH_SCARCE = 3000
"""Rows of the scarcest stratum."""


@dataclass(frozen=True, eq=False)
class Finalist:
    trials: Sequence[Trial]
    """One, or those that a blend may draw on."""
    predictions: Predictions
    """Calibrated, each fold by what the other folds show."""
    value: float
    tuned: bool = False
    """It was picked from many trials, so its figure is optimistic and needs no allowance."""

    @property
    def name(self) -> str:
        return self.predictions.name


@dataclass(frozen=True, eq=False)
class Round:
    """The trials that were fitted on every fold of one table or sample, the baseline first."""

    validation: CrossValidation
    trials: list[Trial]

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.value)

    @property
    def singles(self) -> list[Trial]:
        """The baseline and each family's best, the cheapest to score first."""
        leaders: dict[FamilySpace, Trial] = {}
        for trial in sorted(self.trials, key=lambda trial: (-trial.value, trial.number)):
            leaders.setdefault(trial.family, trial)
        return list(dict.fromkeys([self.trials[0], *_cheapest_first(leaders.values())]))


@dataclass(frozen=True, eq=False)
class Choice:
    search: Search
    rounds: list[Round]
    finalists: list[Finalist]
    """Of the last round: the baseline, each family's best, and a blend of all its trials."""
    winner: Finalist

    @property
    def baseline(self) -> Finalist:
        return self.finalists[0]

    @property
    def validation(self) -> CrossValidation:
        """That of the finalists."""
        return self.rounds[-1].validation


class Assembled(NamedTuple):
    ensemble: Ensemble
    out_of_fold: Floats
    """Its scores of the training rows."""


def choose(task: Task, search: Search, rounds: list[Round]) -> Choice:
    validation, pool = rounds[-1].validation, rounds[-1].trials
    singles = {trial: _finalist(task, validation, [trial]) for trial in rounds[-1].singles}
    winner = blend = _finalist(task, validation, pool, BLEND)
    if not task.always_blends:
        winner = simplest_of_the_best([*singles.values(), blend])
    if winner is blend and not task.always_blends:
        members = worth_their_cost(task, validation, pool)
        if len(members) > 1:
            winner = blend = _finalist(task, validation, members, BLEND)
        else:
            winner = singles.setdefault(members[0], _finalist(task, validation, members))
    return Choice(search, rounds, [*singles.values(), blend], winner)


def worth_their_cost(
    task: Task, validation: CrossValidation, trials: Sequence[Trial], unmissed: float = UNMISSED
) -> list[Trial]:
    """The members of the trials' blend, less those that it hardly misses. Costly ones go first."""
    folds = trials[0].predictions.folds
    target, scores = validation.runner.dataset.target, {t: t.out_of_fold for t in trials}
    rows = _enough(np.any([fold.tested for fold in folds], axis=0), target)

    def blend_of(members: Sequence[Trial]) -> tuple[list[Trial], float]:
        useful, blend = task.fit_blend([scores[t][rows] for t in members], target.take(rows))
        members = [members[position] for position in useful]
        blended = without_owned(
            blend.apply([scores[t] for t in members]), validation.runner.rows.owned
        )
        return members, float(validation.values_of(blended, folds).mean())

    kept, best = blend_of(trials)
    for trial in reversed(_cheapest_first(kept)):
        if trial in kept and len(kept) > 1:
            others, value = blend_of([each for each in kept if each is not trial])
            if value >= best - unmissed * max(1, abs(best)):
                kept = others
    return kept


def _enough(rows: Mask, target: Target) -> Ints:
    """As many of the rows as it takes to fit a few weights, for blends that are only compared."""
    share = ENOUGH_SCARCE / target.scarcest().rows
    return np.flatnonzero(rows & (np.random.default_rng(0).random(len(rows)) < share))


def _cheapest_first(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (trial.family.scoring_cost, -trial.value))


def simplest_of_the_best(candidates: Sequence[Finalist]) -> Finalist:
    best = max(finalist.value for finalist in candidates)
    near = best - NEAR * max(1, abs(best))
    return next(each for each in candidates if each.value >= (best if each.tuned else near))


def assemble(task: Task, finalist: Finalist, validation: CrossValidation) -> Assembled:
    """The finalist as a predictor."""
    candidates = [trial.candidate for trial in finalist.trials]
    scores = [trial.out_of_fold for trial in finalist.trials]
    runner, folds = validation.runner, validation.folds
    return blended(task, candidates, scores, runner, folds, validation.base_rate)


def blended(
    task: Task,
    candidates: Sequence[Candidate],
    scores: Sequence[Floats],
    runner: Runner,
    folds: Sequence[Fold],
    base_rate: float | None,
) -> Assembled:
    """Its members are the very models that gave the out-of-fold `scores`: the cache kept them."""
    useful, blend = task.fit_blend(scores, runner.dataset.target, base_rate)
    members = [
        Member.from_state({"name": each.name, "folds": [fold.extras for fold in each.results]})
        for each in runner.fitted([candidates[member] for member in useful], folds)
    ]
    out_of_fold = blend.apply([scores[member] for member in useful])
    ensemble = Ensemble(task.output, runner.dataset.schema, members, blend)
    return Assembled(ensemble, without_owned(out_of_fold, runner.rows.owned))


def _finalist(
    task: Task, validation: CrossValidation, trials: Sequence[Trial], name: str | None = None
) -> Finalist:
    """One trial under its own name, or a blend under `name`."""
    target, scores = validation.runner.dataset.target, [trial.out_of_fold for trial in trials]
    results, values, holdings = [], [], validation.runner.rows.owned
    for fold in validation.folds:
        seconds = sum(trial.predictions.results[fold.number].seconds for trial in trials)
        owned = None if holdings is None else holdings[fold.tested]
        blend = without_owned(cross_fitted(task, scores, target, fold.tested), owned)
        results.append(FoldResult(blend, seconds))
        values.append(validation.objective.value(fold.tested, results[-1].scores))
    params = {"family": "blend"} if name else dict(trials[0].candidate.params)
    predictions = Predictions(name or trials[0].name, params, validation.folds, results)
    tuned = all(trial.stage != "initial" for trial in trials)
    return Finalist(trials, predictions, float(np.mean(values)), tuned)


def cross_fitted(task: Task, scores: Sequence[Floats], target: Target, tested: Mask) -> Floats:
    """The `tested` rows' blended scores, with members and weights chosen on the other rows."""
    rows = _enough(~tested, target)
    useful, blend = task.fit_blend([member[rows] for member in scores], target.take(rows))
    return blend.apply([scores[member][tested] for member in useful])
