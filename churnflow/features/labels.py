"""What each customer did in the days from a cutoff to the end of the horizon."""

import numpy as np
import pandas as pd

from churnflow.features.log import NO_CATEGORY, Log
from churnflow.options.snapshot import SnapshotOptions

CHURN = "churn"
NEXT_CATEGORY = "next_category"


def labels_at(log: Log, cutoff: int, features: pd.DataFrame, options: SnapshotOptions) -> pd.Series:
    """The label of each customer in `features`, named as its column. Blank if there is none."""
    window = log.purchases[log.purchases["day"].between(cutoff, cutoff + options.horizon - 1)]
    if options.label == "next":
        # Purchases are sorted by time and then falling amount, so ties go to the largest line.
        first = window[window["category"] != NO_CATEGORY].groupby("customer")["category"].first()
        names = first.map(dict(enumerate(log.categories or ()))).astype("str")
        return names.reindex(features.index).rename(NEXT_CATEGORY)
    spend = window.groupby("customer")["amount"].sum().reindex(features.index, fill_value=0.0)
    left = spend == 0
    if options.label == "partial":
        # A newcomer's spend is spread over a whole horizon, or one visit would set a daily rate.
        days = np.maximum(features["duration_since_first"], options.horizon)
        usual = features["general_spend"] * (options.horizon / days)
        left |= spend.round(4) < (options.share * usual).round(4)
    return left.astype(np.int64).rename(CHURN)
