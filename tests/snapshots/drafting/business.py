"""An invented subscription business, and who churns in it by a plain loop over its true history."""

import random
from calendar import monthrange
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pandas as pd

OPENED, EXPORTED = date(2023, 6, 1), date(2025, 1, 1)
DAY = timedelta(days=1)
PRICES = {"basic": 10, "plus": 25, "max": 60}


@dataclass(frozen=True)
class Subscription:
    """`end` is the last day of cover, and is after the export if it is only scheduled."""

    id: int
    customer: int
    plan: str
    start: date
    trial_start: date | None = None
    end: date | None = None
    notice: date | None = None
    reason: str | None = None
    """Why it ends: left, upgrade, pause, or trial, for one that was never paid for."""

    @property
    def signed(self):
        return self.trial_start or self.start

    @property
    def is_over(self):
        return bool(self.end and self.end < EXPORTED)

    @property
    def past_end(self):
        return self.end if self.is_over else None

    @property
    def bills(self):
        """The days on which it has been billed."""
        last = min(self.end or EXPORTED, EXPORTED) - DAY
        days = (months_after(self.start, month) for month in range(24))
        return [day for day in days if day <= last]

    @property
    def period_end(self):
        return self.end or months_after(self.start, len(self.bills))


def months_after(day, months):
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def live(seed, customers=250, *, trials=True, notice=True, pauses=True):
    """The subscriptions that were known on the eve of the export."""
    dice, found = random.Random(seed), []
    for customer in range(1, customers + 1):
        signed = OPENED + dice.randrange((EXPORTED - OPENED).days) * DAY
        row = Subscription(0, customer, dice.choice(list(PRICES)), signed)
        if trials:
            row = replace(row, trial_start=signed, start=signed + 14 * DAY)
            if dice.random() < 0.2:
                found.append(replace(row, end=row.start, reason="trial"))
                continue
        while row.signed < EXPORTED:
            reason = dice.choices(["left", "upgrade", "pause"], [6, 2, pauses])[0]
            end = row.start + (35 + int(dice.expovariate(1 / 250))) * DAY
            if dice.random() < 0.5:
                end = (end + pd.offsets.MonthEnd(0)).date()
            noticed = (
                end - dice.choice([0, 3, 12, 25]) * DAY if notice and reason == "left" else None
            )
            found.append(replace(row, end=end, notice=noticed, reason=reason))
            if reason == "left" and dice.random() < 0.85:
                break
            away = {"upgrade": 1, "pause": 70, "left": dice.choice([10, 100])}[reason]
            row = Subscription(0, customer, dice.choice(list(PRICES)), end + away * DAY)
    return [_as_known(replace(row, id=id)) for id, row in enumerate(found, 1)]


def _as_known(row):
    is_known = (row.notice or row.end) < EXPORTED
    return row if is_known else replace(row, end=None, notice=None, reason=None)


def visits(subscriptions, seed=0):
    """Pairs of a customer and a day, for as long as they have cover."""
    dice = random.Random(seed)
    for row in subscriptions:
        days = (min(row.end or EXPORTED, EXPORTED - DAY) - row.signed).days + 1
        for _ in range(days // 8):
            yield row.customer, row.signed + dice.randrange(days) * DAY


def churners(subscriptions, cutoffs):
    """Pairs of a cutoff and a customer who pays then, and leaves or gives notice within the month,
    with no new subscription in the 30 days after the end. A pause is no churn."""
    paid = defaultdict(list)
    for row in subscriptions:
        if row.reason != "trial":
            paid[row.customer].append(row)
    found = set()
    for cutoff in cutoffs:
        for customer, rows in paid.items():
            covering = [row for row in rows if row.start < cutoff <= (row.end or cutoff)]
            if not covering or (covering[0].notice or cutoff) < cutoff:
                continue
            last = covering[0]
            for row in rows:
                if last.end and last.end < row.start <= last.end + 30 * DAY:
                    last = row
            leaves = last.end and (last.notice or last.end) < months_after(cutoff, 1)
            if leaves and last.reason != "pause":
                found.add((cutoff, customer))
    return found


def churners_in(table):
    """The cutoffs of a snapshot, and its churners. An id's number is the customer's."""
    cutoffs = pd.to_datetime(table["cutoff"]).dt.date
    customers = table.iloc[:, 0].astype(str).str.extract(r"(\d+)$")[0].astype(int)
    churns = table["churn"] == 1
    return sorted(set(cutoffs)), set(zip(cutoffs[churns], customers[churns], strict=True))
