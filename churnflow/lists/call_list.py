"""A past list: whom it called and held out, when, and on which terms."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.lists import columns
from churnflow.lists.columns import ARM, CALL, CONTROL, EFFECT, KEY, MODEL, PROBABILITY, VALUE
from churnflow.lists.customer_table import CustomerTable, positions_among
from churnflow.lists.formats import implied_acceptance
from churnflow.lists.window import Window
from churnflow.options.files import FileOptions
from churnflow.schema.columns import Column, id_keys, ids_of, numbers_of, times_of
from churnflow.schema.label import CUTOFF
from churnflow.schema.labels import class_position
from churnflow.schema.treatment import HELD_OUT, NO_YES, OUTSIDE, TREATED, Treatment, marked
from churnflow.terms import COSTS, Terms

AS_WRITTEN = FileOptions()


@dataclass(frozen=True, eq=False)
class CallList:
    name: str
    rows: pd.DataFrame
    """KEY and ARM, and of those in an arm perhaps their value, probability and effect."""
    model: str | None
    window: Window | None
    terms: Terms | None
    """Only a list with controls states them. Each customer's value is among the rows."""
    raw: RawTable | None = None
    """The same rows as they were read, unless they come from the contact history."""

    @classmethod
    def read(
        cls,
        raw: RawTable,
        id: str,
        time: str | None,
        period: Column | None = None,
        options: FileOptions = AS_WRITTEN,
    ) -> list[Self]:
        """A list for each period that `raw` has, the latest last.

        `period` is how a model read the column `time`. Of the `options`, which are about another
        file, only the order of day and month counts: a spreadsheet may have saved the list.
        """
        reading = FileOptions(date_order=options.date_order)
        source = next(filter(raw.find, filter(None, [time, CUTOFF, *columns.DAYS])), None)
        if source is None or RawColumn(raw, source).blank.all():
            return [cls._of(raw, id, None)]
        if source in columns.DAYS:
            day, end = (_day(raw, name, reading) for name in (source, columns.WINDOW_END))
            return [cls._of(raw, id, None if np.isnan(day) else Window(day, end, source))]
        column, times = times_of(raw, source, reading, period if source == time else None)
        times, lists = np.nan_to_num(times, nan=float(np.nanmax(times))), []
        for start in np.unique(times).tolist():
            part = raw.take(times == start)
            end = _day(part, columns.WINDOW_END, reading)
            lists.append(cls._of(part, id, Window(start, end, source, column.kind == "date")))
        return lists

    @classmethod
    def _of(cls, raw: RawTable, id: str, window: Window | None) -> Self:
        rows = pd.DataFrame({KEY: id_keys(ids_of(raw, id)), ARM: _arms(raw)})
        terms = None
        if has_controls(raw):
            drawn = raw.take(np.asarray(rows[ARM] != OUTSIDE))
            for name in filter(raw.find, (VALUE, PROBABILITY, EFFECT)):
                rows.loc[rows[ARM] != OUTSIDE, name] = _filled(drawn, name)
            terms = _terms(drawn)
        return cls(raw.name, rows, named_model(raw), window, terms, raw)

    @property
    def keys(self) -> pd.Index:
        return pd.Index(self.rows[KEY])

    @property
    def called(self) -> Mask:
        return np.asarray(self.rows[ARM] == TREATED)

    @property
    def held_out(self) -> Mask:
        return np.asarray(self.rows[ARM] == HELD_OUT)

    def take(self, rows: Mask | Ints) -> Self:
        raw = None if self.raw is None else self.raw.take(rows)
        return replace(self, rows=self.rows.iloc[rows].reset_index(drop=True), raw=raw)

    def spelled_like(self, table: CustomerTable) -> Self:
        """With the table's own ids, where they differ only in case or leading zeros."""
        theirs = table.keys.unique()
        found = positions_among(self.keys, theirs)
        keys = np.where(found >= 0, theirs[found], self.keys)
        return replace(self, rows=self.rows.assign(**{KEY: keys}))

    def period_in(self, table: CustomerTable) -> Mask:
        """The table's rows that are of this list's period. It may have none."""
        if table.times is None:
            return np.ones(len(table.keys), bool)
        window, periods = self.window, np.unique(table.times)
        if window and window.is_date == table.is_dated:
            start = window.among(periods)
            # The day of scoring may be long after the period, in a list that the user names.
            if start is not None or window.source != columns.SCORED_ON or self.raw is None:
                return np.asarray(table.times == start)
        if len(periods) > 1:
            raise InputError(
                f"{self.name} does not say which {table.time!r} it is of, and {table.name} has"
                f" several. Add that column to the list, or keep one period in {table.name}."
            )
        return np.ones(len(table.keys), bool)

    def during(self, table: CustomerTable) -> Mask:
        """The table's rows whose period starts inside this list's window."""
        if table.times is None or not self.window or self.window.is_date != table.is_dated:
            return np.zeros(len(table.keys), bool)
        return self.window.holds(table.times)

    def join(self, table: CustomerTable, labels: Ints) -> Ints:
        """Each listed customer's row in a table of outcomes, or -1 if it has no label for them."""
        own = self.period_in(table)
        if not own.any():
            raise InputError(
                f"{self.name} is of {self.window}, and {table.name} has no row of that"
                f" {table.time!r}. Give that period's outcomes, once they are known."
            )
        rows = table.once_each(own & (labels >= 0), labels)
        return np.asarray(np.append(rows, -1)[table.keys[rows].get_indexer(self.keys)])

    @property
    def deleted_rows(self) -> int:
        """How many ranks are missing above the last of those in an arm."""
        if self.raw is None or not self.held_out.any() or not self.raw.find(columns.RANK):
            return 0
        ranks = np.nan_to_num(numbers_of(self.raw, columns.RANK, AS_WRITTEN))
        last = ranks[self.called | self.held_out].max()
        return max(int(last - (ranks <= last).sum()), 0)


def has_controls(raw: RawTable) -> bool:
    """A column of that name may have been carried from the customers' table."""
    if not raw.find(CALL):
        return False
    if raw.find(CONTROL) and raw.find(VALUE):
        return not RawColumn(raw, VALUE).blank.all()
    return bool(Treatment(CALL, randomised=True).control_column(raw) and marked(raw, CONTROL).any())


def named_model(raw: RawTable) -> str | None:
    """The model that wrote a list, unless it does not say or has rows by several."""
    uris = named_models(raw)
    return uris.pop() if len(uris) == 1 else None


def named_models(raw: RawTable) -> set[str]:
    """An older list may have a column of that name by chance, such as a phone's model."""
    if not raw.find(MODEL):
        return set()
    cells = RawColumn(raw, MODEL)
    uris = set(cells.texts.filter(~cells.blank).to_pylist())
    return uris if raw.find(columns.SCORED_ON) or all(":/" in uri for uri in uris) else set()


def _arms(raw: RawTable) -> Ints:
    """Agents may untick those whom they did not reach, which would spoil the comparison. But only
    the rows that were drawn into an arm state a value."""
    if not has_controls(raw):
        return np.where(_calls(raw), TREATED, OUTSIDE)
    held_out = marked(raw, CONTROL)
    drawn = _has_value(raw) if raw.find(VALUE) else held_out | marked(raw, CALL)
    return np.select([drawn & held_out, drawn], [HELD_OUT, TREATED], OUTSIDE)


def _has_value(raw: RawTable) -> Mask:
    return np.asarray(~np.isnan(numbers_of(raw, VALUE, AS_WRITTEN)))


def _calls(raw: RawTable) -> Mask:
    """Where agents have written notes over the column, all but a plain no may have been called."""
    if not raw.find(CALL):
        return np.zeros(len(raw), bool)
    cells = RawColumn(raw, CALL)
    is_no = [class_position(text, NO_YES) in (0, -1) for text in cells.texts.to_pylist()]
    return np.asarray(~np.array(is_no)[cells.codes])


def _terms(drawn: RawTable) -> Terms | None:
    if not len(drawn) or not drawn.find(VALUE):
        return None
    stated: dict[str, Any] = {
        name: float(np.median(_filled(drawn, column)))
        for name, column in columns.TERM_COLUMNS.items()
        if drawn.find(column)
    }
    if np.ptp(_filled(drawn, VALUE)):
        stated["value"] = VALUE
    terms = Terms(assumed=COSTS).overridden(stated)
    if "acceptance" not in stated:
        terms = terms.overridden({"acceptance": implied_acceptance(drawn, terms)})
    if not drawn.find(columns.PLACEHOLDERS):
        return terms
    assumed = RawColumn(drawn, columns.PLACEHOLDERS).texts[0].as_py().split()
    return replace(terms, assumed=tuple(name for name in COSTS if name in assumed))


def _day(raw: RawTable, name: str, options: FileOptions) -> float:
    """The latest in a column. NaN if it is absent or unclear, as a list is of use without it."""
    try:
        return float(pd.Series(times_of(raw, name, options)[1]).max())
    except InputError:
        return np.nan


def _filled(raw: RawTable, name: str) -> Floats:
    numbers = numbers_of(raw, name, AS_WRITTEN)
    if (blank := np.isnan(numbers)).any():
        raise InputError(
            f"{raw.name}, {raw.place(int(blank.argmax()))}: {name!r} is blank. Give the list as"
            " `score` wrote it."
        )
    return numbers
