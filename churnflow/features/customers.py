"""The customers in order of id, and each table's rows for a batch of them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from churnflow.features.store import Store

BATCH_ROWS = 2_000_000
"""Of all tables together. It bounds the memory that features take, however long the tables are."""
SNAPSHOT_ROW = 20
"""A row of the snapshot takes the memory of about so many events."""


class Customers:
    """Those in the label's table. A `customer` is a position in `ids`."""

    def __init__(self, store: Store, relation: str) -> None:
        self.store = store
        self.relation = store.create(
            "TABLE",
            "SELECT id, row_number() OVER (ORDER BY id) - 1 AS customer "
            f"FROM (SELECT DISTINCT id FROM {relation} WHERE id IS NOT NULL)",
        )
        self.ids = store.frame(f"SELECT id FROM {self.relation} ORDER BY customer")["id"]
        self._rows = np.zeros(len(self.ids), dtype=np.int64)

    def arrange(self, relation: str, columns: Sequence[str], where: str = "true") -> str:
        """A new table, sorted by all its columns, so that nothing depends on the source's order."""
        arranged = self.store.create(
            "TABLE",
            f"SELECT {', '.join(['customer', *columns])} FROM {relation} "
            f"JOIN {self.relation} USING (id) WHERE {where} ORDER BY ALL",
        )
        counts = self.store.frame(f"SELECT customer, count(*) AS n FROM {arranged} GROUP BY ALL")
        self._rows[counts["customer"]] += counts["n"]
        return arranged

    def batches(self, cutoffs: int) -> Iterator[range]:
        batch = (self._rows + SNAPSHOT_ROW * cutoffs).cumsum() // BATCH_ROWS
        starts = np.flatnonzero(np.diff(batch, prepend=-1))
        return (range(*bounds) for bounds in pairwise([*starts, len(batch)]))

    def rows_of(self, arranged: str, batch: range) -> pa.Table:
        within = f"customer >= {batch.start} AND customer < {batch.stop}"
        return self.store.arrow(f"SELECT * FROM {arranged} WHERE {within}")
