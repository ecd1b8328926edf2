"""Names for a recipe's features that any database takes as columns."""

from collections.abc import Iterable
from hashlib import blake2b

from churnflow.io.headers import fold

LONGEST_NAME = 63
"""In bytes, as in PostgreSQL."""


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(map(fold, taken))

    def new(self, name: str, table: str = "") -> str:
        """A name that is taken gets its table's, and failing that a number.

        >>> names = Names(["churn"])
        >>> names.new("Churn", "people"), names.new("Churn", "people")
        ('people_Churn', 'people_Churn_2')
        """
        stem = name if name.startswith(table) else f"{table}_{name}"
        number = 1
        while fold(name := _shortened(name)) in self._taken:
            name, number = f"{stem}_{number}" if number > 1 else stem, number + 1
        self._taken.add(fold(name))
        return name


def _shortened(name: str) -> str:
    """Both ends of a name tell what it is."""
    if len(whole := name.encode()) <= LONGEST_NAME:
        return name
    mark = blake2b(whole, digest_size=2).hexdigest().encode()
    return b"_".join([whole[:24], mark, whole[-33:]]).decode(errors="ignore")
