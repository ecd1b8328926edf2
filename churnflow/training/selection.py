"""From the search's trials to one calibrated ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import StorageError
from churnflow.evaluation.candidates import FoldResult, Predictions
from churnflow.model.ensemble import Ensemble, Member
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


def calibrated_finalists(task: Task, search: Search) -> list[Finalist]:
    """Logistic regression, each family's best, and a blend of those and the initial trials."""
    singles = finalists(search)
    initial = [t for t in search.trials if t.stage == "initial" and t.state == "complete"]
    pool = list(dict.fromkeys([*initial, *singles]))
    return [
        *(_finalist(task, search, [t], t.name, dict(t.candidate.params)) for t in singles),
        _finalist(task, search, pool, BLEND, {"family": "blend"}),
    ]


def simplest_of_the_best(candidates: Sequence[Finalist]) -> Finalist:
    best = max(finalist.value for finalist in candidates)
    near = best - NEAR * max(1, abs(best))
    return next(each for each in candidates if each.value >= (best if each.tuned else near))


def assemble(
    task: Task, finalist: Finalist, search: Search, base_rate: float | None
) -> tuple[Ensemble, Floats]:
    """The finalist as a predictor, and its out-of-fold scores of the training rows."""
    y, scores = search.runner.dataset.y, _out_of_fold(finalist.trials)
    useful, blend = task.fit_blend(scores, y, base_rate)
    members = [_member(finalist.trials[member], search) for member in useful]
    return Ensemble(members, blend), blend.apply([scores[member] for member in useful])


def _finalist(
    task: Task, search: Search, trials: Sequence[Trial], name: str, params: dict[str, object]
) -> Finalist:
    y, scores = search.runner.dataset.y, _out_of_fold(trials)
    results, values = [], []
    for fold in search.folds:
        seconds = sum(trial.predictions.results[fold.number].seconds for trial in trials)
        results.append(FoldResult(cross_fitted(task, scores, y, fold.tested), seconds))
        values.append(search.objective.value(fold.tested, results[-1].scores))
    predictions = Predictions(name, params, search.folds, results)
    tuned = all(trial.stage != "initial" for trial in trials)
    return Finalist(trials, predictions, float(np.mean(values)), tuned)


def cross_fitted(task: Task, scores: Sequence[Floats], y: Ints, tested: Mask) -> Floats:
    """The `tested` rows' blended scores, with members and weights chosen on the other rows."""
    useful, blend = task.fit_blend([member[~tested] for member in scores], y[~tested])
    return blend.apply([scores[member][tested] for member in useful])


def _out_of_fold(trials: Sequence[Trial]) -> list[Floats]:
    return [trial.predictions.by_row()[0] for trial in trials]


def _member(trial: Trial, search: Search) -> Member:
    """The very models that the search fitted: the cache has kept them."""
    (again,) = search.runner.predict([trial.candidate], search.folds)
    if again.failure:
        raise StorageError(
            f"{again.name} left the cache, and fitting it again failed: {again.failure}"
        )
    folds = [result.extras for result in again.results]
    return Member.from_state({"name": again.name, "folds": folds})
