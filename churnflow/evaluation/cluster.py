"""The Dask cluster of `--cluster`: connecting to it, and having it call a function."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from pkgutil import resolve_name
from typing import Any

from churnflow.errors import InputError, StorageError
from churnflow.redaction import without_secrets
from churnflow.threads import Item, Map, Result, in_threads
from churnflow.version import __version__

CONNECT_SECONDS = 10

MOST_UNDER_WAY = 8
"""One thread here prepares the items, and each is held in memory until its result is back."""

VERSION = "churnflow:__version__"

OTHER_VERSION = (
    f"--cluster: a worker has churnflow {{}}, and this is {__version__}, so their numbers may"
    " differ. Install this version on every worker, and restart them."
)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client, if every worker has this version of churnflow."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--cluster needs Dask: install churnflow's 'cluster' extra.") from error

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        text = f"--cluster: no Dask scheduler answers at {address}: {error}"
        raise InputError(without_secrets(text, address)) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            _require_this_version(client)
            yield client
        except (CancelledError, KilledWorker, TimeoutError) as error:
            text = (
                f"The cluster at {address} has no worker left that can do the work ({error})."
                " Run the same command to resume."
            )
            raise StorageError(without_secrets(text, address)) from None


def remotely(work: Callable[[Item], Result], client: Any) -> Callable[[Item], Result]:
    """Return a stand-in for `work` that has the cluster do it. Each worker is sent `work` once."""
    sent = client.scatter(work, broadcast=True, hash=False)

    def stand_in(item: Item) -> Result:
        result: Result = _submit(client, sent, client.scatter(item, hash=False)).result()
        return result

    return stand_in


def in_any_order(client: Any, calls: Iterable[Sequence[Any]]) -> Generator[Any]:
    """Yield the result of each call, which is a function and its arguments, once it is ready.

    joblib's backend for Dask would wait for ever for a call that has killed its workers.
    """
    from distributed import as_completed

    submitted = (_submit(client, *each) for each in calls)
    # Each thread has its next call waiting, and the scheduler holds no more than that.
    under_way = as_completed(islice(submitted, 2 * max(sum(client.nthreads().values()), 1)))
    for future in under_way:
        under_way.update(islice(submitted, 1))
        yield future.result()


@contextmanager
def map_on(address: str | None) -> Iterator[Map]:
    """Yield a `map` that works on the cluster, if there is one."""
    if not address:
        yield map
        return
    with connected(address) as client:

        def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
            # One more than the workers' threads is on its way while they are all busy.
            under_way = min(sum(client.nthreads().values()) + 1, MOST_UNDER_WAY)
            return in_threads(remotely(work, client), items, under_way)

        yield spread


def _submit(client: Any, work: Any, *arguments: Any) -> Any:
    """Each call checks its worker again, since one may join at any time."""

    # A local function is sent whole, and so runs where churnflow is too old to have it.
    def checked(work: Callable[..., Any], *arguments: Any) -> Any:
        if (found := resolve_name(VERSION)) != __version__:
            raise InputError(OTHER_VERSION.format(found))
        return work(*arguments)

    return client.submit(checked, work, *arguments, pure=False)


def _require_this_version(client: Any) -> None:
    for found in client.run(resolve_name, VERSION, on_error="return").values():
        if isinstance(found, Exception):
            raise InputError(f"--cluster: a worker cannot import churnflow ({found}). Install it.")
        if found != __version__:
            raise InputError(OTHER_VERSION.format(found))
