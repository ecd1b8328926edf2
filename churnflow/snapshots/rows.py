"""A snapshot's rows, which are made a batch of customers at a time, and written by cutoff."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.data.undated import UNDATED
from churnflow.errors import InputError
from churnflow.feature_names import Feature
from churnflow.io.headers import fold
from churnflow.io.spool import Spool
from churnflow.schema.dates import spell_date
from churnflow.schema.label import (
    CUTOFF,
    LABEL_DEFINITION,
    LABEL_END,
    LABEL_HORIZON,
    LABEL_MONTHS,
    LABEL_REVENUE,
)
from churnflow.snapshots.batches import FinishedBatch
from churnflow.snapshots.features.blocks import Block
from churnflow.snapshots.features.purchases import PurchaseBlock
from churnflow.snapshots.features.undated import undated_cell
from churnflow.snapshots.labels.base import CHURN, NEXT_CATEGORY
from churnflow.snapshots.labels.definition import label_definition
from churnflow.snapshots.periods.cutoffs import label_end
from churnflow.snapshots.recipe.model import Recipe

OWN_COLUMNS = (CUTOFF, LABEL_END, LABEL_DEFINITION, LABEL_MONTHS, UNDATED, CHURN, NEXT_CATEGORY)
CHUNK_CELLS = 5_000_000
LONGEST_NAME = 63
"""In bytes, as in PostgreSQL."""


class SnapshotRows:
    """The rows so far, on disk if they are many. Until written, an id is a customer's position."""

    def __init__(self, recipe: Recipe, labelled: bool) -> None:
        if recipe.id in OWN_COLUMNS:
            raise InputError(
                f"A snapshot writes a column {recipe.id!r} itself: rename the id column."
            )
        self.recipe, self.id, self.labelled = recipe, recipe.id, labelled
        self.keys: list[pa.Table] = []
        """The id, cutoff and label of each batch's rows."""
        self.only: pc.Expression | None = None
        """A filter on the label, which can only be chosen once all rows are known."""
        # What a snapshot tells `run` about itself is in columns, which every format can hold. The
        # definition is there without a label too, so that a model knows a table to be its own kind.
        self._constants: dict[str, str | int] = {
            LABEL_DEFINITION: label_definition(recipe),
            LABEL_MONTHS: recipe.horizon.months + recipe.label.grace.months,
        }
        if labelled and recipe.label.durations:
            self._constants[LABEL_HORIZON] = str(recipe.horizon)
        self._parts, self._cutoffs = Spool(), list[int]()
        self._schemas: list[pa.Schema] = []

    def add(self, batch: FinishedBatch, blocks: Sequence[Block | PurchaseBlock]) -> None:
        """Name a batch's features, and put it aside as one part for each cutoff."""
        cohort, rows = batch.cohort, batch.cohort.rows
        columns = {self.id: rows.customer.astype(np.int32), CUTOFF: rows.cutoff.astype(np.int32)}
        # Stored models know a single log's columns by their names in full.
        names = Names([self.id, *OWN_COLUMNS], shortens=not self.recipe.is_single_log)
        undated = defaultdict(list)
        for block, features in zip(blocks, batch.features, strict=True):
            for feature, values in features:
                name = names.new(feature.name, block.name)
                columns[name] = values
                if (pattern := block.undated_pattern(feature)) is not None:
                    undated[pattern].append(name)
        _require_free_names(cohort.labels, columns)
        if LABEL_HORIZON in self._constants:
            self._note_revenue(columns)
        columns |= cohort.labels
        if undated:
            self._constants[UNDATED] = undated_cell(undated, columns)
        table = pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})
        self.keys.append(table.select([self.id, CUTOFF, *cohort.labels]))
        self._schemas.append(table.schema)
        cutoffs, starts, sizes = np.unique(rows.cutoff, return_index=True, return_counts=True)
        for cutoff, start, size in zip(cutoffs, starts, sizes, strict=True):
            self._parts.append(table.slice(start, size))
            self._cutoffs.append(cutoff)

    def _note_revenue(self, features: Iterable[str]) -> None:
        """Name the feature that is the label's `revenue`."""
        names, label = {fold(name): name for name in features}, self.recipe.label
        fee = fold(Feature(label.table, label.revenue or "", "sum_of_running").name)
        if fee in names:
            self._constants[LABEL_REVENUE] = names[fee]

    @property
    def columns(self) -> int:
        """The number of columns, with the label's end if there is a label."""
        return len(self._schemas[0]) + int(self.labelled) + len(self._constants)

    def chunks(self, ids: pd.Series) -> Iterator[pd.DataFrame]:
        """The table in order of cutoff and customer. `ids` has each id at its position."""
        schema = pa.unify_schemas(self._schemas, promote_options="permissive")
        held: list[pa.Table] = []
        for position in np.argsort(self._cutoffs, kind="stable"):
            if sum(map(len, held)) * len(schema) >= CHUNK_CELLS:
                yield self._frame(pa.concat_tables(held), ids)
                held = []
            part = self._parts[position].cast(schema)
            held.append(part if self.only is None else part.filter(self.only))
        yield self._frame(pa.concat_tables(held), ids)

    def _frame(self, rows: pa.Table, ids: pd.Series) -> pd.DataFrame:
        keys = {self.id: ids.array.take(rows[self.id].to_numpy())}
        cutoffs, positions = np.unique(rows[CUTOFF], return_inverse=True)
        dates = {CUTOFF: cutoffs}
        if self.labelled:
            dates[LABEL_END] = label_end(self.recipe, cutoffs)
        for name, days in dates.items():
            keys[name] = pd.array(list(map(spell_date, days.tolist())), "str").take(positions)
        rest = rows.drop_columns([self.id, CUTOFF]).to_pandas(use_threads=False)
        return pd.concat([pd.DataFrame(keys | self._constants), rest], axis="columns")


def _require_free_names(labels: Iterable[str], features: Iterable[str]) -> None:
    """Only the OWN_COLUMNS are kept free, since stored models know their features by name."""
    for name in set(labels).intersection(map(fold, features)):
        raise InputError(
            f"The label {name!r} writes a column of that name, and a table has one too. Give that"
            " another name in its `columns`, and `drop` it."
        )


class Names:
    """Gives out names that any database takes as the columns of one table."""

    def __init__(self, taken: Iterable[str], shortens: bool = True) -> None:
        self._taken, self._fit = set(map(fold, taken)), _shortened if shortens else str

    def new(self, name: str, table: str) -> str:
        """A name that is taken gets its table's, and failing that a number.

        >>> names = Names(["churn"])
        >>> names.new("Churn", "people"), names.new("Churn", "people")
        ('people_Churn', 'people_Churn_2')
        """
        stem = name if name.startswith(table) else f"{table}_{name}"
        choices = chain([name, stem], (f"{stem}_{number}" for number in count(2)))
        free = next(each for each in map(self._fit, choices) if fold(each) not in self._taken)
        self._taken.add(fold(free))
        return free


def _shortened(name: str) -> str:
    """Both ends of a name tell what it is, so its middle gives way to a digest."""
    whole = name.encode()
    if len(whole) <= LONGEST_NAME:
        return name
    digest = blake2b(whole, digest_size=2).hexdigest().encode()
    return b"_".join([whole[:24], digest, whole[-33:]]).decode(errors="ignore")
