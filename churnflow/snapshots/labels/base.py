"""What each kind of label must provide."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Mask
from churnflow.notices import Notice
from churnflow.schema.label import DURATION
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.labels.membership import Membership
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows

CHURN, NEXT_CATEGORY, SPEND = LABELS = ("churn", "next_category", "spend")
"""The columns in which a snapshot may have its label."""


@dataclass(frozen=True)
class Plan:
    """The cutoffs of a snapshot, and whether it has a label."""

    cutoffs: list[int]
    labelled: bool
    endings: Endings
    """The account in which a labeller enters the endings that it meets."""
    followed_until: int | None = None
    """If the label is a duration: the day at which it is censored."""

    def durations(
        self, rows: Rows, last_days: Floats, counts: Mask
    ) -> dict[str, Array | pd.Series]:
        """The label of customers with these last days. An ending that `counts` is churn.

        Any other ending censors the duration. The last day is a part of it, so one who churns
        within a horizon of 30 days has a duration of 30 at most.
        """
        assert self.followed_until is not None
        days = np.minimum(last_days + 1, self.followed_until) - rows.cutoff
        churns = counts & (last_days < self.followed_until)
        return {DURATION: days.astype(np.int64), CHURN: churns.astype(np.int64)}


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows that a batch of customers gives the snapshot, and their labels by column."""

    rows: Rows
    labels: dict[str, Array | pd.Series] = field(default_factory=dict)


class Labeller(ABC):
    """Reads from the label's table who is a customer at each cutoff, and what became of them.

    There is one for each kind of table: purchases, contracts and events.
    """

    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        self.customers, self.store = customers, customers.store
        self.table, self.recipe = table, recipe
        self.counts: Counter[str] = Counter()
        """A log's lines by heading, and the rows that were left out by reason."""

    @abstractmethod
    def period(self, others: list[Span]) -> Period:
        """The days that the data covers, given those of the other tables."""

    @abstractmethod
    def lives(self, period: Period) -> Lives:
        """Each customer's first and last day, which tell who has left by the end of the data."""

    @abstractmethod
    def cohort(self, batch: range, plan: Plan) -> Cohort:
        """The rows of some customers, with their labels if the plan has any."""

    @abstractmethod
    def membership(self, batch: range, days: list[int]) -> Membership:
        """Who among some customers is one on each of the `days`, and who leaves in between."""

    def revenue(self, batch: range, rows: Rows) -> Floats | None:
        """What each row's customer brings at its cutoff, or None if the label names no amounts."""
        return None

    @property
    def terms_end_on_the_eve(self) -> bool:
        """Whether so many terms ended on the eve of a cutoff that the labels are of no use."""
        return False

    def unseen_endings(self) -> dict[str, int]:
        """The number of endings that never reach `cohort`, by their fate. A log has none."""
        return {}

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> Iterable[Notice]:
        """Signs that the labels are wrong, once all are made. The gravest stop the snapshot.

        `rates` has each cutoff's `customers`, `churners` and `churn_rate`, if the label is churn.
        """
        return ()

    def count_left_out(self, reason: str, rows: Mask) -> None:
        if rows.any():
            self.counts[reason] += int(rows.sum())
