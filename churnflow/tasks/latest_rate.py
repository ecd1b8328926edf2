"""A churn rate that has moved since the training rows. The model is stored at the newer one.

The ranking can only be learned from earlier periods, but whom a call pays for depends on the rate
of today. One shift of the log-odds takes that from the holdout, as `recalibrate` does from a list.
"""

import pandas as pd
from scipy.stats import binom

from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.scoring import ScoredRows
from churnflow.notices import Notice
from churnflow.tasks.calibration import rates

STEEPEST_FALL = 1 / 3
"""A rate under this share of every earlier period's is more often unfinished than real."""

BEYOND_CHANCE = 0.001


def require_complete_outcomes(split: HoldoutSplit) -> None:
    """A window that has not closed lacks most of its events, and the model would take that rate."""
    train, test = split.train, split.test
    if train.times is None or test.times is None:
        return
    rarer = int(train.y.mean() <= 0.5)
    lowest = pd.Series(train.y == rarer).groupby(train.times).mean().min()
    latest = test.y[test.times == test.times.max()]
    events = (latest == rarer).sum()
    is_steep = events < STEEPEST_FALL * lowest * len(latest)
    if is_steep and binom.cdf(events, len(latest), lowest) < BEYOND_CHANCE:
        raise InputError(
            f"{test.name}: {latest.mean():.1%} churned in the latest period, against"
            f" {train.y.mean():.1%} before, and no earlier period comes near that. If its outcomes"
            " are not all in yet, leave that period out. If they are, give the rate that you expect"
            " from now on in --base-rate."
        )


def shift_notice(split: HoldoutSplit, unshifted: ScoredRows) -> Notice:
    predicted, rate, _, _ = rates(unshifted).values()
    found = f"--base-rate is {rate:.1%}" if unshifted.base_rate else f"{rate:.1%} churned"
    text = (
        f"In {split.description}, the model predicted {predicted:.1%} churn and {found}. Its"
        " probabilities were shifted to that rate, which leaves the ranking as it was."
    )
    if not unshifted.base_rate:
        text += " If you expect another rate from now on, give it in --base-rate."
    return Notice("rate_moved", text)
