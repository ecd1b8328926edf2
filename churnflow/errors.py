"""The errors that churnflow raises on purpose. The command line shows them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ChurnflowError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(ChurnflowError, ValueError):
    """A file, a column or an option cannot be used as given."""


class StorageError(ChurnflowError):
    """The disk, the tracking store or the cluster failed. Finished work is still in the cache."""


class UnconfirmedWriteError(StorageError):
    """Writing failed, but the new table may be there: a server can store it and fail to say so."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Keeps Ctrl-C an interruption, though a library that it stops halfway fails to clean up."""
    try:
        yield
    except Exception as error:
        if _follows_interruption(error):
            raise KeyboardInterrupt from error
        raise


def _follows_interruption(error: BaseException) -> bool:
    earlier = error.__context__
    if earlier is None:
        return False
    return isinstance(earlier, KeyboardInterrupt) or _follows_interruption(earlier)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, naming the nearest of `known` if one is near.

    >>> did_you_mean("churn", ["Tenure", "Churn"])
    " Did you mean 'Churn'?"
    >>> did_you_mean("zip", ["Tenure", "Churn"])
    ''
    """
    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
