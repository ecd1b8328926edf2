"""Durations as a churn table: customers on some day, and whether they left within a horizon of it.

That is what a list is about, so its profit, and what `monitor` may expect of it, are measured here.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.curves import Curves
from churnflow.data.dataset import Dataset
from churnflow.evaluation.scoring import ScoredRows
from churnflow.learners.hazards.life_table import resolution
from churnflow.stats.censoring import FollowUp
from churnflow.target import Target

MOST_WINDOWS = 200_000

RISK_BANDS = 10


@dataclass(frozen=True, eq=False)
class Windows:
    """Every array has an entry a window. Each window's outcome is known."""

    row: Ints
    start: Floats
    """The customer's duration when it opens."""
    left: Mask
    horizon: float

    @classmethod
    def from_entry(cls, target: Target, horizon: float) -> Self:
        """One window a row, which opens when the row does."""
        return cls._known(target, np.arange(len(target)), target.entries, horizon)

    @classmethod
    def throughout(cls, target: Target, horizon: float) -> Self:
        """Windows all along each row's stay, since a list meets customers at any tenure."""
        followed, step = target.values - target.entries, resolution(target.values)
        spacing = horizon * np.ceil(followed.sum() / horizon / MOST_WINDOWS).clip(min=1)
        # The first opens by lot, or all would start at the same few tenures.
        first = np.floor(np.random.default_rng(0).random(len(target)) * spacing / step) * step
        counts = np.ceil((followed - first) / spacing).clip(min=first == 0).astype(np.int64)
        row = np.arange(len(target)).repeat(counts)
        number = np.arange(len(row)) - (counts.cumsum() - counts)[row]
        return cls._known(target, row, (target.entries + first)[row] + number * spacing, horizon)

    @classmethod
    def _known(cls, target: Target, row: Ints, start: Floats, horizon: float) -> Self:
        """Keep the windows that would have been followed to their end, whatever happened in them.

        Dropping just the censored would leave too many leavers, so as many of those go by lot.
        """
        follow_up = FollowUp(target.values[row] - start, target.ended[row])
        chances = follow_up.weights_at(horizon) * follow_up.chance_to_reach(horizon)
        kept = np.random.default_rng(1).random(len(row)) < chances
        return cls(row[kept], start[kept], follow_up.left_by(horizon)[kept], horizon)

    def like_the_present(self, target: Target, scores: Floats) -> Self:
        """Drop and repeat windows, until each band of risk is as common as among today's customers.

        The past has another mix: in a growing company, too few windows are of risky newcomers.
        """
        curves, present = Curves.of(scores), ~target.ended
        if not (present.any() and len(self.row)):
            return self
        risks = curves.take(self.row).risk(self.start, self.horizon)
        today = curves.take(present).risk(target.values[present], self.horizon)
        edges = np.unique(np.quantile(risks, np.arange(1, RISK_BANDS) / RISK_BANDS))
        band = edges.searchsorted(risks)
        wanted = np.bincount(edges.searchsorted(today), minlength=len(edges) + 1) / len(today)
        copies = len(band) * wanted[band] / np.bincount(band)[band]
        # Rounding a running sum keeps the leavers' and the stayers' share of each band.
        order = np.lexsort([band, self.left])
        counts = np.diff(np.round(np.r_[0, copies[order].cumsum()])).astype(np.int64)
        kept = np.sort(order.repeat(counts))
        if len(np.unique(self.left[kept])) < 2:
            return self
        return replace(self, row=self.row[kept], start=self.start[kept], left=self.left[kept])

    def scored(self, rows: ScoredRows) -> ScoredRows:
        """Each window's outcome, beside the risk that the row's curve gives it."""
        risks = Curves.of(rows.scores).take(self.row).risk(self.start, self.horizon)
        groups = self._groups(rows.groups)
        return ScoredRows(self._target(rows.target), risks, float(self.left.mean()), groups)

    def dataset(self, rows: Dataset) -> Dataset:
        """A row for each window."""
        target, groups = self._target(rows.target), self._groups(rows.groups)
        return replace(rows.take(self.row), target=target, groups=groups)

    def _target(self, durations: Target) -> Target:
        weight = None if durations.weight is None else durations.weight[self.row]
        return Target(self.left.astype(np.int64), weight=weight)

    def _groups(self, groups: Ints | None) -> Ints:
        """A customer's windows are not independent."""
        return self.row if groups is None else groups[self.row]
