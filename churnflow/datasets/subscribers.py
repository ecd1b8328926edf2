"""Made-up subscribers, whose true chance of leaving in each month of their tenure is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from churnflow.arrays import Floats

HISTORY, LONGEST_LIFE = 48, 240
"""In months: since the company began, and how far the true lives go."""


class Subscribers:
    """Many leave in their first months, and those on a yearly plan mostly when it is renewed."""

    def __init__(self, customers: int = 6000, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        seats = 1 + random.poisson(random.gamma(0.8, 2.5, customers))
        self._known = pd.DataFrame(
            {
                "customer_id": np.arange(1001, 1001 + customers),
                "plan": random.choice(["Monthly", "Yearly"], customers, p=[0.6, 0.4]),
                "channel": random.choice(["Advert", "Referral", "Search"], customers),
                "age": random.integers(18, 75, customers),
                "seats": seats,
                "monthly_fee": 9.0 * seats + random.choice([0, 5], customers),
            }
        )
        self._months_since_joining = random.integers(1, HISTORY + 1, customers)
        leaves = random.random(self.hazards.shape) < self.hazards
        self._lives = np.where(leaves.any(axis=1), leaves.argmax(axis=1) + 1, LONGEST_LIFE + 1)

    @property
    def hazards(self) -> Floats:
        """(customers, months): the chance to leave in each month of tenure, having reached it."""
        known, month = self._known, np.arange(1, LONGEST_LIFE + 1)
        own = known["channel"].map({"Advert": 0.7, "Referral": -0.6, "Search": 0.0})
        own -= 0.025 * (known["age"] - 45) + 0.15 * np.log(known["seats"])
        by_month = np.where(
            (known["plan"] == "Yearly").to_numpy()[:, None],
            np.where(month % 12 == 0, 2.0, -1.6),
            0.9 * np.exp(-month / 4),
        )
        return np.asarray(expit(-3.6 + own.to_numpy()[:, None] + by_month))

    def table(self, months_later: int = 0) -> pd.DataFrame:
        """Everyone who had joined by then. A negative number of months gives an earlier export."""
        followed = self._months_since_joining + months_later
        outcomes = {"months": np.minimum(self._lives, followed), "churn": self._lives <= followed}
        table = self._known.assign(**outcomes).astype({"churn": int})
        return table[followed > 0]


def demo_subscribers(customers: int = 6000, seed: int = 0) -> pd.DataFrame:
    """Everyone who has subscribed in four years: for how many `months`, and whether they `churn`ed.

    >>> list(demo_subscribers(100))
    ['customer_id', 'plan', 'channel', 'age', 'seats', 'monthly_fee', 'months', 'churn']

    Parameters
    ----------
    customers : the number of rows.
    seed : the same seed gives the same table.
    """
    return Subscribers(customers, seed).table()
