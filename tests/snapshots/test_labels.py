"""Who counts as a churner, against plain loops."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import churnflow
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.duration import Duration
from churnflow.options.files import FileOptions
from churnflow.schema.calendar import periods, stated_label
from churnflow.schema.dates import day_number
from tests.snapshots.billing import (
    EXPORT,
    codes_of,
    days,
    fates_of,
    labels_by_loop,
    labels_of,
    recipe_of,
    snapshot,
    subscriptions,
)

long = pytest.mark.integration


def at_month_ends(rows):
    end = rows["end"] + pd.offsets.MonthEnd(0)
    return rows.assign(end=end.where(end < EXPORT))


def visits(customers=600, rows=6000):
    random = np.random.default_rng(1)
    day = EXPORT - days(random.integers(1, 730, rows))
    return pd.DataFrame({"who": random.integers(customers, size=rows), "day": day})


@pytest.mark.parametrize("months", [1, 3, 12, -1])
def test_months_go_by_the_calendar(months):
    dates = pd.date_range("2023-01-01", "2025-01-01")
    numbers = (dates - pd.Timestamp(0)).days
    expected = (dates + pd.DateOffset(months=months) - pd.Timestamp(0)).days
    assert Duration(months=1).after(numbers, months).tolist() == expected.tolist()


def test_monthly_windows_hold_each_leaver_once_and_every_ending_is_accounted_for():
    rows = at_month_ends(subscriptions())
    taken = snapshot(rows)
    assert labels_of(taken) == labels_by_loop(rows, taken.cutoffs["cutoff"])
    early, late = rows["end"] < "2023-06-01", rows["end"] >= "2024-12-01"
    assert fates_of(taken) == {
        "labelled": (rows["end"].notna() & ~early & ~late).sum(),
        "before_first_cutoff": early.sum(),
        "after_last_window": late.sum(),
    }
    by_cutoff = taken.endings.dropna()["endings"]
    assert by_cutoff.tolist() == taken.cutoffs["churners"].tolist()
    assert set(taken.table["label_end"].str[-2:]) == {"01"}
    assert not taken.warnings


def test_windows_that_miss_the_endings_are_refused():
    with pytest.raises(InputError, match=r"between the windows of 30 days.*`horizon: 1 month`"):
        snapshot(at_month_ends(subscriptions()), options={"horizon": 30})


@long
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("horizon", [7, 30, "1 month"])
def test_sparse_cutoffs_are_no_fault(horizon, seed):
    options = {"horizon": horizon, "cutoffs": "2023-03-01,2023-06-01,2023-07-01,2024-10-01"}
    rows = subscriptions(seed=seed)
    fates = fates_of(snapshot(rows, options=options))
    assert fates["between_windows"] > 100
    assert sum(fates.values()) == rows["end"].count()


@long
def test_a_month_of_grace_runs_to_the_end_of_the_next_month():
    start = pd.to_datetime(["2024-01-05", "2024-03-31", "2024-01-05", "2024-04-01"])
    end = pd.to_datetime(["2024-02-29", None, "2024-02-29", None])
    rows = pd.DataFrame({"who": [1, 1, 2, 2], "start": start, "end": end})
    recipe = recipe_of(rows, {"grace": "1 month"}) | {"until": "2024-04-30"}
    table = churnflow.snapshot(recipe=recipe, cutoffs="2024-02-01").table
    assert table[["churn", "label_end"]].to_numpy().tolist() == [
        [0, "2024-04-01"],
        [1, "2024-04-01"],
    ]


def test_notice_dates_the_churn_and_takes_the_customer_off_the_list():
    rows = subscriptions()
    rows = rows.assign(told=rows["end"], end=rows["end"] + days(45))
    taken = snapshot(rows, notice="told")
    assert labels_of(taken) == labels_by_loop(rows, taken.cutoffs["cutoff"], end="told")
    # Some systems write the end only when it comes.
    rows["end"] = rows["end"].where(rows["end"] < EXPORT)
    today = snapshot(rows, notice="told", options={"label": "none", "cutoffs": "latest"})
    assert set(today.table["who"]) == set(rows["who"][rows["told"].isna()])
    assert today.counts["given_notice"] == (rows["told"].notna() & rows["end"].isna()).sum() > 0


def test_other_leavers_are_not_stayers():
    rows = subscriptions()
    taken = snapshot(rows, {"where": "reason <> 'card'"})
    every = labels_by_loop(rows, taken.cutoffs["cutoff"])
    by_card = set(rows["who"][rows["reason"] == "card"])
    expected = {key: left for key, left in every.items() if not (left and key[0] in by_card)}
    assert labels_of(taken) == expected
    assert fates_of(taken)["other_kind"] == len(every) - len(expected) > 0
    assert taken.table.filter(like="reason").columns.empty


@long
def test_a_trial_is_no_cover():
    rows = subscriptions().assign(trial=lambda rows: rows["start"] + days(14))
    rows.loc[1:100, "end"] = rows["trial"]
    taken = snapshot(rows, trial_end="trial")
    paid = rows.drop(range(1, 101)).assign(start=lambda rows: rows["trial"])
    assert labels_of(taken) == labels_by_loop(paid, taken.cutoffs["cutoff"])
    assert taken.cutoffs["cutoff"].max() == "2024-11-01"
    assert fates_of(taken)["never_covered"] == 100


@long
@pytest.mark.parametrize("others", [None, {"visits": {"source": visits(), "date": "day"}}])
def test_scheduled_ends_do_not_move_the_end_of_the_data(others):
    rows = subscriptions().assign(end=lambda rows: rows["start"] + days(364))
    taken = snapshot(rows, others=others)
    assert taken.cutoffs["cutoff"].max() == "2024-11-01"
    assert fates_of(taken)["scheduled"] == (rows["end"] >= EXPORT).sum()


@long
def test_ends_long_after_the_last_start_need_a_word_on_the_end_of_the_data():
    rows = subscriptions(2000)[lambda rows: rows["start"] < "2023-06-01"]
    with pytest.raises(InputError, match=r"may be scheduled.*`until`"):
        snapshot(rows)
    told = churnflow.snapshot(recipe=recipe_of(rows) | {"until": "2024-12-31"})
    confirmed = snapshot(rows, others={"visits": {"source": visits(2000), "date": "day"}})
    assert labels_of(told) == labels_of(confirmed) == labels_by_loop(rows, told.cutoffs["cutoff"])


@long
def test_terms_that_all_end_on_the_eve_of_the_cutoffs_are_refused():
    months = pd.date_range("2023-01-01", "2024-12-01", freq="MS")
    rows = pd.DataFrame({"who": range(30)}).merge(pd.DataFrame({"start": months}), how="cross")
    rows["end"] = rows["start"] + pd.offsets.MonthEnd(0)
    rows.loc[0, "end"] = pd.NaT
    with pytest.raises(InputError, match="such as the 25th"):
        snapshot(rows, cancelled=None, term_end="end")


def event_recipe(events, **label):
    tables = {
        "accounts": {"source": pd.DataFrame({"who": range(600), "seats": 3})},
        "visits": {"source": visits(), "date": "day"},
        "exits": {"source": events, "date": "end"},
    }
    return recipe_of(None) | {
        "tables": tables,
        "label": {"table": "exits", "kind": "event"} | label,
    }


def test_an_event_in_the_window_is_the_label():
    rows = subscriptions().assign(start=visits().groupby("who")["day"].min())
    taken = churnflow.snapshot(recipe=event_recipe(rows[["who", "end"]].dropna()))
    assert labels_of(taken) == labels_by_loop(rows, taken.cutoffs["cutoff"])
    assert sum(fates_of(taken).values()) == rows["end"].count()
    assert fates_of(taken)["labelled"] == taken.counts["churners"]
    assert taken.table["who"].dtype == np.int64


@long
def test_after_an_event_that_repeats_a_customer_is_back_once_seen():
    exits, seen = visits(rows=900).rename(columns={"day": "end"}), visits()
    exits["kind"] = np.where(exits.index % 2, "quit", "pause")
    recipe = event_recipe(exits, where="kind = 'quit'")
    table = churnflow.snapshot(recipe=recipe, cutoffs="2024-09-01").table.set_index("who")
    last_seen = seen[seen["day"] < "2024-09-01"].groupby("who")["day"].max()
    last_exit = exits[exits["end"] < "2024-09-01"].groupby("who")["end"].max()
    gone = last_exit.reindex(last_seen.index) >= last_seen
    assert set(table.index) == set(last_seen.index[~gone])
    quits = exits[exits["end"].between("2024-09-01", "2024-09-30") & (exits["kind"] == "quit")]
    assert set(table.index[table["churn"] == 1]) == set(quits["who"]) & set(table.index)


def test_a_logs_customers_are_those_who_have_not_lapsed():
    log = visits(rows=3000).assign(paid=1)
    options = {"id": "who", "date": "day", "amount": "paid", "horizon": "2 months"}
    taken = churnflow.snapshot(log, **options, cutoffs="2024-09-01")
    lately = log["who"][log["day"].between("2024-07-01", "2024-08-31")]
    assert set(taken.table["who"]) == set(lately)
    assert taken.counts["lapsed"] == log["who"][log["day"] < "2024-09-01"].nunique() - taken.rows


@long
def test_a_log_is_not_labelled_or_scored_where_its_lines_are_missing():
    log = visits().assign(paid=1)
    options = {"id": "who", "date": "day", "amount": "paid", "horizon": 60}
    with pytest.raises(InputError, match="everyone would look inactive"):
        churnflow.snapshot(log, **options, cutoffs="2025-02-10", label="none")
    holed = log[~log["day"].between("2024-06-01", "2024-07-15")]
    with pytest.raises(InputError, match=r"Nobody bought.*at the cutoff 2024-06-01"):
        churnflow.snapshot(holed, **options, cutoffs="2024-01-01,2024-06-01")
    assert "gap_in_log" in codes_of(churnflow.snapshot(holed, **options, cutoffs="2024-01-01"))


@pytest.mark.parametrize("day", ["2024-03-17", pytest.param("2024-09-01", marks=long)])
def test_nothing_from_until_on_changes_anything(day):
    rows, seen = subscriptions(300), visits(300)
    rows["told"] = rows["end"] - days(20)
    rows["deleted_at"] = (rows["start"] + days(200)).where(rows.index % 9 == 0)
    seen["rated_on"] = (seen["day"] + days(30)).where(seen["day"] > "2024-08-10")

    def taken(rows, seen):
        others = {"visits": {"source": seen, "date": "day"}}
        keys = {"notice": "told", "where": "deleted_at IS NULL", "drop": ["reason", "deleted_at"]}
        return snapshot(rows, others=others, options={"until": day}, **keys)

    def as_it_stood(table, date, *later):
        blanked = {name: table[name].where(table[name] < day) for name in later}
        return table.assign(**blanked)[table[date] < day]

    whole = taken(rows, seen)
    then = taken(
        as_it_stood(rows, "start", "end", "told", "deleted_at"),
        as_it_stood(seen, "day", "rated_on"),
    )
    assert_frame_equal(whole.table, then.table, check_exact=True)
    assert (whole.summary, whole.warnings) == (then.summary, then.warnings)
    assert whole.table["label_end"].max() < day


@pytest.mark.parametrize(("horizon", "grace", "length"), [(90, 0, 90), ("2 months", 28, 87)])
def test_a_snapshot_says_which_fitting_horizon_is_meant_in_any_wording(horizon, grace, length):
    """From 1 July, 90 days are also 2 months and 28 days. From 1 February they are not."""
    options = {"cutoffs": "2024-07-01", "horizon": horizon}
    table = snapshot(subscriptions(100), {"grace": grace}, options=options).table
    raw = RawTable.from_frame(table.assign(label_definition="in other words"))
    times = periods(raw, "cutoff", FileOptions())
    label = stated_label(raw, times.column, times.values, FileOptions())
    february = day_number(date(2025, 2, 1))
    assert label.window_end(february) - february == length


@long
def test_the_definition_differs_exactly_when_the_meaning_does():
    rows = subscriptions(100)

    def definition(label=None, options=None, **keys):
        options = {"cutoffs": "2024-06-01"} | (options or {})
        [text] = set(snapshot(rows, label, options=options, **keys).table["label_definition"])
        return text

    plain, picked = definition(), definition({"where": "reason <> 'card'"})
    assert plain == "contract in subscriptions; horizon 1 month; cancelled end"
    assert definition(options={"cutoffs": "2024-07-01"}, drop=["cents"]) == plain
    assert definition({"where": "reason  != 'card'"}) == picked
    others = [
        definition({"grace": 5}),
        definition(options={"horizon": 30}),
        definition({"where": "reason <> 'price'"}),
        definition({"where": "reason = 'card'"}),
        definition(where="who <> 17"),
        definition(where="who <> 18"),
    ]
    assert len({plain, picked, *others}) == 8
    assert "card" not in picked
