"""A file's scored rows, in parts that fit in memory and that hold all of a customer's rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.io.spool import Spool
from churnflow.lists.columns import KEY
from churnflow.schema.ids import loosely

PARTITION_ROWS = 100_000

IN_MEMORY = 10_000_000
"""The bytes of rows that are not put on disk."""


class Partitions:
    """Takes all the chunks at once, and can then be iterated any number of times.

    Unless memory is to be `bounded` there is one partition, as the whole list must fit anyway.
    """

    def __init__(self, chunks: Iterable[pd.DataFrame], *, bounded: bool) -> None:
        self.rows, self._spool = 0, Spool(IN_MEMORY if bounded else np.inf)
        for chunk in chunks:
            self.rows += len(chunk)
            self._spool.append(chunk)
        # The number of partitions is known only now, so the chunks are split in a second pass.
        count = 1 + self.rows // PARTITION_ROWS if bounded else 1
        self._positions = self._split(count) if count > 1 else [list(range(len(self._spool)))]

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (pd.concat([self._spool[at] for at in positions]) for positions in self._positions)

    def _split(self, count: int) -> list[list[int]]:
        """Spool each chunk again in pieces. Return the positions of each partition's pieces."""
        positions = defaultdict(list)
        for position in range(len(self._spool)):
            chunk = self._spool[position]
            for partition, piece in chunk.groupby(_hashes(chunk) % count):
                positions[partition].append(len(self._spool))
                self._spool.append(piece)
        return list(positions.values())


def _hashes(chunk: pd.DataFrame) -> Ints:
    """Ids that --exclude may take for one another hash alike. Rows without an id are spread."""
    places = np.asarray(chunk.index, np.uint64)
    if KEY not in chunk:
        return places
    keys = np.asarray(loosely(pd.Index(chunk[KEY])), object)
    return np.where(chunk[KEY] == "", places, pd.util.hash_array(keys, categorize=False))
