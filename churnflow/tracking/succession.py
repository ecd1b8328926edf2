"""The changes of a registered model's champion, and the way back through them."""

from collections.abc import Iterable
from typing import TypedDict


class Event(TypedDict):
    """A change of champion, as a tag of the registered model stores it."""

    action: str
    """'promoted', 'forced' or 'rollback'."""
    version: int
    previous: int | None
    at: str


def succession(history: Iterable[Event]) -> list[int]:
    """Return the champions whose promotion has not been undone, oldest first.

    An event may be missing, where an alias was moved by hand or a command was stopped. The next
    event then tells who the champion was.

    >>> def events(*changes):
    ...     return [dict(action=a, previous=p, version=v) for a, p, v in changes]
    >>> succession(events(("promoted", None, 1), ("forced", 2, 3), ("forced", 3, 4)))
    [1, 2, 3, 4]
    >>> succession(events(("promoted", None, 1), ("forced", 2, 3), ("rollback", 3, 1)))
    [1]
    """
    line: list[int] = []
    for event in history:
        version, previous = event["version"], event["previous"]
        if event["action"] == "rollback":
            if line[-1:] == [previous]:
                line.pop()
            # Deleted versions were skipped on the way back, so they leave the line too.
            while line and line.pop() != version:
                pass
        elif previous is not None and line[-1:] != [previous]:
            was_rolled_back = line[-2:-1] == [previous]
            line = line[:-1] if was_rolled_back else [*line, previous]
        line.append(version)
    return line
