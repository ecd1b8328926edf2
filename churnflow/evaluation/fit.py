"""What a worker does: fit one family of candidates on one fold, and return arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from churnflow.arrays import Ints, Mask
from churnflow.errors import interruptible
from churnflow.evaluation.candidates import Candidate, Failure, FoldResult, describe
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.scoring import Scoring
from churnflow.learners.convergence import collected_warnings
from churnflow.notices import Notice
from churnflow.sampling import UnderSampler
from churnflow.schema.holdings import without_owned
from churnflow.target import Target


@dataclass(frozen=True, eq=False)
class Rows:
    """All that a worker knows of the data."""

    X: pd.DataFrame
    target: Target
    groups: Ints | None = None
    owned: Mask | None = None

    def take(self, rows: Ints) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        owned = None if self.owned is None else self.owned[rows]
        return Rows(self.X.take(rows), self.target.take(rows), groups, owned)


@dataclass(frozen=True, eq=False)
class FoldFit:
    candidates: Sequence[Candidate]
    fold: Fold
    seed: int
    scoring: Scoring


@cache
def native_threads() -> ThreadpoolController:
    """Finding the loaded BLAS and OpenMP libraries is slow, so it is done once."""
    return ThreadpoolController()


def fit_fold(rows: Rows, fit: FoldFit, threads: int) -> list[FoldResult | Failure]:
    # Set and never restored: a task that ended would lift the limit under those still running.
    native_threads().limit(limits=1)
    fitter = _FoldFitter(rows, fit, threads)
    return [fitter.attempt(candidate) for candidate in fit.candidates]


class _FoldFitter:
    """One fold's rows, and the latest preparation and fit, which the next candidate may share."""

    def __init__(self, rows: Rows, fit: FoldFit, threads: int) -> None:
        self.rows, self.tested, self.threads = rows, fit.fold.tested, threads
        self.scoring = fit.scoring
        # Seeded by the fold alone, so that no number depends on the worker or the other candidates.
        entropy = [fit.seed, fit.fold.repeat, fit.fold.number]
        self.seed = int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)
        self.prepared: dict[str, tuple[Rows, Any]] = {}
        self.fitted: dict[str, tuple[Any, list[Notice]]] = {}

    def attempt(self, candidate: Candidate) -> FoldResult | Failure:
        try:
            with interruptible():
                return self._evaluate(candidate)
        except Exception as error:  # noqa: BLE001 - any estimator may fail, and the study goes on
            return Failure(f"{type(error).__name__}: {error}")

    def _evaluate(self, candidate: Candidate) -> FoldResult:
        started = perf_counter()
        train, test = self._prepare(candidate)
        fitted, warnings = self._fit(candidate, train)
        if candidate.postprocess:
            fitted = candidate.postprocess(fitted, train.X, train.target.values)
        owned = None if self.rows.owned is None else self.rows.owned[self.tested]
        scores = self.scoring.predict(fitted, test)
        if not np.isfinite(scores).all():
            raise ValueError("some of its predictions are not finite")
        extras = (
            candidate.extract(fitted, train.X, train.target.values) if candidate.extract else {}
        )
        return FoldResult(without_owned(scores, owned), perf_counter() - started, extras, warnings)

    def _prepare(self, candidate: Candidate) -> tuple[Rows, Any]:
        """The rows to fit, and the features of those to test."""
        key = describe([candidate.sampling_rate, candidate.prepare])
        if key not in self.prepared:
            rows = np.flatnonzero(~self.tested)
            if candidate.sampling_rate:
                # Before the features are copied, as it may keep a small part of a large table.
                sampler = UnderSampler(candidate.sampling_rate, self.seed)
                rows = rows[sampler.choose(None, self.rows.target.values[rows])]
            train, test = self.rows.take(rows), self.rows.X[self.tested]
            for step in candidate.prepare:
                fitted = clone(step).fit(train.X, train.target.values)
                train, test = replace(train, X=fitted.transform(train.X)), fitted.transform(test)
            self.prepared = {key: (train, test)}
        return self.prepared[key]

    def _fit(self, candidate: Candidate, train: Rows) -> tuple[Any, list[Notice]]:
        """The fitted estimator, and what it warned of."""
        key = describe([candidate.sampling_rate, candidate.prepare, candidate.estimator])
        if key not in self.fitted:
            self.fitted.clear()
            estimator = self._configured(candidate.estimator)
            with collected_warnings() as warnings:
                fitted = self.scoring.fit(estimator, train.X, train.target, train.groups)
            self.fitted[key] = fitted, warnings
        return self.fitted[key]

    def _configured(self, estimator: Any) -> Any:
        """A copy that is seeded, and that starts no more threads than this worker may use."""
        estimator = clone(estimator)
        for part in [estimator, *estimator.get_params().values()]:
            if not hasattr(part, "get_params") or isinstance(part, type):
                continue
            own, library = part.get_params(deep=False), type(part).__module__.partition(".")[0]
            if own.get("random_state", 0) is None:
                part.set_params(random_state=self.seed)
            # To scikit-learn None means one thread; to LightGBM and XGBoost it means all.
            if "n_jobs" in own and not (own["n_jobs"] is None and library == "sklearn"):
                part.set_params(n_jobs=self.threads if library == "churnflow" else 1)
        return estimator
