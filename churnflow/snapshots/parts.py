"""A snapshot's rows, taken a batch of customers at a time, and given a cutoff at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.io.spool import Spool
from churnflow.schema.dates import spell_date
from churnflow.schema.label import CUTOFF, LABEL_END
from churnflow.snapshots.periods.cutoffs import label_end
from churnflow.snapshots.recipe.model import Recipe

CHUNK_CELLS = 5_000_000


class Parts:
    def __init__(self, recipe: Recipe, labelled: bool) -> None:
        self.recipe, self.id, self.labelled = recipe, recipe.id, labelled
        self.constants: dict[str, str] = {}
        """What the snapshot tells `run` about itself, as columns, which every format can hold."""
        self.only: pc.Expression | None = None
        self._spool, self._cutoffs = Spool(), list[int]()
        self._schemas: list[pa.Schema] = []

    def add(self, rows: pa.Table) -> None:
        """The rows are in order of cutoff, and the id column holds each customer's position."""
        self._schemas.append(rows.schema)
        cutoffs, starts, sizes = np.unique(rows[CUTOFF], return_index=True, return_counts=True)
        for cutoff, start, size in zip(cutoffs, starts, sizes, strict=True):
            self._spool.append(rows.slice(start, size))
            self._cutoffs.append(cutoff)

    @property
    def columns(self) -> int:
        return len(self._schemas[0]) + self.labelled + len(self.constants)

    def chunks(self, ids: pd.Series) -> Iterator[pd.DataFrame]:
        """`ids` has each customer's id at their position."""
        schema = pa.unify_schemas(self._schemas, promote_options="permissive")
        held: list[pa.Table] = []
        for position in np.argsort(self._cutoffs, kind="stable"):
            if sum(map(len, held)) * len(schema) >= CHUNK_CELLS:
                yield self._frame(held, ids)
                held = []
            part = self._spool[position].cast(schema)
            held.append(part if self.only is None else part.filter(self.only))
        yield self._frame(held, ids)

    def _frame(self, parts: list[pa.Table], ids: pd.Series) -> pd.DataFrame:
        rows = pa.concat_tables(parts)
        days = pc.dictionary_encode(rows[CUTOFF].combine_chunks())
        keys = {self.id: ids.array.take(rows[self.id].to_numpy())}
        cutoffs = days.dictionary.to_pylist()
        texts = {CUTOFF: list(map(spell_date, cutoffs))}
        if self.labelled:
            texts[LABEL_END] = list(map(spell_date, label_end(self.recipe, cutoffs)))
        texts |= {name: [text] * len(cutoffs) for name, text in self.constants.items()}
        for name, by_cutoff in texts.items():
            keys[name] = pd.array(by_cutoff, "str").take(days.indices.to_numpy())
        rest = rows.drop_columns([self.id, CUTOFF]).to_pandas(use_threads=False)
        return pd.concat([pd.DataFrame(keys), rest], axis="columns")
