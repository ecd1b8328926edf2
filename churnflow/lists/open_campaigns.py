"""What the contact history means for a new list: who keeps their arm, and who must wait."""

import numpy as np
import pandas as pd

from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ARM, BARRED, KEY, SCORED_ON
from churnflow.lists.customer_table import positions_among
from churnflow.lists.history import ContactHistory
from churnflow.lists.window import Window
from churnflow.schema.treatment import HELD_OUT, TREATED


class OpenCampaigns:
    """The campaigns that bear on a new list by the registered model `name`.

    `own` are the earlier lists of its campaign, and `others` those of campaigns that are open.
    `ended_by` is the list that shows it to be too late for its `window`, if there is one.
    """

    def __init__(
        self, history: ContactHistory, window: Window, target: str, name: str | None, checksum: str
    ) -> None:
        entries = [entry for entry in history.entries if entry.is_about(target, name)]
        # A table that states no day is of the period in which the same table was last scored.
        for entry in entries:
            if window.source == SCORED_ON and entry.checksum == checksum and entry.is_recent:
                window = entry.window
        lists = {each: history.list_of(each) for each in history.entries if each.is_open_at(window)}
        self.own = {entry: lists.pop(entry) for entry in entries if entry.is_of(window)}
        # A period is over once its own window has passed, or a later period has had its campaign.
        over = [entry for entry in self.own if not entry.is_recent]
        if window.is_date:
            alike = [entry for entry in entries if entry.window.source == window.source]
            over += [entry for entry in alike if entry.window.start > window.start]
        self.window, self.others, self.ended_by = window, lists, over[-1] if over else None
        # Whoever joins a period's campaign must have the same chance as those in its first list.
        self.control_share = next((entry.control_share for entry in self.own), None)

    def __bool__(self) -> bool:
        return bool(self.own or self.others)

    def applied_to(self, customers: pd.DataFrame) -> pd.DataFrame:
        """Give customers the ARM that they already have, and bar those in another campaign."""
        arms, barred = pd.Series(np.nan, customers.index), customers[BARRED]
        for listed in self.own.values():
            arms = _arms_in(listed, customers).fillna(arms)
        for entry, listed in self.others.items():
            window = entry.window
            campaign = f"the campaign of {window}, whose window is open until {window.until}"
            why = {TREATED: f"called in {campaign}", HELD_OUT: f"a control of {campaign}"}
            barred = barred.fillna(_arms_in(listed, customers).map(why).astype("str"))
        return customers.assign(**{ARM: arms, BARRED: barred})


def _arms_in(listed: CallList, customers: pd.DataFrame) -> pd.Series:
    """Return each customer's arm in a recorded list, or NaN."""
    found = positions_among(pd.Index(customers[KEY]), listed.keys, loose=True)
    return listed.rows[ARM].reindex(found).set_axis(customers.index).astype(float)
