"""A file's scored rows, in groups that fit in memory and that hold all of a customer's rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.io.spool import FrameSpool
from churnflow.lists.columns import KEY
from churnflow.schema.columns import loosely

PARTITION_ROWS = 100_000

IN_MEMORY = 10_000_000


class Partitions:
    """Unless they are `bounded`, or if the rows are few, there is one."""

    def __init__(self, chunks: Iterable[pd.DataFrame], *, bounded: bool) -> None:
        self.rows, self._spool = 0, FrameSpool(IN_MEMORY if bounded else np.inf)
        for chunk in chunks:
            self.rows += len(chunk)
            self._spool.append(chunk)
        count, written = 1 + bounded * self.rows // PARTITION_ROWS, range(len(self._spool))
        self._groups = [list(written)] if count == 1 else [[] for _ in range(count)]
        for position in written if count > 1 else ():
            chunk = self._spool[position]
            for group, rows in chunk.groupby(_hashes(chunk) % count):
                self._groups[group].append(len(self._spool))
                self._spool.append(rows)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (pd.concat(map(self._spool.__getitem__, each)) for each in self._groups if each)


def _hashes(chunk: pd.DataFrame) -> Ints:
    """Ids that --exclude may take for one another stay together. Rows without one are spread."""
    places = np.asarray(chunk.index, np.uint64)
    if KEY not in chunk:
        return places
    keys = np.asarray(loosely(pd.Index(chunk[KEY])), object)
    return np.where(chunk[KEY] == "", places, pd.util.hash_array(keys, categorize=False))
