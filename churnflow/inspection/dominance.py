"""A model whose AUC mostly comes from one column, such as whose contract is ending."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.schema.schema import Schema
from churnflow.target import minority_rows
from churnflow.text import listed

CARRIES = 0.8
"""The share of the model's lead over guessing that one yes/no split must reach alone."""

LEAST_DROP = 0.03
FEWEST_ROWS = 10
MOST_ROWS = 50_000
MOST_LEVELS = 20


@dataclass(frozen=True)
class Split:
    """The riskier side of one column: some levels, or a range. Blanks go to either."""

    column: str
    separation: float
    """The share of churners on that side, less the share of stayers."""
    blanks: bool
    levels: tuple[str, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def best(cls, cells: pd.Series, churned: Mask) -> Self:
        parts = pd.Series(np.where(churned, 1 / churned.sum(), -1 / (~churned).sum()))
        name, of_blanks = str(cells.name), parts[cells.isna()].sum()
        gains, bonus = parts.groupby(cells, observed=True).sum(), max(of_blanks, 0)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            risky = gains[gains > 0] if len(gains) <= MOST_LEVELS else gains[:0]
            return cls(name, risky.sum() + bonus, of_blanks > 0, tuple(risky.index), (1, 0))
        below, above = gains.cumsum(), gains[::-1].cumsum()
        if not max(below.max(), above.max()) > 0:
            return cls(name, bonus, of_blanks > 0, (), (1, 0))
        if below.max() >= above.max():
            return cls(name, below.max() + bonus, of_blanks > 0, (), (-np.inf, below.idxmax()))
        return cls(name, above.max() + bonus, of_blanks > 0, (), (above.idxmax(), np.inf))

    def holds(self, cells: pd.Series) -> Mask:
        is_level = isinstance(cells.dtype, pd.CategoricalDtype)
        inside = cells.isin(self.levels) if is_level else cells.between(*self.limits)
        return np.asarray(inside | (cells.isna() & self.blanks))

    def spelled(self, schema: Schema) -> str:
        low, high = self.limits
        sides = [schema.spell(self.column, level) for level in self.levels]
        if low < high:
            is_date, limit = schema.kinds[self.column] == "date", low if high == np.inf else high
            ways = ("later", "earlier") if is_date and schema.relative_dates else ("less", "more")
            sides.append(f"{schema.spell(self.column, limit)} or {ways[int(high == np.inf)]}")
        return f"{self.column} is {listed([*sides, *['blank'] * int(self.blanks)], 'or')}"


def dominance(
    train: Dataset, test: Dataset, tested: HoldoutEvaluation
) -> tuple[list[str], dict[str, float]]:
    """A sentence and figures, if it is so. The split is chosen on the training rows."""
    sample = train.take(np.random.default_rng(0).permutation(len(train))[:MOST_ROWS])
    splits = (Split.best(cells, sample.y == 1) for _, cells in sample.X.items())
    split = max(splits, key=lambda each: each.separation)
    inside, y, auc = split.holds(test.X[split.column]), test.y, tested.metrics["auc"]
    held = inside[y == 1].mean()
    alone = (held - inside[y == 0].mean()) / 2
    if alone < CARRIES * (auc - 0.5) or minority_rows(y[inside]) < FEWEST_ROWS:
        return [], {}
    within = HoldoutEvaluation(tested.scoring, tested.rows.take(inside))
    value, (low, high) = within.metrics["auc"], within.intervals["auc"]
    if value > auc - LEAST_DROP:
        return [], {}
    sentence = (
        f"One column carries most of that AUC: {held:.0%} of the churners are among the"
        f" {inside.sum():,} rows where {split.spelled(train.schema)}. Within those, the AUC is"
        f" {value:.3f} (95% interval {low:.3f} to {high:.3f})."
    )
    return [sentence], {"auc_within": value, "auc_within_low": low, "auc_within_high": high}
