"""What is kept of a model's training rows, to tell which rows of a later file may test it.

Whoever has the hashes can try every id against them, whatever the salt. So they are no part of a
model's folder, and stay with the run that made it. `data.seen_rows` makes and matches them.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from churnflow.arrays import Hashes, State

NO_HASHES = np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    rows: Hashes
    """A hash of each row's id. Without one, of its values and, if those are common, its place.

    Values that tell rows apart are kept beside the ids, which another file may write differently.
    """
    groups: Hashes
    last_period: float | None = None
    labels_end: float | None = None
    """Every training outcome happened before this. None without periods."""
    include_periods: bool = False
    """True in formats 1 and 2, which hashed each row's period in and stored neither time."""
    known: bool = True
    """False for a model apart from its store: it has the times, but no hashes."""
    lost_rare_levels: bool = False
    """True where values were hashed with rare levels that the model has since forgotten."""

    def save_hashes(self, path: Path) -> None:
        np.savez(path, rows=self.rows, groups=self.groups)

    def with_hashes(self, path: Path) -> Self:
        """The same fingerprints, made whole by what `save_hashes` wrote."""
        with path.open("rb") as file, np.load(file) as hashes:
            return replace(self, rows=hashes["rows"], groups=hashes["groups"], known=True)

    def to_state(self) -> State:
        """All but the hashes."""
        return {
            "last_period": self.last_period,
            "labels_end": self.labels_end,
            "include_periods": self.include_periods,
            "lost_rare_levels": self.lost_rare_levels,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Only the state of an older format has the hashes in it."""
        absent: State = {"rows": NO_HASHES, "groups": NO_HASHES, "known": "rows" in state}
        return cls(**absent | state)
