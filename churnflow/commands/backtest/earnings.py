"""What a replay's calls would have earned, given who really churned."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.stats.intervals import Estimate
from churnflow.terms import Terms


@dataclass(frozen=True)
class Profit:
    value: float
    low: float
    high: float

    def figures(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def stakes(terms: Terms, y: Ints) -> pd.DataFrame:
    """Return what a call to each row `earned`, and would have `if_stayer` and `if_churner`."""
    risks = {
        "earned": y.astype(float),
        "if_stayer": np.zeros(len(y)),
        "if_churner": np.ones(len(y)),
    }
    return pd.DataFrame({name: terms.profit_at_risk(risk) for name, risk in risks.items()})


def profit_of(rows: pd.DataFrame, calls: Ints, customers: Ints) -> Profit:
    """Add up the `stakes` of the calls, with a 95% interval for the luck in who churned.

    `calls` is 1 for a call and 0 for none. For one list's lead over another it is the difference
    of theirs, so that the calls which both make add no noise. A customer's periods count together.
    """
    made = calls != 0
    if not made.any():
        return Profit(0.0, 0.0, 0.0)
    amounts = rows[made].mul(calls[made], axis="index")
    # The number of calls on each side is given, so only the spread within a side is luck.
    usual = amounts["earned"].groupby(calls[made]).transform("mean")
    possible = amounts[["if_stayer", "if_churner"]].sub(usual, axis="index").to_numpy().ravel()
    steps = -_typical(-possible[possible < 0]), _typical(possible[possible > 0])
    total = float(amounts["earned"].sum())
    estimate = Estimate(total, np.asarray(amounts["earned"] - usual), steps)
    return Profit(total, *estimate.interval(pd.factorize(customers[made])[0]))


def _typical(sizes: Floats) -> float:
    """Return a mean in which the large count most, as they do in the error of a sum."""
    return float(np.average(sizes, weights=sizes)) if len(sizes) else 0.0
