"""A model whose AUC mostly comes from one column, such as whose contract is ending."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.inspection.bins import Bins
from churnflow.inspection.conditions import Condition
from churnflow.inspection.wording import Wording
from churnflow.target import minority_rows

CARRIES = 0.8
"""The share of the model's lead over guessing that one yes/no split must reach alone."""

LEAST_DROP = 0.03
"""It is worth saying if the AUC within that split is so much lower."""

FEWEST_ROWS = 10
ROWS_A_CLASS = 10_000


@dataclass(frozen=True)
class Dominance:
    sentence: str
    figures: dict[str, float]


class Side(NamedTuple):
    """The riskier side of one column."""

    separation: float
    """The share of the churners who are on it, less the share of the stayers."""
    condition: Condition


def dominance(train: Dataset, test: Dataset, tested: HoldoutEvaluation) -> Dominance | None:
    """What to say if one condition, chosen on the training rows, gives most of the AUC."""
    # Each class is sampled apart, or rare churners would be too few to choose the condition by.
    random, classes = np.random.default_rng(0), (np.flatnonzero(train.y == each) for each in (0, 1))
    sample = train.take(np.concatenate([random.permutation(own)[:ROWS_A_CLASS] for own in classes]))
    wordings = Wording.of(train.schema)
    sides = (_riskier_side(cells, sample, wordings[name]) for name, cells in sample.X.items())
    condition = max(sides, key=lambda each: each.separation).condition
    inside, y, auc = condition.holds(test.X), test.y, tested.metrics["auc"]
    held = inside[y == 1].mean()
    lead_alone = (held - inside[y == 0].mean()) / 2
    if lead_alone < CARRIES * (auc - 0.5) or minority_rows(y[inside]) < FEWEST_ROWS:
        return None
    within = HoldoutEvaluation(tested.scoring, tested.rows.take(inside))
    value, (low, high) = within.metrics["auc"], within.intervals["auc"]
    if value > auc - LEAST_DROP:
        return None
    sentence = (
        f"One column carries most of that AUC: {held:.0%} of the churners are among"
        f" {inside.sum():,} rows ({condition.phrase(wordings[condition.column])}). Within those,"
        f" the AUC is {value:.3f} (95% interval {low:.3f} to {high:.3f})."
    )
    return Dominance(
        sentence, {"auc_within": value, "auc_within_low": low, "auc_within_high": high}
    )


def _riskier_side(cells: pd.Series, sample: Dataset, wording: Wording) -> Side:
    churned = sample.y == 1
    customers = np.arange(len(sample)) if sample.groups is None else sample.groups
    bins = Bins.of(cells, wording, customers, at_common_values=True)
    parts = np.where(churned, 1 / max(churned.sum(), 1), -1 / max((~churned).sum(), 1))
    gains = np.bincount(bins.codes, parts, len(bins))
    known = np.arange(bins.other)
    if bins.cuts is None:
        chosen = known[gains[known] > 0]
    else:
        # The gains below a cut and above it add up to the same, so the best cuts are the extremes.
        below = np.r_[0, gains[known].cumsum()]
        ends = known[: below.argmax()], known[below.argmin() :]
        chosen = max(ends, key=lambda each: gains[each].sum())
    if gains[bins.blank] > 0:
        chosen = np.r_[chosen, bins.blank]
    return Side(gains[chosen].sum(), bins.condition(chosen))
