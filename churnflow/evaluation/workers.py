"""Where tasks run: on local threads, or on a Dask cluster. Both are joblib backends."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from churnflow.errors import InputError, StorageError
from churnflow.evaluation.fit import Rows, native_threads

CONNECT_SECONDS = 10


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
            with (
                native_threads().limit(limits=1),
                parallel_config("dask", n_jobs=-1, client=client, scatter=[rows]),
            ):
                yield
        except (CancelledError, KilledWorker, TimeoutError) as error:
            raise StorageError(
                f"The cluster at {address} has no worker left that can run the folds ({error})."
                " Run the same command to resume."
            ) from error
