"""Properties of a recipe's snapshot, on random companies."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from churnflow.io import spool
from churnflow.snapshots.tables import customers
from tests.snapshots.companies import TABLES, day, random_company, snapshot_of

SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.integration) for seed in range(2, 12))]
LATER = {"people": ["joined_club"], "contracts": ["stopped", "paid"], "calls": ["solved"]}
LABELS = {
    "contract": {"table": "contracts", "grace": 10},
    "log": {"table": "calls", "kind": "partial", "amount": "minutes", "category": "topic"},
}


def as_of(company, cutoff):
    """The tables as an export on that morning would have had them."""
    known = {}
    for name, table in company.items():
        dates = {
            column: table[column].where(table[column] < cutoff) for column in LATER.get(name, [])
        }
        column = TABLES[name].get("date")
        known[name] = (
            table.assign(**dates)[table[column] < cutoff] if column else table.assign(**dates)
        )
    return known


def with_another_future(company, cutoff, seed):
    random, other, changed = np.random.default_rng(seed), random_company(seed + 100), {}
    for name, table in as_of(company, cutoff).items():
        for column in LATER.get(name, []):
            soon = cutoff + pd.to_timedelta(random.integers(3, size=len(table)), "D")
            table[column] = table[column].fillna(pd.Series(soon, table.index))
        column = TABLES[name].get("date")
        future = other[name][other[name][column] >= cutoff] if column else None
        changed[name] = pd.concat([table, future]).sample(frac=1, random_state=seed)
    return changed


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_from_the_cutoff_on_alters_a_feature(seed, label):
    company = random_company(seed)
    cutoff = company["contracts"]["start"][lambda start: start.between(day(100), day(500))].iloc[0]
    options = {"recipe": {"label": LABELS[label]}, "cutoffs": str(cutoff.date())}
    whole = snapshot_of(company, **options).whole().drop(columns=["label_end", "churn"])
    assert whole.shape[1] > 80
    for other in as_of(company, cutoff), with_another_future(company, cutoff, seed):
        assert_frame_equal(
            snapshot_of(other, **options, label="none").whole(), whole, check_exact=True
        )


def churn_by_loop(contracts, cutoff, horizon, grace):
    labels = {}
    for who, own in contracts.groupby("who"):
        covered, runs = set(), False
        for start, *ends in own[["start", "end", "stopped"]].itertuples(index=False):
            end = min([each for each in ends if pd.notna(each)], default=day(1000))
            covered.update(range(start.toordinal(), end.toordinal() + 1))
            runs |= start < cutoff <= end
        if runs:
            window = range(cutoff.toordinal(), cutoff.toordinal() + horizon)
            later = range(1, max(grace, 1) + 1)
            lost = (d in covered and not any(d + k in covered for k in later) for d in window)
            labels[who] = int(any(lost))
    return labels


@pytest.mark.parametrize("seed", SEEDS)
def test_contract_labels_agree_with_a_loop_over_customers(seed):
    contracts = random_company(seed)["contracts"]
    for horizon, grace in (30, 0), (45, 20):
        schedule = {"from": "2023-03-01", "to": "2024-04-01", "every": "quarter"}
        recipe = {"label": {"grace": grace}, "cutoffs": schedule}
        table = snapshot_of({"contracts": contracts}, recipe=recipe, horizon=horizon).whole()
        assert table["cutoff"].nunique() == 5
        assert 0.1 < table["churn"].mean() < 0.9
        for cutoff, rows in table.groupby("cutoff"):
            expected = churn_by_loop(contracts, pd.Timestamp(cutoff), horizon, grace)
            assert dict(zip(rows["who"].astype(int), rows["churn"], strict=True)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_log_labels_and_sums_agree_with_a_loop_over_customers(seed):
    company, cutoff = random_company(seed), day(300)
    recipe = {"label": {"table": "calls"}, "horizon": 10}
    table = snapshot_of(company, recipe=recipe, cutoffs=str(cutoff.date())).whole()
    assert 0 < table["churn"].mean() < 1
    assert "general_spend" not in table
    bills = company["bills"].merge(company["contracts"])
    bills["known"] = bills[["sent", "start"]].max(axis="columns")
    for row in table.itertuples():
        calls, own = (each[each["who"] == int(row.who)] for each in (company["calls"], bills))
        assert row.churn != calls["at"].between(cutoff, day(310), "left").any()
        recent = calls[calls["at"].between(day(210), cutoff, "left")]
        assert row.calls_count_last_90_days == len(recent)
        assert row.calls_minutes_sum_last_90_days == pytest.approx(recent["minutes"].sum())
        assert (
            row.calls_count_without_solved
            == ((calls["at"] < cutoff) & ~(calls["solved"] < cutoff)).sum()
        )
        billed = own.loc[own["known"].between(day(270), cutoff, "left"), "amount"]
        assert row.bills_amount_sum_last_30_days == pytest.approx(billed.sum())


@pytest.mark.parametrize("label", LABELS)
def test_batches_do_not_show(label, monkeypatch):
    options = {"recipe": {"label": LABELS[label]}, "cutoffs": "2023-02-01,2024-01-01"}
    whole = snapshot_of(random_company(0), **options)
    monkeypatch.setattr(customers, "BATCH_ROWS", 700)
    monkeypatch.setattr(spool, "IN_MEMORY", 20_000)
    batched = snapshot_of(random_company(0), **options)
    assert_frame_equal(batched.whole(), whole.whole(), check_exact=True)
    assert batched.warnings == whole.warnings


def test_a_later_month_has_the_same_columns_though_its_categories_differ():
    company = random_company(0)
    recipe = {"label": LABELS["contract"], "cutoffs": ["2023-05-01", "2023-06-01"]}
    history = snapshot_of(as_of(company, day(250)), recipe=recipe).whole()
    today = snapshot_of(company, recipe=recipe, cutoffs="latest", label="none").whole()
    assert list(today) == list(history.drop(columns=["label_end", "churn"]))
    assert set(today["cutoff"]) == {"2024-08-23"}
