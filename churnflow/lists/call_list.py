"""A past list: whom it called and held out, when, and on which terms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.lists.columns import ARM, KEY, SCORED_ON
from churnflow.lists.customer_table import CustomerTable, positions_among
from churnflow.lists.window import Window
from churnflow.schema.treatment import HELD_OUT, TREATED
from churnflow.terms import Terms


@dataclass(frozen=True, eq=False)
class CallList:
    """The list of one period, from a file or from the contact history."""

    name: str
    rows: pd.DataFrame
    """Each row's KEY and ARM. A list with controls adds the value and the scores of both arms."""
    window: Window | None
    terms: Terms | None
    """Only a list with controls states them."""
    raw: RawTable | None = None
    """The same rows as they were read. The contact history has none."""

    @property
    def keys(self) -> pd.Index:
        return pd.Index(self.rows[KEY])

    @property
    def called(self) -> Mask:
        return np.asarray(self.rows[ARM] == TREATED)

    @property
    def held_out(self) -> Mask:
        return np.asarray(self.rows[ARM] == HELD_OUT)

    @property
    def in_an_arm(self) -> Mask:
        return self.called | self.held_out

    def take(self, rows: Mask | Ints) -> Self:
        raw = None if self.raw is None else self.raw.take(rows)
        return replace(self, rows=self.rows.iloc[rows].reset_index(drop=True), raw=raw)

    def spelled_like(self, table: CustomerTable) -> Self:
        """Return the list with the table's ids, where they differ only in case or leading zeros."""
        theirs = table.keys.unique()
        found = positions_among(self.keys, theirs, loose=True)
        keys = np.where(found >= 0, theirs[found], self.keys)
        return replace(self, rows=self.rows.assign(**{KEY: keys}))

    def period_in(self, table: CustomerTable) -> Mask:
        """Mark the table's rows that are of this list's period. There may be none."""
        if table.times is not None:
            window, periods = self.window, np.unique(table.times)
            if window and window.is_date == table.is_dated:
                start = window.among(periods)
                # A file that the user names may have been scored long after its period.
                if start is not None or window.source != SCORED_ON or self.raw is None:
                    return np.asarray(table.times == start)
            if len(periods) > 1:
                raise InputError(
                    f"{self.name} does not say which {table.time!r} it is of, and {table.name} has"
                    f" several. Add that column to the list, or keep one period in {table.name}."
                )
        return np.ones(len(table.keys), bool)

    def join(self, table: CustomerTable, labels: Ints) -> Ints:
        """Return each listed customer's row in a table of outcomes, or -1 if it has no label."""
        in_period = self.period_in(table)
        if not in_period.any():
            raise InputError(
                f"{self.name} is of {self.window}, and {table.name} has no row of that"
                f" {table.time!r}. Give that period's outcomes, once they are known."
            )
        rows = table.first_rows(in_period & (labels >= 0), labels)
        # Whoever is not found is at position -1, and so gets the appended -1.
        return np.asarray(np.append(rows, -1)[positions_among(self.keys, table.keys[rows])])
