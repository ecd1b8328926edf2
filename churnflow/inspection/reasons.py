"""Why each customer is on the list: the values that raise their prediction most, in words."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import chain, islice

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.inspection.contributions import Contributions
from churnflow.inspection.remarks import Remarks
from churnflow.inspection.similarity import similar_sets
from churnflow.inspection.wording import Wording, figure, words
from churnflow.model.profile import ColumnProfile
from churnflow.schema.schema import Schema

LEAST_CONTRIBUTION = 0.001

LEAST_SHARE, LEAST_SHARE_IF_MIDDLING = 0.15, 0.5
"""A reason has this share of its row's strongest contribution, since less is mostly the model's
noise. A middling number tells an agent nothing, unless it matters much, as a code may."""

HIGH_VALUE = 1.25
"""A customer's value is a reason from this multiple of the typical one."""

CAUTION = "Reasons are associations that the model found, not causes."


@dataclass(frozen=True)
class Reason:
    contribution: float
    column: str
    text: str


@dataclass(frozen=True, eq=False)
class Worth:
    """What the listed customers are worth, where the list is ranked by a --value column too."""

    column: str
    values: pd.Series
    """It is indexed as the list is."""
    typical: float

    def reason(self, row: Hashable, predicted: float) -> Reason | None:
        """The customer's value, if it is high enough to help explain their place."""
        value = self.values[row]
        if not value >= HIGH_VALUE * self.typical or predicted < LEAST_CONTRIBUTION:
            return None
        # A call gains the prediction times the value. So with a typical value it would gain as
        # little as if the prediction were lower by this much, which puts both on one scale.
        contribution = predicted * (1 - self.typical / value)
        typical = figure(float(f"{self.typical:.2g}"))
        said = f"{words(self.column)} is {figure(value)}; typically {typical}"
        return Reason(contribution, self.column, f"worth more than most: {said}")


class Reasons:
    """Puts a model's contributions into words.

    Columns that say nearly the same add up their contributions, and the strongest speaks for them.
    """

    def __init__(self, schema: Schema, profiles: Sequence[ColumnProfile]) -> None:
        wordings = Wording.of(schema)
        self._names = [each.name for each in profiles]
        self._sets = similar_sets(profiles)
        self._bonuses = np.array([wordings[name].bonus for name in self._names])
        self._remarks = [Remarks(wordings[each.name], each) for each in profiles]

    def table(
        self,
        X: pd.DataFrame,
        found: Contributions,
        count: int,
        worth: Worth | None = None,
        days: Floats | None = None,
    ) -> pd.DataFrame:
        """The `count` strongest reasons of each row. They are blank where it has fewer.

        `days` has the day from which each row's dates were counted, if the model has dates.
        """
        totals = np.array([found.by_column[columns].sum(axis=0) for columns in self._sets]).T
        strengths = found.by_column.T * self._bonuses
        texts = np.full((len(X), count), "", dtype=object)
        for row, (index, *cells) in enumerate(X.itertuples(name=None)):
            today = None if days is None else days[row]
            reasons = self._of_row(cells, totals[row], strengths[row], today)
            value = worth.reason(index, found.predicted[row]) if worth else None
            if value:
                others = (each for each in reasons if each.column != value.column)
                reasons = iter(merge([value], others, key=lambda each: -each.contribution))
            for place, reason in enumerate(islice(reasons, count)):
                texts[row, place] = reason.text
        return pd.DataFrame(texts, X.index, [f"reason_{n + 1}" for n in range(count)], dtype="str")

    def _of_row(
        self, cells: list[object], totals: Floats, strengths: Floats, today: float | None
    ) -> Iterator[Reason]:
        """A row's reasons, the strongest first."""
        least = max(LEAST_CONTRIBUTION, LEAST_SHARE * totals.max())
        for place in np.argsort(-totals, kind="stable")[: (totals >= least).sum()]:
            raising = self._sets[place][strengths[self._sets[place]] > 0]
            ordered = raising[np.argsort(-strengths[raising], kind="stable")]
            by_strength = [c for c in ordered if not self._remarks[c].is_common(cells[c])]
            telling = (c for c in by_strength if not self._remarks[c].is_middling(cells[c]))
            matters_much = totals[place] >= LEAST_SHARE_IF_MIDDLING * totals.max()
            column = next(chain(telling, by_strength if matters_much else []), None)
            if column is not None:
                text = self._remarks[column].on(cells[column], today)
                yield Reason(totals[place], self._names[column], text)
