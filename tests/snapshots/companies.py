"""Small untidy companies: overlapping contracts, late renewals, late dates and orphans."""

import numpy as np
import pandas as pd

from churnflow.options.snapshot import SnapshotOptions
from churnflow.snapshots.snapshot import take_snapshot

START = pd.Timestamp("2023-01-01")
DAYS = 600
TABLES = {
    "people": {},
    "contracts": {"key": "contract", "date": "start", "term_end": "end", "cancelled": "stopped"},
    "calls": {"date": "at"},
    "bills": {"date": "sent", "parent": "contracts"},
    "prices": {"key": "plan", "date": "since", "describes": "contracts"},
}


def day(numbers):
    return START + pd.to_timedelta(numbers, "D")


def random_company(seed, customers=40):
    random = np.random.default_rng(seed)
    whole, pick = random.integers, random.choice

    def sometimes(values, share):
        return np.where(random.random(len(values)) < share, values, np.nan)

    n = 6 * customers
    start, at, sent = whole(DAYS, size=n), random.uniform(0, DAYS, 5 * n), whole(DAYS, size=3 * n)
    people = {"who": range(customers), "town": pick(["Ghent", "Lille"], customers)}
    people["joined_club"] = day(sometimes(whole(DAYS, size=customers), 0.7))
    contracts = {
        "contract": range(n),
        "who": whole(customers, size=n),
        "start": day(start),
        "end": day(sometimes(start + pick([0, 29, 59, 89], n), 0.9)),
        "stopped": day(sometimes(start + whole(-2, 120, n), 0.5)),
        "paid": day(sometimes(start + whole(-5, 60, n), 0.8)),
        "plan": pick(["S", "M", "L"], n),
    }
    calls = {
        "who": whole(customers + 2, size=len(at)),
        "at": day(at).round("s"),
        "minutes": sometimes(random.gamma(2, 3, len(at)).round(2), 0.9),
        "topic": [f"topic {each}" for each in (at // 100 + whole(3, size=len(at))).astype(int)],
        "solved": day(sometimes(at // 1 + whole(40, size=len(at)), 0.8)),
    }
    bills = {"contract": whole(n + 5, size=len(sent)), "sent": day(sent)}
    bills["amount"] = random.normal(30, 20, len(sent)).round(2)
    prices = {"plan": ["S", "M", "L"] * 4, "since": day(np.repeat([0, 150, 300, 450], 3))}
    prices["fee"] = whole(10, 50, 12)
    columns = dict(zip(TABLES, (people, contracts, calls, bills, prices), strict=True))
    return {name: pd.DataFrame(each) for name, each in columns.items()}


def snapshot_of(frames, tables=TABLES, recipe=None, **options):
    located = {name: tables.get(name, {}) | {"source": frames[name]} for name in frames}
    recipe = {"id": "who", "horizon": 30, "tables": located} | (recipe or {})
    return take_snapshot(None, SnapshotOptions(recipe=recipe, **options))
