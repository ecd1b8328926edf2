"""The rows of a table that had a campaign, which a model can learn from."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.schema.treatment import HELD_OUT, OUTSIDE, TREATED, Treatment


@dataclass(frozen=True, eq=False)
class Arms:
    raw: RawTable
    """The rows that are kept."""
    treated: Ints | None = None
    stands_for: Ints | None = None

    def at(self, lines: Ints) -> tuple[Ints | None, Ints | None]:
        rows = np.searchsorted(self.raw.lines, lines)
        treated, stands_for = (
            None if each is None else each[rows] for each in (self.treated, self.stands_for)
        )
        return treated, stands_for


def arms_of(raw: RawTable, offers: Treatment | None, time: str | None) -> Arms:
    """A randomised campaign keeps its two arms. Otherwise all are kept who got no offer."""
    if offers is None or not (offers.randomised or raw.find(offers.column)):
        offers = Treatment.of_lists(raw)
    if offers is None:
        return Arms(raw)
    arms = offers.arms(raw)
    if offers.randomised:
        kept = arms != OUTSIDE
        note = f"{(~kept).sum():,} rows of {raw.name} are in neither arm, and were left out."
        return Arms(_noting(raw, kept, note), treated=arms[kept])
    kept = arms != TREATED
    periods = RawColumn(raw, time).codes if time and raw.find(time) else np.zeros_like(arms)
    stands_for = with_the_treated(arms, periods)[kept]
    note = f"{(~kept).sum():,} rows of {raw.name} got an offer, and were left out."
    if stands_for.sum() > kept.sum():
        note += " The controls stand for them."
    if alone := len(raw) - stands_for.sum():
        note += (
            f" No control group stands for {alone:,} of them. If they were the riskiest, the model"
            " has seen few like them, and its test understates the lift and the profit."
        )
    return Arms(_noting(raw, kept, note), stands_for=stands_for if stands_for.max() > 1 else None)


def with_the_treated(arms: Ints, periods: Ints) -> Ints:
    """Each period's treated are shared out among its controls, in whole numbers."""
    held_out = pd.Series(arms == HELD_OUT).groupby(periods)
    treated = pd.Series(arms == TREATED).groupby(periods).transform("sum")
    size, place = held_out.transform("sum").clip(lower=1), held_out.cumsum()
    shared = place * treated // size - (place - 1) * treated // size
    return np.where(arms == HELD_OUT, 1 + shared, 1)


def _noting(raw: RawTable, kept: Mask, note: str) -> RawTable:
    return (
        raw
        if kept.all()
        else replace(raw.take(kept), notes=(*raw.notes, Notice("rows_left_out", note)))
    )
