"""What a table's SQL makes of a chunk: its further columns, and the rows that it picks."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.arrays import ArrowExtensionArray

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.io.headers import fold
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.schema.infer import measurement_of
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.cells import days_if_dates, typed_for_sql
from churnflow.snapshots.tables.expressions import Expression

KEYWORDS = {"current_date", "current_timestamp", "localtimestamp"}
"""DuckDB parses these as if they were columns."""


class Computed:
    """A table's `columns` and `where`, and as `counts` the label's `where`.

    With a day `until`, the SQL sees a later date as blank, as it then was.
    """

    def __init__(self, recipe: Recipe, name: str, until: float = np.inf) -> None:
        table = self._table = recipe.tables[name]
        self._until = until
        self.columns = {
            column: Expression(f"The column {column!r}", text)
            for column, text in table.columns.items()
        }
        self.where = Expression("`where`", table.where) if table.where else None
        counts = recipe.label.where if name == recipe.label.table else None
        self.counts = Expression("The label's `where`", counts) if counts else None
        # These are written in advance, or are needed to leave a later row out.
        self._known = self.sources_of(table.date, table.term_end, table.trial_end, table.version)

    def sources_of(self, *columns: str | None) -> set[str]:
        """The folded names of some columns, and of those that they are made of."""
        names = {fold(column) for column in columns if column}
        made = [each for column, each in self.columns.items() if fold(column) in names]
        return names | {fold(name) for each in made for name in each.inputs}

    def with_columns(self, chunk: RawTable) -> RawTable:
        """The chunk with the computed columns. Each sees the others as the source has them."""
        made = {
            chunk.find(name) or name: ArrowExtensionArray(self._evaluate(expression, chunk))
            for name, expression in self.columns.items()
        }
        return replace(chunk, cells=chunk.cells.assign(**made)) if made else chunk

    def holds(self, condition: Expression, chunk: RawTable) -> Mask:
        """The rows in which a condition holds. As in SQL, one that is NULL does not."""
        return np.asarray(self._evaluate(condition, chunk, "BOOLEAN").fill_null(False))

    def _evaluate(self, expression: Expression, chunk: RawTable, cast: str = "") -> pa.Array:
        names = {fold(name): name for name in expression.inputs if fold(name) not in KEYWORDS}
        columns = {name: self._input(chunk, *chunk.require([name])) for name in names.values()}
        try:
            # A constant reads no column, but still needs a value for each row.
            return expression.evaluate(pa.table(columns or {"line": chunk.lines}), cast)
        except InputError as error:
            odd_cells = "".join(_odd_cell(RawColumn(chunk, name)) for name in columns)
            raise InputError(f"{error}{odd_cells}") from None

    def _input(self, chunk: RawTable, name: str) -> pa.Array:
        is_text = fold(name) in map(fold, self._table.categorical)
        values = typed_for_sql(chunk, name, self._table, is_text)
        if self._until == np.inf or fold(name) in self._known:
            return values
        days = days_if_dates(values, name)
        return values if days is None else pc.if_else(days >= self._until, None, values)


def _odd_cell(cells: RawColumn) -> str:
    """A sentence on the cell that makes text of a column of numbers or dates, if there is one."""
    found = measurement_of(cells)
    if found is None or not found.parsed.unparsed.any():
        return ""
    parsed = found.parsed
    return f" {cells.cite(parsed.unparsed)} is no {parsed.notation.kind}, so its column is text."
