"""A made-up subscription business in six tables, whose true churn probabilities are known."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from churnflow.arrays import Array, Floats, Ints

MONTHS = np.arange("2023-07", "2026-04", dtype="datetime64[M]")
CAMPAIGN = np.datetime64("2026-01")
PLANS = {"plan_id": [1, 2, 3], "plan": ["Monthly", "Annual", "Family"], "screens": [1, 2, 5]}
PRICES = np.array([14.0, 11.0, 19.0])
NEVER = np.datetime64("NaT", "D")


class Events(NamedTuple):
    who: Ints
    day: Array


class DemoCompany:
    """A business that is simulated a month at a time, from July 2023 to the end of `until`.

    Who leaves in a month depends only on what the tables then hold: billing tickets, failed
    payments, little use, a price rise and the end of a term.

    The `offered` ids get a discount on 1 January 2026. For that month it keeps most of those who
    have trouble with money, and reminds those who hardly use the service to cancel it.
    """

    # The arrays have an entry for each customer, past or future, and `who` indexes them.

    def __init__(
        self,
        customers: int = 3000,
        seed: int = 0,
        until: str = "2025-12",
        offered: Collection[int] = (),
    ) -> None:
        random = self._random = np.random.default_rng(seed)
        self._rows: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._ids = np.arange(1001, 1001 + customers)
        # Half join in the first six months, so that the earliest snapshots have customers.
        early = random.random(customers) < 0.5
        self._joined = random.integers(np.where(early, 6, (MONTHS < CAMPAIGN).sum()))
        self._billing_day = random.integers(3, 28, customers)
        self._plan = random.choice(3, customers, p=[0.4, 0.4, 0.2])
        self._price, self._rise = PRICES[self._plan], np.zeros(customers)
        self._keenness, self._trouble = random.gamma(4, 1, customers), random.gamma(1, 1, customers)
        self._contract, self._left = np.zeros(customers, np.int64), np.full(customers, NEVER)
        self._cancelled: dict[int, np.datetime64] = {}
        self._region = random.choice(["North", "East", "South", "West"], customers)
        self._born = np.datetime64("1950-01-01") + random.integers(20_000, size=customers)
        self._months_lived = 0
        for month in MONTHS[np.datetime64(until, "M") >= MONTHS]:
            self._live(offered if month == CAMPAIGN else ())
        self.tables = self._tables()

    def live(self, offered: Collection[int] = ()) -> None:
        """Go on for another month, on whose first day the `offered` ids get the discount."""
        self._live(offered)
        self.tables = self._tables()

    @property
    def risks(self) -> pd.DataFrame:
        """Each subscriber's `probability` of leaving in each month, and that `without_offer`."""
        return pd.concat(self._rows["risks"], ignore_index=True)

    def _live(self, offered: Collection[int]) -> None:
        """Simulate the next month: some leave, some renew or join, and all use the service."""
        random, month = self._random, self._months_lived
        first = MONTHS[month].astype("datetime64[D]")
        staying = np.flatnonzero((self._joined < month) & np.isnat(self._left))
        is_due = (self._plan > 0) & ((month - self._joined) % 12 == 0)
        log_odds = self._log_odds(first) + np.where(is_due, 2, 0)
        without_offer = expit(log_odds)[staying]
        if len(offered):
            log_odds += np.where(np.isin(self._ids, list(offered)), self._response(first), 0)
        risk = expit(log_odds)[staying]
        known = {"probability": risk, "without_offer": without_offer}
        self._add("risks", customer_id=self._ids[staying], cutoff=first, **known)

        leaving = staying[random.random(len(staying)) < risk]
        self._left[leaving] = first + self._billing_day[leaving] - 1
        # Whoever leaves at the end of a term just does not renew. The others cancel.
        early = leaving[~is_due[leaving]]
        self._cancelled |= dict(zip(self._contract[early], self._left[early], strict=True))

        renewing = staying[is_due[staying] & np.isnat(self._left[staying])]
        self._rise[renewing] = random.choice([0, 2], len(renewing))
        self._price[renewing] += self._rise[renewing]
        joining = np.flatnonzero(self._joined == month)
        self._sign(np.concatenate([renewing, joining]), month)
        self._use(staying, month)
        self._months_lived += 1

    def _log_odds(self, cutoff: np.datetime64) -> Floats:
        """Return each customer's log-odds of leaving in the month, without an offer."""
        return (
            -4.4
            + 1.1 * np.minimum(self._recent("tickets", cutoff - 90, "topic == 'Billing'"), 3)
            + 1.3 * np.minimum(self._recent("payments", cutoff - 90, "outcome == 'Failed'"), 2)
            + 0.5 * np.maximum(3 - self._recent("visits", cutoff - 30, "minutes > 0"), 0)
            + 0.3 * self._rise
        )

    def _response(self, cutoff: np.datetime64) -> Floats:
        """Return what the offer would add to each customer's log-odds."""
        troubles = self._recent("tickets", cutoff - 90, "topic == 'Billing'")
        troubles += self._recent("payments", cutoff - 90, "outcome == 'Failed'")
        asleep = self._recent("visits", cutoff - 30, "minutes > 0") < 2
        return np.select([asleep, troubles > 0], [1.2, -2.0], 0)

    def _recent(self, table: str, since: np.datetime64, query: str) -> Ints:
        """Count each customer's rows that match the query, from a day within four months."""
        if not self._rows[table]:
            return np.zeros_like(self._ids)
        rows = pd.concat(self._rows[table][-4:], ignore_index=True)
        who = rows.loc[(rows["day"] >= since) & rows.eval(query), "who"]
        return np.bincount(who, minlength=len(self._ids))

    def _sign(self, who: Ints, month: int) -> None:
        """Start a subscription for each. The monthly plan has no term, and the others a year's."""
        self._contract[who] = self._contract.max() + 1 + np.arange(len(who))
        day = self._billing_day[who].astype("timedelta64[D]")
        self._add(
            "subscriptions",
            subscription_id=self._contract[who],
            customer_id=self._ids[who],
            plan_id=self._plan[who] + 1,
            starts=MONTHS[month] + day,
            ends=np.where(self._plan[who] > 0, MONTHS[month] + 12 + day - 1, NEVER),
            price=self._price[who],
        )

    def _use(self, staying: Ints, month: int) -> None:
        """Add the month's visits, tickets and payments."""
        random, first = self._random, MONTHS[month].astype("datetime64[D]")
        length = ((MONTHS[month] + 1).astype("datetime64[D]") - first).astype(int)

        def events(rate: Floats) -> Events:
            who = np.repeat(staying, random.poisson(rate[staying]))
            day = first + random.integers(length, size=len(who))
            # A comparison with NaT is false, so this keeps every day of those who never leave.
            in_time = ~(day > self._left[who])
            return Events(who[in_time], day[in_time])

        who, day = events(self._keenness * random.gamma(4, 0.25, len(self._ids)))
        self._add("visits", who=who, day=day, minutes=1 + random.poisson(25, len(who)))
        who, day = events(0.2 * self._trouble)
        topic = random.choice(["Billing", "Technical", "Content"], len(who))
        self._add(
            "tickets", who=who, day=day, topic=topic, closed_on=day + random.poisson(4, len(who))
        )
        who = staying[np.isnat(self._left[staying])]
        self._add(
            "payments",
            who=who,
            subscription_id=self._contract[who],
            day=first + self._billing_day[who],
            amount=self._price[who],
            outcome=np.where(random.random(len(who)) < 0.06, "Failed", "Paid"),
        )

    def _add(self, table: str, **columns: object) -> None:
        self._rows[table].append(pd.DataFrame(columns))

    def _tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables as they stand at the end of the last month that was lived."""
        contracts, visits, tickets, payments = (
            pd.concat(self._rows[name], ignore_index=True)
            for name in ("subscriptions", "visits", "tickets", "payments")
        )
        for events in visits, tickets:
            events.insert(0, "customer_id", self._ids[events.pop("who")])
        next_month = MONTHS[0] + self._months_lived
        tickets["closed_on"] = tickets["closed_on"].where(tickets["closed_on"] < next_month)
        contracts["cancelled_on"] = contracts["subscription_id"].map(self._cancelled)
        customers = {
            "customer_id": self._ids,
            "region": self._region,
            "born": self._born,
            # This is today's status, which gives the label away. A draft must drop it.
            "status": np.where(np.isnat(self._left), "Active", "Closed"),
        }
        return {
            "customers": pd.DataFrame(customers),
            "plans": pd.DataFrame(PLANS),
            "tickets": tickets,
            "payments": payments.drop(columns="who"),
            "visits": visits,
            "subscriptions": contracts,
        }


class ChangingCompany(DemoCompany):
    """The same business in an eventful 2025, with an offer that works on everybody.

    In April and May twice as many leave. From August, those who hardly use the service are no
    longer the likeliest to leave, but the least likely.
    """

    SEASON = np.datetime64("2025-04-01"), np.datetime64("2025-06-01")
    REVERSAL = np.datetime64("2025-08-01")

    def _log_odds(self, cutoff: np.datetime64) -> Floats:
        log_odds = super()._log_odds(cutoff)
        if self.SEASON[0] <= cutoff < self.SEASON[1]:
            log_odds += 0.85
        if cutoff >= self.REVERSAL:
            lacking_visits = np.maximum(3 - self._recent("visits", cutoff - 30, "minutes > 0"), 0)
            log_odds += 1.0 - 1.2 * lacking_visits
        return log_odds

    def _response(self, cutoff: np.datetime64) -> Floats:
        return np.full(len(self._ids), -1.0)
