"""The customers in order of id, and each table's rows for a batch of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from churnflow.io.spool import Spool
from churnflow.snapshots.tables.store import Store

BATCH_ROWS = 2_000_000
"""Of all tables together. It bounds the memory that features take, however long the tables are."""
SNAPSHOT_ROW = 20
"""A row of the snapshot takes the memory of about so many events."""
GROUPS_A_BATCH = 4
USUAL_CUTOFFS = 12


class Customers:
    """Those in the label's table. A `customer` is a position in `ids`.

    Rows are dealt to groups of customers, and sorted a batch of groups at a time. That takes time
    in proportion to the rows, which one sort beyond memory does not.
    """

    def __init__(self, store: Store, relation: str, rows: int) -> None:
        self.store = store
        self.relation = store.create(
            "TABLE",
            "SELECT id, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS customer "
            f"FROM (SELECT DISTINCT id FROM {relation} WHERE id IS NOT NULL)",
        )
        self.ids = store.frame(f"SELECT id FROM {self.relation} ORDER BY customer")["id"]
        usual = rows / max(len(self.ids), 1) + SNAPSHOT_ROW * USUAL_CUTOFFS
        self._size = max(1, int(BATCH_ROWS / GROUPS_A_BATCH / usual))
        self._rows = np.zeros(-(-len(self.ids) // self._size), dtype=np.int64)

    def arrange(
        self, relation: str, columns: Sequence[str], where: str = "true"
    ) -> Callable[[range], pa.Table]:
        """Returns what gives a batch's rows, in order of customer and then of the columns."""
        chunks = self.store.chunks(
            f"SELECT {', '.join(['customer', *columns])} FROM {relation} "
            f"JOIN {self.relation} USING (id) WHERE {where}",
            BATCH_ROWS,
        )
        spool, none = Spool(), chunks.schema.empty_table()
        places: dict[int, list[int]] = defaultdict(list)
        for chunk in chunks:
            groups = chunk["customer"].to_numpy() // self._size
            order = np.argsort(groups.astype(np.min_scalar_type(len(self._rows))), kind="stable")
            dealt = pa.table(chunk.take(order))
            sizes = np.bincount(groups, minlength=len(self._rows))
            self._rows += sizes
            starts = sizes.cumsum() - sizes
            for group in np.flatnonzero(sizes).tolist():
                places[group].append(len(spool))
                spool.append(dealt.slice(starts[group], sizes[group]))

        def rows_of(batch: range) -> pa.Table:
            parts = (
                spool[at] for first in batch[:: self._size] for at in places[first // self._size]
            )
            return self.store.sorted(pa.concat_tables([none, *parts]))

        return rows_of

    def batches(self, cutoffs: int) -> Iterator[range]:
        batch = (self._rows + SNAPSHOT_ROW * cutoffs * self._size).cumsum() // BATCH_ROWS
        starts = np.flatnonzero(np.diff(batch, prepend=-1)) * self._size
        return (range(*bounds) for bounds in pairwise([*starts, len(self.ids)]))
