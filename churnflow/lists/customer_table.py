"""A table to which lists are joined: whose each row is, and of when."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.columns import Column, Times, times_of
from churnflow.schema.ids import id_keys, ids_of, loosely
from churnflow.schema.label import CUTOFF


@dataclass(frozen=True, eq=False)
class CustomerTable:
    raw: RawTable
    id: str
    keys: pd.Index
    """Each row's id in the form in which ids are joined. It is empty where the id is missing."""
    period: Column | None
    times: Floats | None
    """Each row's period, in days since 1970 or as its own number."""
    options: FileOptions

    @classmethod
    def of(
        cls,
        raw: RawTable,
        id: str,
        time: str | None,
        options: FileOptions,
        known: Column | None = None,
    ) -> Self:
        """Read the ids, and the periods as `periods_of` does."""
        period, times = periods_of(raw, time, options, known) or (None, None)
        return cls(raw, id, pd.Index(id_keys(ids_of(raw, id))), period, times, options)

    @property
    def name(self) -> str:
        return self.raw.name

    @property
    def time(self) -> str | None:
        return self.period.name if self.period else None

    @property
    def is_dated(self) -> bool:
        return self.period is not None and self.period.kind == "date"

    def first_rows(self, among: Mask, labels: Ints) -> Ints:
        """Return each customer's first row `among` some. Their rows must agree on the label."""
        found = pd.DataFrame({"key": self.keys, "label": labels})
        found = found[among & (self.keys != "")].drop_duplicates()
        conflicts = found["key"].duplicated()
        if conflicts.any():
            raise InputError(
                f"{self.name}, {self.raw.place(conflicts.idxmax())}: this {self.id!r} has another"
                " outcome in an earlier row. Keep one row a customer: that of the list's period."
            )
        return np.asarray(found.index)


def periods_of(
    raw: RawTable, time: str | None, options: FileOptions, known: Column | None
) -> Times | None:
    """Read the column `time`, which a model read as `known`, or else a snapshot's `cutoff`."""
    if time and raw.find(time):
        return times_of(raw, time, options, known)
    with suppress(InputError):  # nobody named this one, so it counts only if it holds dates
        found = times_of(raw, CUTOFF, options)
        return found if found.column.kind == "date" and np.isfinite(found.values).any() else None
    return None


def positions_among(keys: pd.Index, others: pd.Index, *, loose: bool = False) -> Ints:
    """Join by id: return each key's position among the `others`, which are distinct, or -1.

    With `loose`, a key without an exact match may differ in case and leading zeros. An export may
    change those, and a control must stay one all the same.

    >>> keys, others = pd.Index(["7", "b", "c"]), pd.Index(["b", "007"])
    >>> positions_among(keys, others).tolist(), positions_among(keys, others, loose=True).tolist()
    ([-1, 0, -1], [1, 0, -1])
    """
    exact = np.asarray(others.get_indexer(keys))
    if not loose:
        return exact
    unclaimed = np.flatnonzero(~others.isin(keys))
    positions = pd.Series(unclaimed, loosely(others[unclaimed]))
    similar = positions[~positions.index.duplicated()].reindex(loosely(keys), fill_value=-1)
    return np.where((exact >= 0) | (keys == ""), exact, similar)
