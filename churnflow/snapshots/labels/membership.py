"""Who is a customer from one day to the next, which is what `retention` counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.snapshots.cover import Spells
from churnflow.snapshots.timeline import Rows, Timeline


@dataclass(frozen=True, eq=False)
class Membership:
    """A batch of customers on some days. Each array has a column for each customer.

    Unlike a snapshot it has everyone: also those who are between two contracts of one spell, or
    not `due`, or about to leave in a way that the label does not pick.
    """

    present: Mask
    """A row for each day: whether they are a customer as it begins."""
    left: Mask
    """A row for each day but the last: whether they leave before the next. They may be back."""
    left_otherwise: Mask
    """Those who `left` by an ending that the label's `where` does not pick."""
    joined: Floats
    """Their first day, which is infinite if they never became a customer."""
    last_day: Floats
    """The last day before they first left, which is infinite if they have not."""
    churns: Mask
    """Whether the label picks that first ending."""
    is_seen_joining: Mask
    """False for those who may have been customers before the data starts."""

    @classmethod
    def of(cls, spells: Spells, batch: range, days: list[int]) -> Self:
        timeline = Timeline(spells.customer, spells.start, Rows.every(batch, days))
        latest = timeline.last.reshape(len(days), -1)
        # The position -1, of those who have no spell yet, picks what is appended here.
        decided, counts = np.append(spells.decided, -np.inf), np.append(spells.counts, False)
        bounds = np.array(days)[:, None]
        present = decided[latest] >= bounds
        left = present[:-1] & (decided[latest[:-1]] < bounds[1:])

        customers, positions = np.unique(spells.customer, return_index=True)
        first = np.full(len(batch), -1)
        first[customers - batch.start] = positions
        return cls(
            present,
            left,
            left_otherwise=left & ~counts[latest[:-1]],
            joined=np.append(spells.start, np.inf)[first],
            last_day=np.append(spells.decided, np.inf)[first],
            churns=counts[first],
            is_seen_joining=first >= 0,
        )
