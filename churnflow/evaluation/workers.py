"""Where tasks run: on local threads, or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias, cast

from joblib import Parallel, cpu_count, delayed, parallel_config

from churnflow.evaluation.candidates import Failure, FoldResult
from churnflow.evaluation.cluster import connected, in_any_order, remotely
from churnflow.evaluation.fit import FoldFit, Rows, fit_fold, native_threads
from churnflow.options.score import ScoreOptions
from churnflow.threads import Item, Result

Outcomes: TypeAlias = list[FoldResult | Failure]
Finished: TypeAlias = Generator[tuple[int, Outcomes]]
"""Each fit's position and its candidates' outcomes, in the order in which they finish."""
FitAll: TypeAlias = Callable[[Sequence[FoldFit], int], Finished]
"""It takes the fits, and the threads that each may use."""

FED_BY_ONE_READER = 4
"""More workers would mostly wait for the file, and each holds a chunk of it."""


@contextmanager
def local_workers(jobs: int) -> Iterator[None]:
    """Threads share the table and need no start-up, and every hot loop releases the GIL."""
    with native_threads().limit(limits=1), parallel_config("threading", n_jobs=jobs):
        yield


def fit_here(rows: Rows, fits: Sequence[FoldFit], threads: int) -> Finished:
    """Fit on the threads of `local_workers`."""
    parallel = Parallel(return_as="generator_unordered", batch_size=1)
    calls = (delayed(_numbered)(number, rows, fit, threads) for number, fit in enumerate(fits))
    return cast(Finished, parallel(calls))


@contextmanager
def cluster_workers(address: str, rows: Rows) -> Iterator[FitAll]:
    """`rows` is sent to each worker once; tasks that name it carry only a reference.

    Dask may drop the copy of an idle worker, which then fetches it from another worker.
    """
    with connected(address) as client, native_threads().limit(limits=1):
        sent = client.scatter(rows, broadcast=True, hash=False)
        yield lambda fits, threads: in_any_order(
            client, ((_numbered, n, sent, fit, threads) for n, fit in enumerate(fits))
        )


def _numbered(number: int, rows: Rows, fit: FoldFit, threads: int) -> tuple[int, Outcomes]:
    return number, fit_fold(rows, fit, threads)


def scoring_threads(options: ScoreOptions) -> int:
    """Return how many of this machine's threads `score` may keep busy."""
    return options.jobs or min(int(cpu_count()), FED_BY_ONE_READER)


@contextmanager
def workers_for(
    work: Callable[[Item], Result], options: ScoreOptions
) -> Iterator[tuple[Callable[[Item], Result], int]]:
    """`work`, or a stand-in that has the cluster do it, and how many threads should call that."""
    jobs = scoring_threads(options)
    with native_threads().limit(limits=1):
        if not options.cluster:
            yield work, jobs
            return
        with connected(options.cluster) as client:
            yield remotely(work, client), options.jobs or jobs + sum(client.nthreads().values())
