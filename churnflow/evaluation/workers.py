"""Where tasks run: on local threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import call
from typing import Any

from joblib import cpu_count, parallel_config

from churnflow.errors import InputError, StorageError
from churnflow.evaluation.fit import Rows, native_threads
from churnflow.options.score import ScoreOptions
from churnflow.threads import Item, Result

CONNECT_SECONDS = 10

FED_BY_ONE_READER = 4
"""More workers would mostly wait for the file, and each holds a chunk of it."""


@contextmanager
def local_workers(jobs: int) -> Iterator[None]:
    """Threads share the table and need no start-up, and every hot loop releases the GIL."""
    with native_threads().limit(limits=1), parallel_config("threading", n_jobs=jobs):
        yield


@contextmanager
def cluster_workers(address: str, rows: Rows) -> Iterator[None]:
    """`rows` is sent to each worker once; tasks that name it carry only a reference.

    Dask may drop the copy of an idle worker, which then fetches it from another worker.
    """
    with (
        _client(address) as client,
        native_threads().limit(limits=1),
        parallel_config("dask", n_jobs=-1, client=client, scatter=[rows]),
    ):
        yield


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
        with _client(options.cluster) as client:
            sent = client.scatter(work, broadcast=True, hash=False)

            def remotely(item: Item) -> Result:
                result: Result = client.submit(
                    call, sent, client.scatter(item, hash=False)
                ).result()
                return result

            yield remotely, options.jobs or jobs + sum(client.nthreads().values())


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--cluster needs Dask: install churnflow's 'cluster' extra.") from error
    from concurrent.futures import CancelledError

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            yield client
        except (CancelledError, KilledWorker, TimeoutError) as error:
            raise StorageError(
                f"The cluster at {address} has no worker left that can do the work ({error})."
                " Run the same command to resume."
            ) from error
