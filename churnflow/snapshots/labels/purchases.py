"""What each customer of a log did in the days from a cutoff to the end of the horizon."""

import numpy as np
import pandas as pd

from churnflow.snapshots.features.purchases import NO_CATEGORY, Lines
from churnflow.snapshots.recipe.model import Recipe

CHURN = "churn"
NEXT_CATEGORY = "next_category"


def labels_at(lines: Lines, cutoff: int, features: pd.DataFrame, recipe: Recipe) -> pd.Series:
    """The label of each customer in `features`, named as its column. Blank if there is none."""
    label, horizon = recipe.label, int(recipe.horizon.after(cutoff)) - cutoff
    window = lines.purchases[lines.purchases["day"].between(cutoff, cutoff + horizon - 1)]
    if label.kind == "next":
        # Purchases are sorted by time and then falling amount, so ties go to the largest line.
        first = window[window["category"] != NO_CATEGORY].groupby("customer")["category"].first()
        names = first.map(dict(enumerate(lines.categories or ()))).astype("str")
        return names.reindex(features.index).rename(NEXT_CATEGORY)
    spend = window.groupby("customer")["amount"].sum().reindex(features.index, fill_value=0.0)
    left = spend == 0
    if label.kind == "partial":
        # A newcomer's spend is spread over a whole horizon, or one visit would set a daily rate.
        days = np.maximum(features["duration_since_first"], horizon)
        usual = features["general_spend"] * (horizon / days)
        left |= spend.round(4) < (label.share * usual).round(4)
    return left.astype(np.int64).rename(CHURN)
