"""The one place where out-of-fold predictions are made."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

from joblib import Parallel, cpu_count, delayed

from churnflow.data.dataset import Dataset
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.candidates import Candidate, Failure, Outcome, Predictions
from churnflow.evaluation.folds import Fold
from churnflow.evaluation.progress import SILENT, Progress
from churnflow.evaluation.task import Rows, Task, run_task
from churnflow.evaluation.workers import cluster_workers, local_workers

Result = tuple[Candidate, Fold, Outcome | Failure]
Results = dict[tuple[Candidate, Fold], Outcome | Failure]


@dataclass(frozen=True)
class Resources:
    """What a study may use. None of it changes a number."""

    jobs: int | None = None
    cluster: str | None = None
    cache: PredictionCache | None = None
    progress: Progress = SILENT

    @contextmanager
    def runner(self, dataset: Dataset, seed: int) -> Iterator["Runner"]:
        runner = Runner(dataset, seed, self)
        cluster = self.cluster
        with cluster_workers(cluster, runner.rows) if cluster else local_workers(self.threads):
            yield runner
        if self.cache:
            self.cache.trim()

    @property
    def threads(self) -> int:
        """Threads that may run on one machine. On a cluster, each task gets one."""
        return 1 if self.cluster else self.jobs or int(cpu_count())


class Runner:
    """Fits candidates on folds of one dataset, in parallel, skipping what the cache holds."""

    def __init__(self, dataset: Dataset, seed: int, resources: Resources) -> None:
        self.dataset, self.seed, self.threads = dataset, seed, resources.threads
        self.cache, self.progress = resources.cache, resources.progress
        self.rows = Rows(dataset.X, dataset.y, dataset.groups)

    def predict(
        self, candidates: Sequence[Candidate], folds: Iterable[Fold], *, findings: bool = True
    ) -> list[Predictions]:
        """Without `findings`, which may be whole models, those are left in the cache."""
        folds = list(folds)
        results: Results = {}
        for candidate, fold, result in self._results(candidates, folds):
            if isinstance(result, Outcome) and not findings:
                result = replace(result, findings={})
            results[candidate, fold] = result
        return [_gathered(candidate, folds, results) for candidate in candidates]

    def _results(self, candidates: Sequence[Candidate], folds: list[Fold]) -> Iterator[Result]:
        families = defaultdict(list)
        for fold, candidate in product(folds, candidates):
            if self.cache and (outcome := self.cache.get(self._key(candidate, fold))):
                self.progress.advance(1, reused=True)
                yield candidate, fold, outcome
            else:
                families[fold, candidate.family or candidate.name].append(candidate)
        if families:
            yield from self._computed(
                [Task(members, fold, self.seed) for (fold, _), members in families.items()]
            )

    def _computed(self, tasks: list[Task]) -> Iterator[Result]:
        spare_threads = max(1, self.threads // len(tasks))
        parallel = Parallel(return_as="generator_unordered", batch_size=1)
        finished = parallel(
            delayed(_numbered)(number, self.rows, task, spare_threads)
            for number, task in enumerate(tasks)
        )
        try:
            for number, results in finished:
                yield from self._kept(tasks[number], results)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib's, of tasks left undone
                finished.close()

    def _kept(self, task: Task, results: list[Outcome | Failure]) -> Iterator[Result]:
        for candidate, result in zip(task.candidates, results, strict=True):
            if self.cache and isinstance(result, Outcome):
                self.cache.put(self._key(candidate, task.fold), result)
            self.progress.advance(1)
            yield candidate, task.fold, result

    def _key(self, candidate: Candidate, fold: Fold) -> str:
        split = (fold.digest, fold.repeat, fold.number)
        return repr((self.dataset.digest, split, self.seed, candidate.recipe))


def _numbered(
    number: int, rows: Rows, task: Task, threads: int
) -> tuple[int, list[Outcome | Failure]]:
    return number, run_task(rows, task, threads)


def _gathered(candidate: Candidate, folds: list[Fold], results: Results) -> Predictions:
    outcomes = []
    for fold in folds:
        result = results[candidate, fold]
        if isinstance(result, Failure):
            return Predictions(candidate.name, candidate.params, folds, [], result.reason)
        outcomes.append(result)
    return Predictions(candidate.name, candidate.params, folds, outcomes)
