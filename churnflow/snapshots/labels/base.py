"""What the label's table decides: who is in a snapshot, and what became of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import pandas as pd

from churnflow.arrays import Mask
from churnflow.notices import Notice
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Table


@dataclass(frozen=True)
class Plan:
    cutoffs: list[int]
    anchor: int
    """Only rows before this day choose the snapshot's columns."""
    labelled: bool


class Subject(ABC):
    """A log, contracts or events, as the label's table."""

    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        self.customers, self.store = customers, customers.store
        self.table, self.recipe = table, recipe
        self.counts: dict[str, int] = {}
        """Of lines, and of the rows that were left out, by reason."""
        self.endings: Endings | None = None

    @abstractmethod
    def period(self, others: list[Span]) -> Period:
        """The days that the data covers, given those of the other tables."""

    @abstractmethod
    def lives(self, period: Period) -> Lives:
        """Who has left by the end of the data."""

    def open_account(self, endings: Endings) -> None:
        """From here on, enter the table's endings. A log has none."""
        self.endings = endings

    @abstractmethod
    def cohort(self, batch: range, plan: Plan) -> pd.DataFrame:
        """Some customers' rows, by cutoff and customer, with the label if there is one."""

    @abstractmethod
    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> list[Notice]:
        """`rates` has each cutoff's customers, churners and churn rate, if the label is churn."""

    def count(self, reason: str, left_out: Mask | pd.Series) -> None:
        if rows := int(left_out.sum()):
            self.counts[reason] = self.counts.get(reason, 0) + rows
