"""The one place where out-of-fold predictions are made."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from joblib import cpu_count

from churnflow.data.dataset import Dataset
from churnflow.errors import StorageError
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.candidates import Candidate, Failure, FoldResult, Predictions
from churnflow.evaluation.fit import FoldFit, Rows
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.scoring import Scoring
from churnflow.evaluation.trials import TrialRecord, unwatched
from churnflow.evaluation.workers import FitAll, cluster_workers, fit_here, local_workers
from churnflow.progress import SILENT, Progress

Result = tuple[Candidate, Fold, FoldResult | Failure]
Results = dict[tuple[Candidate, Fold], FoldResult | Failure]


@dataclass(frozen=True)
class Resources:
    """What a study may use. None of it changes a number."""

    jobs: int | None = None
    cluster: str | None = None
    cache: PredictionCache | None = None
    progress: Progress = SILENT
    log_trial: Callable[[TrialRecord], None] = unwatched

    @contextmanager
    def runner(self, scoring: Scoring, dataset: Dataset, seed: int) -> Iterator["Runner"]:
        runner = Runner(scoring, dataset, seed, self)
        if self.cluster:
            with cluster_workers(self.cluster, runner.rows) as runner.fit_all:
                yield runner
        else:
            with local_workers(self.threads):
                yield runner
        if self.cache:
            self.cache.trim()

    @property
    def threads(self) -> int:
        """Threads that may run on one machine. On a cluster, each fit gets one."""
        return 1 if self.cluster else self.jobs or int(cpu_count())


class Runner:
    """Fits candidates on folds of one dataset, in parallel, skipping what the cache holds."""

    def __init__(self, scoring: Scoring, dataset: Dataset, seed: int, resources: Resources) -> None:
        self.scoring, self.dataset, self.seed = scoring, dataset, seed
        self.threads = resources.threads
        self.cache, self.progress = resources.cache, resources.progress
        self.log_trial = resources.log_trial
        self.rows = Rows(
            dataset.X, dataset.target, dataset.groups, dataset.schema.holdings(dataset.X)
        )
        self.fit_all: FitAll = partial(fit_here, self.rows)

    def predict(
        self, candidates: Sequence[Candidate], folds: Iterable[Fold], *, extras: bool = True
    ) -> list[Predictions]:
        """Without `extras`, which may be whole models, those are left in the cache."""
        return list(self.stream(candidates, folds, extras=extras))

    def fitted(
        self, candidates: Sequence[Candidate], folds: Iterable[Fold], *, extras: bool = True
    ) -> list[Predictions]:
        """Like `predict`, for candidates that have been fitted before and must not fail."""
        predictions = self.predict(candidates, folds, extras=extras)
        for each in predictions:
            if each.failure:
                raise StorageError(f"Fitting {each.name} again failed: {each.failure}")
        return predictions

    def stream(
        self, candidates: Sequence[Candidate], folds: Iterable[Fold], *, extras: bool = True
    ) -> Iterator[Predictions]:
        """Like `predict`, but each candidate comes as soon as it and those before it are done."""
        folds, waiting = list(folds), list(candidates)
        results: Results = {}
        for candidate, fold, result in self._results(candidates, folds):
            if isinstance(result, FoldResult) and not extras:
                result = replace(result, extras={})
            results[candidate, fold] = result
            while waiting and all((waiting[0], each) in results for each in folds):
                yield _gathered(waiting.pop(0), folds, results)

    def _results(self, candidates: Sequence[Candidate], folds: list[Fold]) -> Iterator[Result]:
        families = defaultdict(list)
        for candidate, fold in product(candidates, folds):
            if self.cache and (result := self.cache.get(self._key(candidate, fold))):
                self.progress.advance(1, reused=True)
                yield candidate, fold, result
            else:
                families[fold, candidate.family or candidate.name].append(candidate)
        if families:
            yield from self._computed(
                [
                    FoldFit(each, fold, self.seed, self.scoring)
                    for (fold, _), each in families.items()
                ]
            )

    def _computed(self, fits: list[FoldFit]) -> Iterator[Result]:
        # With fewer fits than workers, our ensembles use the others.
        spare_threads = max(1, self.threads // len(fits))
        finished = self.fit_all(fits, spare_threads)
        try:
            for number, results in finished:
                yield from self._kept(fits[number], results)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib's, of tasks left undone
                finished.close()

    def _kept(self, fit: FoldFit, results: list[FoldResult | Failure]) -> Iterator[Result]:
        for candidate, result in zip(fit.candidates, results, strict=True):
            if self.cache and isinstance(result, FoldResult):
                self.cache.put(self._key(candidate, fit.fold), result)
            self.progress.advance(1)
            yield candidate, fit.fold, result

    def _key(self, candidate: Candidate, fold: Fold) -> str:
        split = (fold.digest, fold.repeat, fold.number)
        return repr((self.scoring.key, self.dataset.digest, split, self.seed, candidate.signature))


def _gathered(candidate: Candidate, folds: list[Fold], results: Results) -> Predictions:
    finished = []
    for fold in folds:
        result = results[candidate, fold]
        if isinstance(result, Failure):
            return Predictions(candidate.name, candidate.params, folds, [], result.reason)
        finished.append(result)
    return Predictions(candidate.name, candidate.params, folds, finished)
