"""From the search's trials to one calibrated ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.evaluation.candidates import Candidate, FoldResult, Predictions
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.runner import Runner
from churnflow.model.ensemble import Ensemble, Member
from churnflow.schema.holdings import without_owned
from churnflow.target import Target
from churnflow.tasks import Task
from churnflow.training.search import Search, Trial
from churnflow.training.tune import finalists

BLEND = "Blend"

NEAR = 0.0005
"""Within this of the best figure (this share of it, if it is above 1), a simpler default wins."""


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
class Choice:
    search: Search
    finalists: list[Finalist]
    """The baseline, each family's best, and a blend of those and the initial trials."""
    winner: Finalist

    @property
    def baseline(self) -> Finalist:
        return self.finalists[0]


class Assembled(NamedTuple):
    ensemble: Ensemble
    out_of_fold: Floats
    """Its scores of the training rows."""


def choose(task: Task, search: Search) -> Choice:
    singles = finalists(search)
    initial = [trial for trial in search.trials if trial.is_default]
    pool = list(dict.fromkeys([*initial, *singles]))
    blend = _finalist(task, search, pool, BLEND, {"family": "blend"})
    candidates = [
        *(_finalist(task, search, [t], t.name, dict(t.candidate.params)) for t in singles),
        blend,
    ]
    winner = blend if task.always_blends else simplest_of_the_best(candidates)
    return Choice(search, candidates, winner)


def simplest_of_the_best(candidates: Sequence[Finalist]) -> Finalist:
    best = max(finalist.value for finalist in candidates)
    near = best - NEAR * max(1, abs(best))
    return next(each for each in candidates if each.value >= (best if each.tuned else near))


def assemble(task: Task, finalist: Finalist, search: Search, base_rate: float | None) -> Assembled:
    """The finalist as a predictor."""
    candidates, scores = [each.candidate for each in finalist.trials], _out_of_fold(finalist.trials)
    return blended(task, candidates, scores, search.runner, search.folds, base_rate)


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
    task: Task, search: Search, trials: Sequence[Trial], name: str, params: dict[str, object]
) -> Finalist:
    target, scores = search.runner.dataset.target, _out_of_fold(trials)
    results, values, holdings = [], [], search.runner.rows.owned
    for fold in search.folds:
        seconds = sum(trial.predictions.results[fold.number].seconds for trial in trials)
        owned = None if holdings is None else holdings[fold.tested]
        blend = without_owned(cross_fitted(task, scores, target, fold.tested), owned)
        results.append(FoldResult(blend, seconds))
        values.append(search.objective.value(fold.tested, results[-1].scores))
    predictions = Predictions(name, params, search.folds, results)
    tuned = all(trial.stage != "initial" for trial in trials)
    return Finalist(trials, predictions, float(np.mean(values)), tuned)


def cross_fitted(task: Task, scores: Sequence[Floats], target: Target, tested: Mask) -> Floats:
    """The `tested` rows' blended scores, with members and weights chosen on the other rows."""
    useful, blend = task.fit_blend([member[~tested] for member in scores], target.take(~tested))
    return blend.apply([scores[member][tested] for member in useful])


def _out_of_fold(trials: Sequence[Trial]) -> list[Floats]:
    return [trial.predictions.by_row()[0] for trial in trials]
