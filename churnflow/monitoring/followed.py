"""A past list, joined with what its customers did."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.data.lists import assignment, has_controls
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.registry import OutcomeOptions
from churnflow.schema.columns import id_keys, ids_of, times_of
from churnflow.schema.offers import CALL, marked
from churnflow.schema.schema import Schema


@dataclass(frozen=True, eq=False)
class FollowedList:
    """Both tables have one row a customer. The masks are of the list's rows."""

    schema: Schema
    options: OutcomeOptions
    id: str
    listed: RawTable
    outcomes: RawTable
    labels: Ints
    found: Ints
    """Each listed customer's row among the outcomes, or -1."""
    offered: Mask
    """Those whom --offered marks."""
    called: Mask | None
    held_out: Mask

    @classmethod
    def of(
        cls, schema: Schema, listed: RawTable, outcomes: RawTable, id: str, options: OutcomeOptions
    ) -> Self:
        _require_one_campaign(schema, listed, id)
        outcomes = _of_the_lists_period(schema, listed, outcomes, options)
        labels = schema.labels_of(outcomes, options.target)
        got_offer = _offered(listed, outcomes, id, options.offered) if options.offered else []
        rows = _one_row_a_customer(outcomes, id, labels)
        own = _one_row_a_customer(listed, id, np.zeros(len(listed), int))
        customers, outcomes = _keys(listed, id)[own], outcomes.take(rows)
        called, held_out = (
            each if each is None else customers.isin(_keys(listed, id)[each])
            for each in _assignment(listed)
        )
        found = _keys(outcomes, id).get_indexer(customers)
        marks = customers.isin(got_offer), called, np.asarray(held_out)
        return cls(schema, options, id, listed.take(own), outcomes, labels[rows], found, *marks)

    @property
    def matched(self) -> Mask:
        return self.found >= 0

    def y(self, rows: Mask) -> Ints:
        return self.labels[self.found[rows]]

    def without_outcomes_of(self, rows: Mask) -> Self:
        kept = ~np.isin(np.arange(len(self.labels)), self.found[rows])
        places = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        outcomes, labels = self.outcomes.take(kept), self.labels[kept]
        return replace(self, outcomes=outcomes, labels=labels, found=places[self.found])

    def groups(self, rows: Mask) -> Ints | None:
        if not (self.schema.group and self.outcomes.find(self.schema.group)):
            return None
        keys = _keys(self.outcomes, self.schema.group)[self.found[rows]]
        return np.where(keys == "", -1 - np.arange(len(keys)), pd.factorize(keys)[0])

    def segments(self, rows: Mask, by: tuple[str, ...]) -> dict[str, pd.Categorical]:
        """The list has a column as it stood on the day of scoring."""
        return {
            name: segments_of(self.listed.take(rows), name, FileOptions())
            if self.listed.find(name)
            else segments_of(self.outcomes.take(self.found[rows]), name, self.options)
            for name in by
        }


def _require_one_campaign(schema: Schema, listed: RawTable, id: str) -> None:
    if not has_controls(listed):
        return
    keys = _keys(listed, id)
    periods = (
        RawColumn(listed, schema.time).codes if schema.time and listed.find(schema.time) else 0
    )
    if keys[keys != ""].has_duplicates or np.ptp(periods):
        raise InputError(
            f"{listed.name} repeats an id or has several periods, so it is more than one campaign."
            " Monitor each list on its own, or pool them with `campaign --lists`."
        )


def _of_the_lists_period(
    schema: Schema, listed: RawTable, outcomes: RawTable, options: FileOptions
) -> RawTable:
    """Where both have the model's period column, as a list has by --carry."""
    period = schema.period
    if period is None or not (listed.find(period.name) and outcomes.find(period.name)):
        return outcomes
    own = pd.Series(times_of(listed, period.name, FileOptions(), period)[1]).max()
    rows = times_of(outcomes, period.name, options, period)[1] == own
    if not rows.any():
        raise InputError(
            f"{listed.name} is of the {period.name} {period.spell(own)}, and {outcomes.name} has no"
            " row of it. Wait until those outcomes are known."
        )
    return outcomes.take(rows)


def _keys(raw: RawTable, id: str) -> pd.Index:
    return pd.Index(id_keys(ids_of(raw, id)))


def _one_row_a_customer(raw: RawTable, id: str, labels: Ints) -> Ints:
    """Each customer's first row with a label. Rows of one customer must agree on it."""
    rows = pd.DataFrame({"key": _keys(raw, id), "label": labels})
    rows = rows[(rows["key"] != "") & (labels >= 0)].drop_duplicates()
    if (conflicts := rows["key"].duplicated()).any():
        raise InputError(
            f"{raw.name}, {raw.place(conflicts.idxmax())}: this {id!r} has another outcome in"
            " an earlier row. Keep one row a customer: that of the period after the list was made."
            " A list that has the period column, by `score --carry`, finds its own."
        )
    return np.asarray(rows.index)


def _offered(listed: RawTable, outcomes: RawTable, id: str, column: str) -> pd.Index:
    """Those with a yes in any of their rows. The outcomes' column goes before the list's."""
    raw = listed if listed.find(column) and not outcomes.find(column) else outcomes
    return _keys(raw, id)[marked(raw, column)]


def _assignment(listed: RawTable) -> tuple[Mask | None, Mask]:
    """If agents have written over the column of calls, anyone may have been called."""
    nobody = np.zeros(len(listed), bool)
    try:
        return assignment(listed) if listed.find(CALL) else (None, nobody)
    except InputError:
        if has_controls(listed):
            raise
        return ~nobody, nobody
