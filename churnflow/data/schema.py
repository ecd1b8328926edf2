"""What training decided about a table, stored with the model and applied to every later file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from churnflow.arrays import Ints, State
from churnflow.data.cells import Cells
from churnflow.data.columns import Column, id_keys, ids_of, numbers_of
from churnflow.data.export import Export
from churnflow.data.labels import class_codes
from churnflow.options.files import FileOptions

__all__ = ["Schema", "id_keys", "ids_of", "numbers_of"]

NO_OPTIONS = FileOptions()


@dataclass(frozen=True)
class Schema:
    """The features, the target and its classes, and the columns that say who and when."""

    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...]
    """The labels. Of two, the stayer's comes first."""
    id: str | None = None
    group: str | None = None
    period: Column | None = None

    @property
    def features(self) -> list[str]:
        """The features' names, in training order."""
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> dict[str, str]:
        """Each feature's kind: "number", "category" or "date"."""
        return {column.name: column.kind for column in self.columns}

    @property
    def time(self) -> str | None:
        """The name of the period column."""
        return self.period.name if self.period else None

    def features_of(self, export: Export, options: FileOptions = NO_OPTIONS) -> pd.DataFrame:
        """The features: floats for numbers and dates (days since 1970), and categories of text.

        A category has the training levels first, and then any that training did not see.
        """
        export.require(self.features)
        values = {c.name: c.read(Cells(export, c.name), options) for c in self.columns}
        return pd.DataFrame(values, copy=False)

    def labels_of(self, export: Export) -> Ints:
        """Each row's position in `classes`, or -1 if it has no label."""
        return class_codes(Cells(export, self.target), self.classes)

    def spell(self, name: str, value: object) -> str:
        """A typed value of a feature, or of the period, as the user would write it."""
        return self._by_name[name].spell(value)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in (*self.columns, self.period) if column}

    def to_state(self) -> State:
        """The schema as plain JSON values. Stored models depend on this layout."""
        return {
            "columns": [column.to_state() for column in self.columns],
            "target": self.target,
            "classes": list(self.classes),
            "id": self.id,
            "group": self.group,
            "period": self.period.to_state() if self.period else None,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The schema that gave `state`."""
        return cls(
            tuple(Column.from_state(column) for column in state["columns"]),
            state["target"],
            tuple(state["classes"]),
            state["id"],
            state["group"],
            Column.from_state(state["period"]) if state["period"] else None,
        )
