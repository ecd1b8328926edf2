"""Retention by plain loops over dates, which share no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import pandas as pd

from churnflow.cohorts.measure import measure_retention
from churnflow.options.retention import RetentionOptions
from churnflow.snapshots.recipe.read import read_recipe

DAY, NEVER = timedelta(1), date(2200, 1, 1)


def measured(recipe, **options):
    """The product's figures, without a report or a run."""
    options = RetentionOptions(recipe=recipe, **options)
    return measure_retention(read_recipe(None, options), options)


def bounds_of(retention):
    return [date(1970, 1, 1) + int(day) * DAY for day in retention.periods.bounds]


def day_or_never(value):
    return NEVER if pd.isna(value) else value.date()


@dataclass
class Contract:
    start: date
    end: date
    notice: date = NEVER
    price: float = 0
    is_churn: bool = True

    @property
    def decided(self):
        return min(self.end, max(self.notice, self.start))


class Subscriber:
    def __init__(self, contracts, grace):
        self.contracts = [each for each in contracts if each.end >= each.start]
        spells = []
        for contract in sorted(self.contracts, key=lambda each: each.start):
            if spells and (contract.start - max(c.end for c in spells[-1])).days <= max(grace, 1):
                spells[-1].append(contract)
            else:
                spells.append([contract])
        self.spells = []
        for spell in spells:
            last = max(each.decided for each in spell)
            is_churn = any(each.is_churn for each in spell if each.decided == last)
            self.spells.append((spell[0].start, last, is_churn))
        self.joined = self.spells[0][0] if spells else NEVER

    def is_customer(self, day):
        return any(start < day <= last for start, last, _ in self.spells)

    def leaving(self, first, end):
        """None if they stay, and else whether their leaving is churn."""
        found = (churn for start, last, churn in self.spells if start < first <= last < end)
        return next(found, None)

    def revenue(self, day):
        if not self.is_customer(day):
            return 0
        begun = [each for each in self.contracts if each.start < day]
        running = [each for each in begun if each.end >= day]
        last_end = max((each.end for each in begun if each.end < day), default=None)
        renews = last_end == day - DAY and any(each.start == day for each in self.contracts)
        waiting = [each for each in begun if each.end == last_end and (renews or not running)]
        return sum(each.price for each in running + waiting)


class Shopper:
    def __init__(self, lines, horizon):
        self.lines, self.horizon = lines, horizon
        self.visits = sorted(day for day, amount in lines if amount > 0)
        self.joined = self.visits[0] if self.visits else NEVER

    def since(self, day):
        return (pd.Timestamp(day) - self.horizon).date()

    def is_customer(self, day):
        since = self.since(day)
        return any(since <= visit < day for visit in self.visits)

    def leaving(self, first, end):
        return True if self.is_customer(first) and not self.is_customer(end) else None

    def revenue(self, day):
        since = self.since(day)
        return max(0, sum(amount for at, amount in self.lines if since <= at < day))


def periods_of(people, bounds):
    rows = []
    for first, end in pairwise(bounds):
        row = Counter(customers=0, new=0, reactivated=0, churned=0, other_leavers=0)
        money = Counter()
        for person in people:
            was, leaving = person.is_customer(first), person.leaving(first, end)
            if was:
                row.update(customers=1, churned=leaving is not None, other_leavers=leaving is False)
                before, after = person.revenue(first), person.revenue(end)
                money.update(start=before, gross=min(before, after), net=after)
            if person.is_customer(end) and (not was or leaving is not None):
                row["new" if person.joined >= first else "reactivated"] += 1
        row["revenue"] = money["start"]
        for kind in ("gross", "net"):
            row[f"{kind}_retention"] = money[kind] / money["start"]
        rows.append({"period": str(first), **row})
    return pd.DataFrame(rows)


def cohorts_of(people, bounds):
    cohorts = defaultdict(list)
    for number, (first, end) in enumerate(pairwise(bounds)):
        cohorts[number] += [each for each in people if first <= each.joined < end]
    rows = [
        (
            str(bounds[number]),
            age,
            len(members),
            sum(m.is_customer(end) for m in members) / len(members),
        )
        for number, members in cohorts.items()
        for age, end in enumerate(bounds[number + 1 :])
        if members
    ]
    return pd.DataFrame(rows, columns=["cohort", "age", "customers", "retained"])


def survival_of(subscribers, bounds, months):
    """The product limit over first spells, each watched only between the bounds."""

    def age(joined, day):
        whole = 12 * (day.year - joined.year) + day.month - joined.month
        return whole + (day.day - joined.day) / 31

    lives = [
        (
            age(start, max(start, bounds[0])),
            age(start, min(last + DAY, bounds[-1])),
            churn and last < bounds[-1],
        )
        for person in subscribers
        for start, last, churn in person.spells[:1]
        if last >= bounds[0] and start < bounds[-1]
    ]
    survival = 1
    for time, leavers in Counter(time for _, time, event in lives if event).items():
        if time <= months:
            survival *= 1 - leavers / sum(entry < time <= exit for entry, exit, _ in lives)
    return survival
