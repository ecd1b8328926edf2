"""A made-up subscription business in six tables, whose true churn probabilities are known."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import expit

from churnflow.arrays import Array, Floats, Ints

MONTHS = np.arange("2023-07", "2026-04", dtype="datetime64[M]")
CAMPAIGN = np.datetime64("2026-01")
PLANS = {"plan_id": [1, 2, 3], "plan": ["Monthly", "Annual", "Family"], "screens": [1, 2, 5]}
PRICES = np.array([14.0, 11.0, 19.0])
NEVER = np.datetime64("NaT", "D")


class DemoCompany:
    """Lived a month at a time. Who leaves in a month depends only on what the tables then hold:
    billing tickets, failed payments, little use, a price rise and the end of a term.

    `risks` has each subscriber's probability of leaving, on the first of each month.

    The `offered` ids get a discount on 1 January 2026. For that month it keeps most of those who
    have trouble with money, and reminds those who hardly use the service to cancel it.
    """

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
        early = random.random(customers) < 0.5
        self._joined = random.integers(np.where(early, 6, (MONTHS < CAMPAIGN).sum()))
        self._offered = np.isin(self._ids, list(offered))
        self._day = random.integers(3, 28, customers)
        self._plan = random.choice(3, customers, p=[0.4, 0.4, 0.2])
        self._price, self._rise = PRICES[self._plan], np.zeros(customers)
        self._keenness, self._trouble = random.gamma(4, 1, customers), random.gamma(1, 1, customers)
        self._contract, self._left = np.zeros(customers, np.int64), np.full(customers, NEVER)
        self._cancelled: dict[int, np.datetime64] = {}
        self._region = random.choice(["North", "East", "South", "West"], customers)
        self._born = np.datetime64("1950-01-01") + random.integers(20_000, size=customers)
        self._last = np.datetime64(until, "M")
        for month in range(int((self._last >= MONTHS).sum())):
            self._live(month)
        self.tables = self._tables()
        self.risks = self.tables.pop("risks")

    def _live(self, month: int) -> None:
        random, first = self._random, MONTHS[month].astype("datetime64[D]")
        staying = np.flatnonzero((self._joined < month) & np.isnat(self._left))
        is_due = (self._plan > 0) & ((month - self._joined) % 12 == 0)
        response = self._response(first) * self._offered if MONTHS[month] == CAMPAIGN else 0
        risk = expit(self._log_odds(first) + 2 * is_due + response)[staying]
        self._add("risks", customer_id=self._ids[staying], cutoff=first, probability=risk)
        leaving = staying[random.random(len(staying)) < risk]
        self._left[leaving] = first + self._day[leaving] - 1
        early = leaving[~is_due[leaving]]
        self._cancelled |= dict(zip(self._contract[early], self._left[early], strict=True))
        renewing = staying[is_due[staying] & np.isnat(self._left[staying])]
        self._rise[renewing] = random.choice([0, 2], len(renewing))
        self._price[renewing] += self._rise[renewing]
        joining = np.flatnonzero(self._joined == month)
        self._sign(np.concatenate([renewing, joining]), month)
        self._use(staying, month)

    def _log_odds(self, cutoff: np.datetime64) -> Floats:
        return (
            -4.4
            + 1.1 * np.minimum(self._recent("tickets", cutoff - 90, "topic == 'Billing'"), 3)
            + 1.3 * np.minimum(self._recent("payments", cutoff - 90, "outcome == 'Failed'"), 2)
            + 0.5 * np.maximum(3 - self._recent("visits", cutoff - 30, "minutes > 0"), 0)
            + 0.3 * self._rise
        )

    def _response(self, cutoff: np.datetime64) -> Floats:
        troubles = self._recent("tickets", cutoff - 90, "topic == 'Billing'")
        troubles += self._recent("payments", cutoff - 90, "outcome == 'Failed'")
        asleep = self._recent("visits", cutoff - 30, "minutes > 0") < 2
        return np.select([asleep, troubles > 0], [1.2, -2.0], 0)

    def _recent(self, table: str, since: np.datetime64, query: str) -> Ints:
        if not self._rows[table]:
            return np.zeros_like(self._ids)
        rows = pd.concat(self._rows[table][-4:], ignore_index=True)
        who = rows.loc[(rows["day"] >= since) & rows.eval(query), "who"]
        return np.bincount(who, minlength=len(self._ids))

    def _sign(self, who: Ints, month: int) -> None:
        self._contract[who] = self._contract.max() + 1 + np.arange(len(who))
        start, year_on = (
            MONTHS[month] + later + self._day[who].astype("m8[D]") for later in (0, 12)
        )
        self._add(
            "subscriptions",
            subscription_id=self._contract[who],
            customer_id=self._ids[who],
            plan_id=self._plan[who] + 1,
            starts=start,
            ends=np.where(self._plan[who] > 0, year_on - 1, NEVER),
            price=self._price[who],
        )

    def _use(self, staying: Ints, month: int) -> None:
        random, first = self._random, MONTHS[month].astype("datetime64[D]")
        length = ((MONTHS[month] + 1).astype("datetime64[D]") - first).astype(int)

        def events(rate: Floats) -> tuple[Ints, Array]:
            who = np.repeat(staying, random.poisson(rate[staying]))
            day = first + random.integers(length, size=len(who))
            stays = ~(day > self._left[who])
            return who[stays], day[stays]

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
            day=first + self._day[who],
            amount=self._price[who],
            outcome=np.where(random.random(len(who)) < 0.06, "Failed", "Paid"),
        )

    def _add(self, table: str, **columns: object) -> None:
        self._rows[table].append(pd.DataFrame(columns))

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: pd.concat(rows, ignore_index=True) for name, rows in self._rows.items()}
        for name in ("visits", "tickets"):
            tables[name].insert(0, "customer_id", self._ids[tables[name].pop("who")])
        del tables["payments"]["who"]
        tickets, contracts = tables["tickets"], tables["subscriptions"]
        tickets["closed_on"] = tickets["closed_on"].where(tickets["closed_on"] < self._last + 1)
        contracts["cancelled_on"] = contracts["subscription_id"].map(self._cancelled)
        customers = {
            "customer_id": self._ids,
            "region": self._region,
            "born": self._born,
            "status": np.where(np.isnat(self._left), "Active", "Closed"),
        }
        return {"customers": pd.DataFrame(customers), "plans": pd.DataFrame(PLANS)} | tables
