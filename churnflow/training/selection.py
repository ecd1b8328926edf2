"""From the search's trials to one calibrated ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Floats
from churnflow.errors import StorageError
from churnflow.evaluation.candidates import FoldResult, Predictions
from churnflow.model.ensemble import Ensemble, Member
from churnflow.tasks.blend import Blend, cross_fitted, useful_members
from churnflow.training.search import Search, Trial
from churnflow.training.tune import finalists

BLEND = "Blend"

NEAR = 0.001
"""Within this of the best figure (this share of it, if it is above 1), the simpler one wins."""


@dataclass(frozen=True, eq=False)
class Finalist:
    trials: Sequence[Trial]
    """One, or those that a blend may draw on."""
    predictions: Predictions
    """Calibrated, each fold by what the other folds show."""
    value: float

    @property
    def name(self) -> str:
        return self.predictions.name


def calibrated_finalists(search: Search) -> list[Finalist]:
    """Logistic regression, each family's best, and a blend of those and the portfolio."""
    singles = finalists(search)
    starts = [trial for trial in search.trials if trial.is_start and trial.state == "complete"]
    pool = list(dict.fromkeys([*starts, *singles]))
    return [
        *(_finalist(search, [t], t.candidate.name, dict(t.candidate.params)) for t in singles),
        _finalist(search, pool, BLEND, {"family": "blend"}),
    ]


def simplest_of_the_best(candidates: Sequence[Finalist]) -> Finalist:
    best = max(finalist.value for finalist in candidates)
    return next(each for each in candidates if each.value >= best - NEAR * max(1, abs(best)))


def assemble(
    finalist: Finalist, search: Search, base_rate: float | None
) -> tuple[Ensemble, Floats]:
    """The finalist as a predictor, and its out-of-fold scores of the training rows."""
    y, scores = search.runner.dataset.y, _out_of_fold(finalist.trials)
    useful = useful_members(scores, y)
    scores = [scores[member] for member in useful]
    blend = Blend.fit(scores, y)
    if base_rate:
        blend = blend.shifted(float(y.mean()), base_rate)
    members = [_member(finalist.trials[member], search) for member in useful]
    return Ensemble(members, blend), blend.apply(scores)


def _finalist(
    search: Search, trials: Sequence[Trial], name: str, params: dict[str, object]
) -> Finalist:
    y, scores = search.runner.dataset.y, _out_of_fold(trials)
    results, values = [], []
    for fold in search.folds:
        seconds = sum(trial.predictions.results[fold.number].seconds for trial in trials)
        results.append(FoldResult(cross_fitted(scores, y, fold.tested), seconds))
        values.append(search.objective(fold.tested, results[-1].scores))
    predictions = Predictions(name, params, search.folds, results)
    return Finalist(trials, predictions, float(np.mean(values)))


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
