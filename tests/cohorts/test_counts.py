"""`retention` equals plain loops and the snapshot's label, and its counts add up."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from churnflow.datasets.export import DemoExport
from churnflow.options.snapshot import SnapshotOptions
from churnflow.snapshots.snapshot import take_snapshot
from churnflow.snapshots.tables import customers
from tests.cohorts import plain
from tests.cohorts.plain import Contract, Shopper, Subscriber, bounds_of, day_or_never, measured

START = pd.Timestamp("2023-01-01")
STEPS = {"week": "1 week", "month": "1 month", "quarter": "3 months"}


def day(numbers):
    return START + pd.to_timedelta(numbers, "D")


def contracts(seed, people=120):
    """Overlaps, late renewals, returns, notices, pauses and free plans."""
    random, n = np.random.default_rng(seed), 4 * people
    who = random.integers(people, size=n)
    start = (random.integers(600, size=people)[who] + random.integers(200, size=n)) % 700
    end = start + random.choice([-1, 0, 9, 29, 59, 89, 364, np.nan], n)
    notice = np.where(random.random(n) < 0.3, end - random.integers(40, size=n), np.nan)
    rows = {"who": who, "start": day(start), "end": day(end), "notice": day(notice)}
    rows |= {"price": random.choice([0, 10, 25], n), "why": random.choice(["quit", "pause"], n)}
    return pd.DataFrame(rows | {"plan": random.choice(["S", "M", "L"], n)})


def recipe_of(table, every, label, horizon=None, **keys):
    return {
        "id": "who",
        "horizon": horizon or STEPS[every],
        "cutoffs": {"from": "2023-05-01", "every": every},
        "until": "2024-11-20",
        "label": {"table": "rows", **label},
        "tables": {"rows": {"source": table, **keys}},
    }


def assert_equal(found, expected):
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False)


def assert_adds_up(periods):
    change = periods["new"] + periods["reactivated"] - periods["churned"] + periods.get("moved", 0)
    assert (periods["customers"] + change)[:-1].tolist() == periods["customers"][1:].tolist()


def assert_has_the_labels_rates(periods, recipe):
    labelled = take_snapshot(None, SnapshotOptions(recipe=recipe)).cutoffs.loc[periods["period"]]
    assert periods["at_risk"].tolist() == labelled["customers"].tolist()
    assert periods["churn_rate"].tolist() == labelled["churn_rate"].tolist()


def assert_equals_the_loop(retention, subscribers):
    figures, bounds = retention.overall, bounds_of(retention)
    assert_equal(figures.periods, plain.periods_of(subscribers, bounds))
    assert_equal(figures.cohorts, plain.cohorts_of(subscribers, bounds))
    assert len(figures.survival) >= 3
    for row in figures.survival[::3].itertuples():
        assert row.survival == pytest.approx(plain.survival_of(subscribers, bounds, row.months))
    assert_adds_up(figures.periods)


@pytest.mark.parametrize(
    ("seed", "every", "grace"),
    [
        (0, "month", 0),
        (1, "quarter", 30),
        *(
            pytest.param(n, list(STEPS)[n % 3], 7 * (n % 4), marks=pytest.mark.slow)
            for n in range(2, 30)
        ),
    ],
)
def test_contracts_equal_a_plain_loop_and_the_label(seed, every, grace, monkeypatch):
    monkeypatch.setattr(customers, "BATCH_ROWS", 12_000)  # several batches
    rows = contracts(seed)
    label = {"grace": grace, "where": "why = 'quit'", "revenue": "price"}
    recipe = recipe_of(rows, every, label, date="start", cancelled="end", notice="notice")
    subscribers = [
        Subscriber(
            [
                Contract(*map(day_or_never, (c.start, c.end, c.notice)), c.price, c.why == "quit")
                for c in own.itertuples()
            ],
            grace,
        )
        for _, own in rows.groupby("who")
    ]
    retention = measured(recipe)
    assert_equals_the_loop(retention, subscribers)
    assert_has_the_labels_rates(retention.overall.periods, recipe)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(0, marks=pytest.mark.integration), pytest.param(1, marks=pytest.mark.slow)],
)
def test_a_billing_export_equals_a_plain_loop_and_the_label(seed):
    rows = DemoExport(300, seed).tables["subscriptions"]
    keys = {"date": "created", "cancelled": "ended_at", "notice": "canceled_at", "key": "id"}
    keys |= {"version": "_synced_at", "trial_end": "trial_end", "where": "NOT _deleted"}
    where = "cancellation_reason IS DISTINCT FROM 'paused'"
    recipe = recipe_of(rows, "month", {"grace": 30, "where": where, "revenue": "amount"}, **keys)
    recipe |= {"id": "customer", "until": "2025-12-31", "cutoffs": {"from": "2024-01-01"}}
    latest = rows.sort_values("_synced_at", kind="stable").drop_duplicates("id", keep="last")
    subscribers = []
    for _, own in latest[~latest["_deleted"]].groupby("customer"):
        paid = []
        for row in own.itertuples():
            times = (row.created, row.trial_end, row.ended_at, row.canceled_at)
            start, trial, end, notice = (day_or_never(pd.to_datetime(t, unit="s")) for t in times)
            if trial == plain.NEVER or end > trial:
                start = start if trial == plain.NEVER else trial
                is_churn = pd.isna(row.cancellation_reason) or row.cancellation_reason != "paused"
                paid.append(Contract(start, end, notice, row.amount, is_churn))
        subscribers.append(Subscriber(paid, grace=30))
    retention = measured(recipe)
    assert_equals_the_loop(retention, subscribers)
    assert_has_the_labels_rates(retention.overall.periods, recipe)


def purchases(seed, people=60):
    random, n = np.random.default_rng(seed), 14 * people
    who = random.integers(people, size=n)
    at = (random.integers(700, size=people)[who] + random.integers(330, size=n)) % 690
    amount = random.integers(1, 50, n) * random.choice([1, 0, -1], n, p=[0.85, 0.05, 0.1])
    return pd.DataFrame({"who": who, "at": day(np.r_[0, at[1:]]), "paid": np.r_[9, amount[1:]]})


@pytest.mark.parametrize(
    ("seed", "every"),
    [
        (0, "month"),
        *(pytest.param(n, list(STEPS)[n % 3], marks=pytest.mark.slow) for n in range(1, 9)),
    ],
)
def test_a_log_with_refunds_equals_a_plain_loop_and_the_label(seed, every):
    rows = purchases(seed, people=60 if every == "month" else 200)
    recipe = recipe_of(rows, every, {"amount": "paid"}, date="at")
    horizon = pd.DateOffset(
        **{"week": {"days": 7}, "month": {"months": 1}}.get(every, {"months": 3})
    )
    shoppers = [
        Shopper(list(zip(own["at"].dt.date, own["paid"], strict=True)), horizon)
        for _, own in rows.groupby("who")
    ]
    retention = measured(recipe)
    periods, bounds = retention.overall.periods, bounds_of(retention)
    assert_equal(periods, plain.periods_of(shoppers, bounds))
    assert_equal(retention.overall.cohorts, plain.cohorts_of(shoppers, bounds))
    assert periods["churn_rate"].tolist() == (periods["churned"] / periods["customers"]).tolist()
    assert_adds_up(periods)
    assert_has_the_labels_rates(periods, recipe)


@pytest.mark.integration
@pytest.mark.parametrize("label", [{}, {"kind": "partial"}, {"active": 200}])
def test_a_horizon_longer_than_the_periods_keeps_the_labels_rates(label):
    recipe = recipe_of(purchases(1), "month", {"amount": "paid"} | label, horizon=90, date="at")
    periods = measured(recipe).overall.periods
    assert_adds_up(periods)
    assert_has_the_labels_rates(periods, recipe)


@pytest.mark.integration
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("shown_by", ["contracts", "visits", "signups"])
def test_events_add_up_and_keep_the_labels_rates(shown_by, repeats):
    random = np.random.default_rng(0)
    who = random.choice(120, 80, replace=repeats)
    events = pd.DataFrame({"who": who, "at": day(random.integers(690, size=80))})
    events["why"] = random.choice(["quit", "died"], 80)
    signups = pd.DataFrame({"who": range(120), "signup": day(random.integers(400, size=120))})
    others = {
        "contracts": {"source": contracts(0), "date": "start", "cancelled": "end"},
        "visits": {"source": purchases(0, 120), "date": "at"},
        "signups": {"source": signups},
    }
    recipe = recipe_of(events, "month", {"kind": "event", "where": "why = 'quit'"}, date="at")
    recipe["tables"]["other"] = others[shown_by]
    periods = measured(recipe).overall.periods
    assert_adds_up(periods)
    assert_has_the_labels_rates(periods, recipe)
    assert (periods["churned"] - periods["other_leavers"] >= periods["churners"]).all()
    assert periods["new"].any()


def test_segments_add_up_over_time_and_to_the_whole():
    keys = {"date": "start", "cancelled": "end"}
    recipe = recipe_of(contracts(3, people=400), "quarter", {"revenue": "price"}, **keys)
    retention = measured(recipe, by="plan")
    tables = [each.periods for each in retention.breakdowns[0].segments.values()]
    for table in tables:
        assert_adds_up(table)
    summed = ["customers", "new", "reactivated", "churned", "churners", "revenue"]
    assert_equal(sum(table[summed] for table in tables), retention.overall.periods[summed])
    assert bounds_of(retention)[-1] == date(2024, 11, 1)
