"""The customers in order of id, and each table's rows for a batch of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import ceil

import numpy as np
import pyarrow as pa

from churnflow.io.spool import Spool
from churnflow.snapshots.tables.store import Store

BATCH_ROWS = 2_000_000
"""The rows of all tables in one batch. This bounds the memory that features take."""
SNAPSHOT_ROW = 20
"""A row of the snapshot takes the memory of about so many events."""
GROUPS_A_BATCH = 4
USUAL_CUTOFFS = 12


class Customers:
    """The customers of a `relation`. In all that follows, a `customer` is a position in `ids`.

    Rows are dealt to groups of customers, and sorted a batch of groups at a time. That takes time
    in proportion to the rows, which one sort beyond memory does not.
    """

    def __init__(self, store: Store, relation: str, rows: int) -> None:
        """`rows` is the number of rows in all tables."""
        self.store = store
        self.relation = store.table(
            "SELECT id, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS customer "
            f"FROM (SELECT DISTINCT id FROM {relation} WHERE id IS NOT NULL)",
        )
        self.ids = store.frame(f"SELECT id FROM {self.relation} ORDER BY customer")["id"]
        usual = rows / max(len(self.ids), 1) + SNAPSHOT_ROW * USUAL_CUTOFFS
        self._group_size = max(1, int(BATCH_ROWS / GROUPS_A_BATCH / usual))
        self._group_rows = np.zeros(ceil(len(self.ids) / self._group_size), dtype=np.int64)

    def arrange(
        self, relation: str, columns: Sequence[str], where: str = "true"
    ) -> Callable[[range], pa.Table]:
        """Deal out a relation's rows, and return a function that gives those of a batch.

        It gives them in order of customer and then of the `columns`. Rows that lack their `time`
        are left out, if that is among the columns.
        """
        if "time" in columns:
            where += " AND time IS NOT NULL"
        chunks = self.store.sql(
            f"SELECT {', '.join(['customer', *columns])} FROM {relation} "
            f"JOIN {self.relation} USING (id) WHERE {where}"
        ).to_arrow_reader(BATCH_ROWS)
        spool, empty = Spool(), chunks.schema.empty_table()
        places: dict[int, list[int]] = defaultdict(list)
        for chunk in chunks:
            groups = chunk["customer"].to_numpy() // self._group_size
            # The smallest type lets NumPy sort by radix.
            small = groups.astype(np.min_scalar_type(len(self._group_rows)))
            dealt = pa.table(chunk.take(np.argsort(small, kind="stable")))
            sizes = np.bincount(groups, minlength=len(self._group_rows))
            self._group_rows += sizes
            starts = sizes.cumsum() - sizes
            for group in np.flatnonzero(sizes).tolist():
                places[group].append(len(spool))
                spool.append(dealt.slice(starts[group], sizes[group]))

        def rows_of(batch: range) -> pa.Table:
            groups = [first // self._group_size for first in batch[:: self._group_size]]
            parts = [spool[place] for group in groups for place in places[group]]
            return self.store.sorted(pa.concat_tables([empty, *parts]))

        return rows_of

    def batches(self, cutoffs: int) -> Iterator[range]:
        """Runs of whole groups, with about `BATCH_ROWS` rows in all that has been arranged."""
        batch = (
            self._group_rows + SNAPSHOT_ROW * cutoffs * self._group_size
        ).cumsum() // BATCH_ROWS
        starts = np.flatnonzero(np.diff(batch, prepend=-1)) * self._group_size
        return (range(*bounds) for bounds in pairwise([*starts, len(self.ids)]))
