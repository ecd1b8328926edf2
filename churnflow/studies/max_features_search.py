"""Choosing m, the number of random features, by out-of-bag wPCC on the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import IntDistribution

from churnflow.arrays import Ints, State
from churnflow.evaluation.candidates import Candidate, Predictions
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.optimizer import Optimizer
from churnflow.evaluation.runner import Runner
from churnflow.evaluation.trials import TrialRecord
from churnflow.metrics.multiclass import mean_auc, pcc, wpcc
from churnflow.studies.candidates import hyperparameters_of


def out_of_bag(fitted: Any, X: Any, y: Ints) -> State:
    """Return an ensemble's out-of-bag figures. A row that was in every bag has no vote."""
    voted = ~np.isnan(fitted.oob_decision_function_).any(axis=1)
    y, shares = y[voted], fitted.oob_decision_function_[voted]
    predicted = shares.argmax(axis=1)
    return {"wpcc": wpcc(y, predicted), "pcc": pcc(y, predicted), "auc": mean_auc(y, shares)}


def best_tenth(fitted: Any, X: Any, y: Ints) -> Any:
    """Return the ensemble of the tenth of its members that do best out of bag."""
    return fitted.keeping(0.1, X, y)


def importance(fitted: Any, X: Any, y: Ints) -> State:
    """Return Breiman's raw score for each feature, and that over its standard error."""
    drops = fitted.permutation_drops(X, y)
    raw, error = drops.mean(axis=0), drops.std(axis=0, ddof=min(1, len(drops) - 1))
    return {"raw": raw, "z": np.divide(raw * len(drops) ** 0.5, error, 0 * raw, where=error > 0)}


@dataclass(frozen=True, eq=False)
class Ensembles:
    """A family of ensembles. Its variants come from one fit, and the first guides the search."""

    name: str
    build: Callable[[int], Any]
    variants: dict[str, Callable[[Any, Any, Ints], Any] | None]
    """What each variant does to the fitted ensemble, by its name."""
    parameter: str = "m"
    """The papers' name for its number of random features."""
    balancing: float = 0.0
    """The power to which it raises the balanced class weights."""

    def described(self, m: int) -> dict[str, Any]:
        return {"family": self.name, "balancing": self.balancing, self.parameter: m}

    def candidates(self, m: int) -> list[Candidate]:
        estimator = self.build(m)
        # These two are logged under the papers' names.
        others = hyperparameters_of(estimator).items()
        params = {k: v for k, v in others if k not in ("max_features", "class_weight")}
        params |= self.described(m)
        whole = Candidate(self.name, estimator, params, self.name, extract=out_of_bag)
        return [replace(whole, name=name, postprocess=step) for name, step in self.variants.items()]


@dataclass(eq=False)
class MaxFeaturesSearch:
    """The points of one family's grid that were fitted on one fold."""

    family: Ensembles
    runner: Runner
    fold: Fold
    tried: dict[int, dict[str, Predictions]] = field(default_factory=dict)

    def explore(self, grid: list[int], trials: int) -> None:
        """Start at the paper's default and let Optuna pick `trials` more points, or try all."""
        if len(grid) <= trials + 1:
            for m in grid:
                self._try(m)
            return
        steps = {"step": IntDistribution(1, len(grid), log=True)}
        optimizer = Optimizer(steps, self.runner.seed, random_trials=3)
        point: dict[str, int] | None
        point = {"step": grid.index(round(self.runner.dataset.X.shape[1] ** 0.5)) + 1}
        while point and len(self.tried) <= trials:
            optimizer.tell(point, self._try(grid[point["step"] - 1]))
            point = optimizer.suggest()
        untried = trials + 1 - len(self.tried)  # Optuna may run out of new points
        self.runner.progress.advance(untried * len(self.family.variants), reused=True)

    def estimates(self, variant: str) -> dict[int, State]:
        """Return the out-of-bag figures by m."""
        fits = {m: self.tried[m][variant] for m in sorted(self.tried)}
        return {m: fit.results[0].extras for m, fit in fits.items() if not fit.failure}

    def best_m(self, variant: str) -> int:
        """Return the m with the best out-of-bag wPCC. AUC breaks a tie."""
        estimates = self.estimates(variant)
        merits = {m: (figures["wpcc"], figures["auc"]) for m, figures in estimates.items()}
        return max(merits, key=merits.__getitem__, default=min(self.tried))

    def best(self, variant: str) -> Predictions:
        return self.tried[self.best_m(variant)][variant]

    def importances(self, variant: str) -> Predictions:
        candidates = {each.name: each for each in self.family.candidates(self.best_m(variant))}
        candidate = replace(candidates[variant], extract=importance)
        return self.runner.predict([candidate], [self.fold])[0]

    def _try(self, m: int) -> float:
        """Fit m, log it as a trial, and return its out-of-bag wPCC."""
        predicted = self.runner.predict(self.family.candidates(m), [self.fold])
        self.tried[m] = {each.name: each for each in predicted}
        guide, fold = predicted[0], self.fold
        # The test rows choose nothing, so their figures are not logged.
        estimates = {} if guide.failure else guide.results[0].extras
        value = float(estimates.get("wpcc", np.nan))
        figures = {f"out_of_bag/{metric}": each for metric, each in estimates.items()}
        figures |= {"search_wpcc": value, "fit_seconds": sum(fit.seconds for fit in guide.results)}
        self.runner.log_trial(
            TrialRecord(
                f"{self.family.name}, {self.family.parameter} = {m}",
                "failed" if guide.failure else "complete",
                self.family.described(m) | {"repeat": fold.repeat, "fold": fold.number},
                pd.DataFrame(),
                figures,
                guide.failure,
            )
        )
        return value
