"""What the contact history means for a new list: who keeps their arm, and who must wait."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ARM, BARRED, KEY, SCORED_ON
from churnflow.lists.customer_table import positions_among
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.lists.window import Window


@dataclass(frozen=True, eq=False)
class OpenCampaigns:
    window: Window
    own: dict[Entry, CallList]
    """The lists of this period."""
    others: dict[Entry, CallList]
    """The lists of other periods whose windows are open."""
    ended_by: Entry | None
    """A later campaign, or the period's own once its window has passed, if it is too late."""

    @classmethod
    def of(
        cls, history: ContactHistory, window: Window, target: str, name: str | None, export: str
    ) -> Self:
        """A table that states no day is of the period in which the same table was last scored.
        Another target or registered model makes another campaign, also in the same period."""
        entries = [entry for entry in history.entries if entry.is_about(target, name)]
        for entry in entries:
            if window.source == SCORED_ON and entry.export == export and entry.is_recent:
                window = entry.window
        lists = {e: history.list_of(e) for e in history.entries if e.is_open_at(window)}
        own = {entry: lists.pop(entry) for entry in entries if entry.is_of(window)}
        over = [entry for entry in own if not entry.is_recent] + [
            entry
            for entry in entries
            if window.is_date
            and entry.window.source == window.source
            and entry.window.start > window.start
        ]
        return cls(window, own, lists, over[-1] if over else None)

    @property
    def share(self) -> float | None:
        """Of the controls. Whoever joins a period's campaign must have had the same chance."""
        return next((entry.share for entry in self.own), None)

    def marked(self, customers: pd.DataFrame) -> pd.DataFrame:
        """With the ARM that each already has, and BARRED where another campaign has them."""
        keys, arms = pd.Index(customers[KEY]), np.full(len(customers), np.nan)
        for listed in self.own.values():
            found = positions_among(keys, listed.keys)
            arms[found >= 0] = listed.rows[ARM].to_numpy()[found[found >= 0]]
        barred = customers[BARRED]
        for entry, listed in self.others.items():
            found, window = positions_among(keys, listed.keys), entry.window
            until = f"{window}, whose window is open until {window.spell(window.end)}"
            for arm, where in (listed.called, "called in"), (listed.held_out, "a control of"):
                is_in = np.append(arm, False)[found]
                barred = barred.mask(is_in & barred.isna(), f"{where} the campaign of {until}")
        return customers.assign(**{ARM: arms, BARRED: barred})
