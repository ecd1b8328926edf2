"""The rows of a table that had a campaign, which a model can learn from."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.schema.treatment import HELD_OUT, OUTSIDE, TREATED, Treatment
from churnflow.target import Target

OFFERED_LEFT_OUT = "offered_left_out"


@dataclass(frozen=True, eq=False)
class Arms:
    raw: RawTable
    """The rows that are kept."""
    treated: Ints | None = None
    weight: Ints | None = None
    """As in `Target`."""

    def given_to(self, target: Target, lines: Ints) -> Target:
        """The target of the rows on these `lines` of the file, with their arms and weights."""
        rows = np.searchsorted(self.raw.lines, lines)
        return replace(
            target,
            arm=None if self.treated is None else self.treated[rows],
            weight=None if self.weight is None else self.weight[rows],
        )


def arms_of(raw: RawTable, treatment: Treatment | None, time: str | None) -> Arms:
    """A randomised campaign keeps its two arms. Otherwise all are kept who got no offer."""
    if treatment is None or not (treatment.randomised or raw.find(treatment.column)):
        treatment = Treatment.of_lists(raw)
    if treatment is None:
        return Arms(raw)
    arms = treatment.arms(raw)
    if treatment.randomised:
        kept = arms != OUTSIDE
        note = f"{(~kept).sum():,} rows of {raw.name} are in neither arm, and were left out."
        return Arms(_noting(raw, kept, Notice("rows_left_out", note)), treated=arms[kept])
    kept = arms != TREATED
    periods = RawColumn(raw, time).codes if time and raw.find(time) else np.zeros_like(arms)
    weight = control_weights(arms, periods)[kept]
    note = f"{(~kept).sum():,} rows of {raw.name} got an offer, and were left out."
    if weight.sum() > kept.sum():
        note += " The controls stand for them."
    if alone := len(raw) - weight.sum():
        note += (
            f" No control group stands for {alone:,} of them. If they were the riskiest, the model"
            " has seen few like them, and its test understates the lift and the profit."
        )
    others = _noting(raw, kept, Notice(OFFERED_LEFT_OUT, note))
    return Arms(others, weight=weight if weight.max() > 1 else None)


def control_weights(arms: Ints, periods: Ints) -> Ints:
    """Each period's treated are shared out among its controls, in whole numbers."""
    held_out = pd.Series(arms == HELD_OUT).groupby(periods)
    treated = pd.Series(arms == TREATED).groupby(periods).transform("sum")
    size, place = held_out.transform("sum").clip(lower=1), held_out.cumsum()
    # Differences of a running total, so that the shares add up to exactly the treated.
    shared = place * treated // size - (place - 1) * treated // size
    return np.where(arms == HELD_OUT, 1 + shared, 1)


def _noting(raw: RawTable, kept: Mask, note: Notice) -> RawTable:
    if kept.all():
        return raw
    return replace(raw.take(kept), notes=(*raw.notes, note))
