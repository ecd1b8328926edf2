"""A table's `where`, `columns` and `key`, and the ways in which it may write its dates."""

import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import churnflow
from churnflow.data.undated import undated_features
from churnflow.datasets import demo_purchases
from churnflow.datasets.company import DemoCompany
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.snapshots.tables import expressions
from tests.snapshots.billing import (
    EXPORT,
    codes_of,
    days,
    labels_by_loop,
    labels_of,
    recipe_of,
    snapshot,
    subscriptions,
)

long = pytest.mark.integration
PROJECT = Path(__file__).parents[1] / "tracking" / "stored" / "project_format_3.zip"
ONCE = {"cutoffs": "2024-06-01"}
TODAY = {"cutoffs": "latest", "label": "none"}


@pytest.fixture(scope="module")
def plain():
    return snapshot(subscriptions(), drop=["reason", "subscription"]).table


def events(rows=4000):
    random = np.random.default_rng(2)
    user = random.integers(900, size=rows)
    day = EXPORT - days(random.integers(1, 730, rows))
    return pd.DataFrame({"event": range(rows), "who": user // 9, "user_id": user, "day": day})


@pytest.mark.parametrize("kind", ["csv", *(pytest.param(k, marks=long) for k in ("frame", "db"))])
def test_sql_is_the_same_on_files_and_databases(kind, tmp_path):
    rows = subscriptions().assign(test=lambda rows: rows.index % 7 == 1)
    keys = {
        "columns": {"fee": "cents / 100", "big": "CASE WHEN cents > 3000 THEN 'y' ELSE 'n' END"},
        "where": "NOT test AND fee >= 12 AND start > '2023-01-10'",
        "drop": ["test", "cents"],
    }
    source = rows
    if kind == "csv":
        rows.to_csv(source := tmp_path / "s.csv", sep=";", date_format="%d/%m/%Y", index=False)
    if kind == "db":
        with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
            rows.to_sql("subscriptions", connection, index=False)
        source = f"sqlite:///{tmp_path / 's.db'}"
    taken = snapshot(source, **keys)
    kept = rows[~rows["test"] & (rows["cents"] >= 1200) & (rows["start"] > "2023-01-10")]
    assert labels_of(taken) == labels_by_loop(kept, taken.cutoffs["cutoff"])
    cents = rows["cents"][taken.table["who"].astype(int)].to_numpy()
    assert (taken.table["subscriptions_fee_current"] == cents / 100).all()
    assert taken.tables["filtered"].tolist() == [len(rows) - len(kept)]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("cent > 0", "no column 'cent'.*'cents'"),
        ("cents >", "`where` cannot be"),
        ("true; SELECT 1", "`where` cannot be"),
        ("cents > avg(cents)", "aggregate"),
        ("lead(cents) OVER () > 0", "only its own row"),
        ("cents IN (SELECT cents FROM chunk)", "only its own row"),
        pytest.param("reason", "`where` cannot be", marks=long),
    ],
)
def test_wrong_sql_is_told_its_fault(where, message):
    with pytest.raises(InputError, match=f"Table 'subscriptions'.*{message}"):
        snapshot(subscriptions(20), where=where)


def test_unix_times_are_numbers_in_sql_whatever_their_name(tmp_path):
    rows = subscriptions(100)
    written = rows.assign(ended_at=unix(rows["end"]), other=unix(rows["start"])).drop(columns="end")
    written.to_csv(tmp_path / "s.csv", index=False)
    columns = {"end": "to_timestamp(ended_at + 0 * other)"}
    taken = snapshot(tmp_path / "s.csv", columns=columns, options=ONCE)
    assert labels_of(taken) == labels_by_loop(rows, taken.cutoffs["cutoff"])


@long
def test_a_cell_that_makes_text_of_a_column_is_named():
    rows = subscriptions(50).astype({"cents": str})
    rows.loc[7, "cents"] = "see note"
    with pytest.raises(InputError, match="row 8, column 'cents': 'see note' is no number"):
        snapshot(rows, columns={"fee": "cents / 100"})


@pytest.mark.parametrize("subqueries", ["refused", "let through"])
def test_sql_reads_no_file_and_reaches_no_server(subqueries, tmp_path, monkeypatch):
    if subqueries == "let through":  # to show that the second guard holds by itself
        monkeypatch.setattr(expressions, "NOT_OF_ONE_ROW", set())
    (file := tmp_path / "own.csv").write_text("a\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for place in file, f"http://127.0.0.1:{server.getsockname()[1]}/own.csv":
            with pytest.raises(InputError, match=r"only its own row|disabled"):
                snapshot(subscriptions(20), columns={"x": f"(SELECT 1 FROM read_csv('{place}'))"})
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "where",
    [
        "state = 'on'",
        *(
            pytest.param(where, marks=long)
            for where in ('"end" IS NULL', "state = 'off'", "reason IS DISTINCT FROM 'card'")
        ),
    ],
)
def test_a_filter_by_outcome_is_refused(where):
    rows = subscriptions().assign(state=lambda rows: np.where(rows["end"].isna(), "on", "off"))
    with pytest.raises(InputError, match="'subscriptions' picks rows by their outcome"):
        snapshot(rows, where=where)


@long
def test_other_tables_may_not_be_picked_by_outcome_either():
    rows = subscriptions(100)
    people = pd.DataFrame({"who": rows["who"], "age": 30, "here": rows["end"].isna()})
    for name, table in {
        "people": {"source": people},
        "events": {"source": events().merge(people), "date": "day"},
    }.items():
        with pytest.raises(InputError, match=f"'{name}' picks rows by their outcome"):
            snapshot(rows, others={name: table | {"where": "here"}})
    with pytest.raises(InputError, match=r"'people' lacks \d+ customers, who have all left"):
        snapshot(rows, others={"people": {"source": people[people["here"]]}})


@long
def test_trials_and_test_accounts_may_be_filtered(plain):
    rows = subscriptions().assign(plan="paid")
    trials = subscriptions(seed=1).assign(who=rows["who"] + 600, plan="trial")
    trials["end"] = trials["start"] + days(14)
    staff = subscriptions(50, seed=2).assign(who=lambda rows: rows["who"] + 2000, plan="paid")
    everyone = pd.concat([rows, trials, staff], ignore_index=True)
    everyone["subscription"] = everyone.index
    people = pd.DataFrame({"who": everyone["who"], "staff": everyone["who"] >= 2000})
    bills = everyone[["subscription", "start"]]
    others = {
        "people": {"source": people, "where": "NOT staff", "drop": ["staff"]},
        "bills": {"source": bills, "parent": "subscriptions", "date": "start"},
    }
    taken = snapshot(
        everyone, None, others, key="subscription", where="plan <> 'trial'", drop=["reason", "plan"]
    )
    same = plain.columns.drop("label_definition")
    assert_frame_equal(taken.table[same], plain[same])
    assert taken.tables["filtered"].tolist() == [650, 50, 650]
    assert "bills" not in " ".join(taken.warnings)


@long
def test_a_column_that_is_made_from_the_end_is_refused():
    with pytest.raises(InputError, match="'length' is made from 'end'"):
        snapshot(subscriptions(50), columns={"length": '"end" - start'})


def test_an_older_version_does_not_keep_a_contract_open(plain):
    rows = subscriptions()
    older = rows[rows["end"].notna()].assign(end=pd.NaT, reason=None)
    history = pd.concat([rows, older, rows[:10]]).sample(frac=1, random_state=0)
    taken = snapshot(history, key="subscription", drop=["reason"])
    assert_frame_equal(taken.table, plain)
    assert taken.tables["repeats"].tolist() == [len(older) + 10]
    assert not taken.warnings
    with pytest.raises(InputError, match=r"open twin.*`key`"):
        snapshot(history)


@long
def test_the_latest_version_is_the_one_that_counts(plain):
    rows = subscriptions().assign(synced=2, deleted=False)
    withdrawn = rows.assign(synced=1, end=rows["start"] + days(3), cents=1)
    erased = subscriptions(40, seed=1).assign(synced=1, deleted=False)
    erased = erased.assign(who=erased["who"] + 600, subscription=erased["subscription"] + "x")
    history = pd.concat([rows, withdrawn, erased, erased.assign(synced=3, deleted=True)])
    keys = {"key": "subscription", "version": "synced", "where": "NOT deleted"}
    taken = snapshot(history, **keys, drop=["reason", "deleted"])
    same = plain.columns.drop("label_definition")
    assert_frame_equal(taken.table[same], plain[same])


@long
def test_with_until_a_later_version_is_not_yet_written():
    rows = subscriptions(100).assign(end=pd.NaT, synced=lambda rows: rows["start"])
    history = pd.concat([rows, rows.assign(synced=EXPORT, cents=1)[:50]])
    history.loc[history["who"] == 60, "synced"] = EXPORT
    options = {"until": "2024-06-01", "cutoffs": "2024-05-01", "label": "none"}
    table = snapshot(history, options=options, key="subscription", version="synced").table
    expected = rows["cents"][rows["start"] < "2024-05-01"]
    assert table.set_index("who")["subscriptions_cents_current"].to_dict() == expected.to_dict()


@long
def test_a_keys_next_term_closes_an_open_one():
    rows = subscriptions()
    upgraded = rows.assign(start=rows["start"] + days(20))[lambda rows: rows["start"] < EXPORT]
    taken = snapshot(pd.concat([rows.assign(end=pd.NaT), upgraded]), key="subscription")
    assert labels_of(taken) == labels_by_loop(rows, taken.cutoffs["cutoff"])


@long
def test_events_that_were_synced_twice_count_once():
    def with_events(rows):
        table = {"source": rows, "date": "day", "key": "event"}
        return snapshot(subscriptions(100), others={"events": table}, options=ONCE)

    rows = events().assign(minutes=lambda rows: rows["event"] % 50)
    assert_frame_equal(with_events(pd.concat([rows, rows[::3]])).table, with_events(rows).table)
    with pytest.raises(InputError, match=r"different days or numbers.*`version`"):
        with_events(rows.assign(event=rows["user_id"]))


@pytest.mark.parametrize("through_users", [False, pytest.param(True, marks=long)])
def test_an_accounts_active_users_are_counted(through_users):
    rows = events().drop(columns="event")
    others, name = {"events": {"source": rows, "date": "day"}}, "user_id"
    if through_users:
        users = {"source": rows[["who", "user_id"]].drop_duplicates(), "key": "user_id"}
        own = {"source": rows[["user_id", "day"]], "date": "day", "parent": "users"}
        others, name = {"users": users, "events": own}, "users"
    table = snapshot(subscriptions(100), others=others, options=ONCE).table.set_index("who")
    for window in 30, 90:
        age = (pd.Timestamp(ONCE["cutoffs"]) - rows["day"]).dt.days
        users = rows[age.between(1, window)].groupby("who")["user_id"].nunique()
        counted = table[f"events_{name}_distinct_last_{window}_days"]
        assert counted.tolist() == users.reindex(table.index, fill_value=0).tolist()


@long
def test_free_text_and_rows_older_than_their_parent_are_named():
    rows = events().assign(body=lambda rows: "please call about " + rows["event"].astype(str))
    rows["subscription"] = "s" + rows.pop("who").astype(str)
    others = {"tickets": {"source": rows, "date": "day", "parent": "subscriptions"}}
    taken = snapshot(subscriptions(100), others=others, options=ONCE, key="subscription")
    said = {warning.code: warning for warning in taken.warnings}
    assert "'body'" in said["free_text"]
    early = (lambda both: both["day"] < both["start"])(rows.merge(subscriptions(100))).sum()
    assert f"{early:,} of 4,000 rows" in said["before_parent"]
    with pytest.raises(InputError, match="would move the labels"):
        snapshot(subscriptions(100), {"table": "tickets"}, others, ONCE, key="subscription")


def unix(dates, ticks=1):
    return ((dates - pd.Timestamp(0)).dt.total_seconds() * ticks).astype("Int64")


SPELLINGS = {
    "seconds": unix,
    "milliseconds, and 0 for none": lambda dates: unix(dates, 1000).fillna(0),
    "serials": lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days,
    "infinity": lambda dates: dates.dt.strftime("%Y-%m-%d").fillna("infinity"),
}


@pytest.mark.parametrize(
    "spelling", ["seconds", *(pytest.param(name, marks=long) for name in list(SPELLINGS)[1:])]
)
def test_dates_that_are_written_as_numbers(spelling, plain, tmp_path):
    rows, spell = subscriptions(), SPELLINGS[spelling]
    rows = rows.assign(start=spell(rows["start"]), end=spell(rows["end"]))
    rows.assign(paid_at=rows["start"]).to_csv(tmp_path / "s.csv", index=False)
    table = snapshot(tmp_path / "s.csv", drop=["reason", "subscription"]).table
    assert_frame_equal(table[plain.columns].astype({"who": int}), plain)
    assert table["subscriptions_days_since_paid_at"].equals(table["subscriptions_tenure_days"])


@long
def test_a_word_for_no_end_is_told_its_cure(plain):
    rows = subscriptions().rename(columns={"end": "ends"})
    rows["ends"] = rows["ends"].dt.strftime("%Y-%m-%d").fillna("No")
    cure = "nullif(ends::TEXT, 'No')"
    with pytest.raises(InputError, match="'No' is not a date") as refusal:
        snapshot(rows, cancelled="ends")
    assert cure in str(refusal.value)
    cured = snapshot(rows, cancelled="ends", columns={"ends": cure})
    assert cured.table["churn"].equals(plain["churn"])


@long
def test_a_zoned_time_is_read_in_utc_as_run_reads_it(plain):
    rows = subscriptions()
    for name in "start", "end":
        late = rows[name] + pd.Timedelta(hours=23)
        rows[name] = late.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert_frame_equal(snapshot(rows, drop=["reason", "subscription"]).table, plain)


@long
def test_a_feed_that_stops_does_not_pass_for_the_end_of_the_data():
    stale = events(20_000)[lambda rows: rows["day"] < "2024-11-22"]
    others = {
        "visits": {"source": stale, "date": "day"},
        "tickets": {"source": events(), "date": "day"},
    }
    recipe = recipe_of(subscriptions(2000), others=others)
    with pytest.raises(InputError, match="Table 'visits' ends on 2024-11-21"):
        churnflow.snapshot(recipe=recipe, **TODAY)
    with pytest.raises(InputError, match="ends on 2024-11-21, but customers go on joining"):
        snapshot(subscriptions(2000), others={"visits": others["visits"]}, options=TODAY)
    old = subscriptions(2000)[lambda rows: rows["start"] < "2024-11-22"]
    old["end"] = old["end"].where(old["end"] < "2024-11-22")
    with pytest.raises(InputError, match="'subscriptions' ends on 2024-11-21, but 'tickets' goes"):
        snapshot(old, others={"tickets": others["tickets"]}, options=TODAY)


@long
def test_a_table_of_customers_is_undated_though_it_has_their_day_of_joining():
    rows = subscriptions(100)
    people = {"source": rows[["who", "start"]].assign(total=rows["cents"]), "date": "start"}
    table = snapshot(rows[["who", "start", "end"]], others={"people": people}, options=ONCE).table
    assert set(table["undated_columns"]) == {"people_total_*"}


@long
def test_an_undated_amount_is_undated_also_where_it_is_summed_by_level():
    rows = subscriptions(300)
    bills = pd.concat([rows[["who", "start", "cents"]]] * 3, ignore_index=True)
    bills = bills.assign(paid=bills["start"], kind=np.resize(["fee", "extra"], len(bills)))
    others = {"bills": {"source": bills.rename(columns={"cents": "amount"}), "date": "start"}}
    table = snapshot(rows[["who", "start", "end"]], others=others, options=ONCE).table
    undated = undated_features(RawTable.from_frame(table))["bills_amount"]
    assert {"bills_amount_max", "bills_kind_fee_amount_last_90_days"} <= set(undated)
    assert "bills_kind_fee_count_last_90_days" not in undated


@long
def test_a_stored_recipe_gives_the_columns_and_values_that_it_gave(tmp_path):
    ZipFile(PROJECT).extractall(tmp_path, ["recipe.yaml", "crm.db", "snapshot.parquet"])
    before = pd.read_parquet(tmp_path / "snapshot.parquet")
    cutoffs = sorted(set(before["cutoff"]))
    churnflow.snapshot(
        recipe=tmp_path / "recipe.yaml", cutoffs=cutoffs, output=tmp_path / "snapshot.parquet"
    )
    now = pd.read_parquet(tmp_path / "snapshot.parquet")
    assert_frame_equal(now[[name for name in now if name in before]], before, check_exact=True)


@long
def test_the_generated_data_gives_no_warning(tmp_path):
    ZipFile(PROJECT).extract("recipe.yaml", tmp_path)
    for name, table in DemoCompany().tables.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    log = {"id": "customer_id", "date": "day", "amount": "paid"}
    for options in {}, TODAY:
        taken = churnflow.snapshot(tmp_path, recipe=tmp_path / "recipe.yaml", **options)
        assert not codes_of(taken)
        assert not codes_of(churnflow.snapshot(demo_purchases(), **log, **options))
