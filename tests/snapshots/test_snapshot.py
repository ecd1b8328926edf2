import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.data.loading import load_dataset
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.write import write_table
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.snapshot import take_snapshot

LOG = """who,when,price,count,product
007,2024-01-01 09:00,10,2,Tea
007,2024-01-01 17:00,5,1,Jam
007,2024-01-21,30,1,jam
007,2024-01-25,5,-1,Jam
8.0,2024-01-31 23:59,100,1,Tea
9,2024-01-10,40,1,Tea
,2024-01-11,7,1,Tea
9,2024-01-12,0,1,Tea
007,2024-02-01 00:00,1,1,Tea
007,2024-02-01 00:00,2,1,Jam
8,2024-02-10 23:59,90,1,Tea
9,2024-02-05,40,-1,Tea
9,2024-02-11,40,1,Tea
10,2024-02-03,40,1,Tea
"""
COLUMNS = {"id": "who", "date": "when", "amount": "price", "category": "product"}
BY_HAND = {"quantity": "count", "cutoffs": "2024-02-01", "horizon": 10, "active": 60}
START = pd.Timestamp("2024-01-01")


@pytest.fixture
def snapshot(save):
    def taken(log=LOG, **options):
        small = BY_HAND if log is LOG else {}
        return take_snapshot(save(log), SnapshotOptions(**COLUMNS | small | options))

    return taken


def random_log(seed, first_day=0, last_day=200, lines=1500):
    """Which products are popular drifts, so later snapshots meet new leaders."""
    random = np.random.default_rng(seed)
    days = random.uniform(first_day, last_day, lines)
    return pd.DataFrame(
        {
            "who": random.integers(150, size=lines),
            "when": (START + pd.to_timedelta(days, "D")).round("s"),
            "price": random.normal(30, 20, lines).round(2),
            "product": (100 + days // 8 + random.integers(25, size=lines)).astype(int),
        }
    )


def test_features_worked_by_hand(snapshot):
    taken = snapshot()
    assert taken.whole()["who"].tolist() == ["007", "8", "9"]
    expected = {
        "cutoff": "2024-02-01",
        "label_end": "2024-02-11",
        "general_visits": 2,
        "general_lines": 3,
        "general_spend": 55,
        "general_spend_last_30_days": 30,
        "general_trend_30_days": 0.0909,
        "general_returned": 5,
        "general_spend_on_Jam": 35,
        "order_first_category": "Tea",
        "order_last_category": "Jam",
        "order_previous_spend": 25,
        "duration_since_last": 11,
        "duration_since_first": 31,
        "duration_mean_gap": 20,
        "duration_since_buying_Tea": 31,
    }
    assert taken.whole().loc[0, list(expected)].to_dict() == expected
    assert taken.counts == {
        "lines": 14,
        "no_customer": 1,
        "no_date": 0,
        "no_amount": 1,
        "returns": 2,
        "purchases": 10,
        "rows": 3,
        "customers": 3,
        "churners": 1,
    }
    assert [each.code for each in taken.warnings] == ["no_customer"]


def test_labels_worked_by_hand(snapshot):
    assert snapshot().whole()["churn"].tolist() == [0, 0, 1]
    assert snapshot(label="partial").whole()["churn"].tolist() == [1, 0, 1]
    assert snapshot(label="partial", share=0.1).whole()["churn"].tolist() == [0, 0, 1]
    following = snapshot(label="next")
    assert following.whole()["next_category"].tolist() == ["Jam", "Tea"]
    assert following.counts["no_next_purchase"] == 1
    assert snapshot(active=11).whole()["who"].tolist() == ["007", "8"]
    assert "general_spend_on_T" in snapshot(category_digits=1).whole()


def test_spend_is_less_returns_and_at_least_nothing(snapshot):
    taken = snapshot(label="spend")
    assert taken.whole()["spend"].tolist() == [3, 90, 0]
    assert taken.cutoffs[["spend", "churners"]].to_numpy().tolist() == [[93, 1]]
    returned = LOG + "8,2024-02-10,30,-1,Tea\n007,2024-02-09,3,-1,Tea\n"
    assert snapshot(returned, **BY_HAND, label="spend").whole()["spend"].tolist() == [0, 60, 0]


def test_the_price_of_one_item_is_no_spend():
    log = pd.DataFrame({"id": [1], "day": ["2024-01-01"], "UnitPrice": [2.5], "quantity": [4]})
    with pytest.raises(InputError, match="price times the quantity"):
        churnflow.snapshot(log, id="id", date="day", amount="UnitPrice", label="spend")


def test_default_cutoffs_are_the_latest_that_fit(snapshot):
    assert set(snapshot(cutoffs="").whole()["cutoff"]) == {"2024-02-02"}
    today = snapshot(cutoffs="", label="none").whole()
    assert set(today["cutoff"]) == {"2024-02-12"}
    assert not {"churn", "label_end"} & set(today)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoffs": "2024-02-03"}, "past the end of the log.*2024-02-02 or earlier"),
        ({"cutoffs": "2024-01-01"}, "nothing was bought before"),
        ({"cutoffs": "01/02/2024"}, "does not name one day"),
        ({"horizon": 90}, "Shorten --horizon"),
        ({"date": "price"}, "line 2.*is not a date"),
        ({"amount": "product"}, "line 2.*'Tea' is not a number"),
        ({"label": "next", "category": None}, "--category"),
        ({"cutoffs": "2024-01-30", "active": 1}, "no customer is left"),
    ],
)
def test_refusals(options, message, snapshot):
    with pytest.raises(InputError, match=message):
        snapshot(**options)


@pytest.mark.parametrize("label", ["churn", "none"])
def test_stray_late_lines_are_not_the_end_of_the_log(label, snapshot):
    log = random_log(0)
    expected = snapshot(log, label=label).whole()
    for late in ([215], [228, 260, 300], [6500], [80_000]):
        strays = log[: len(late)].assign(when=START + pd.to_timedelta(late, "D"))
        taken = snapshot(pd.concat([log, strays]), label=label)
        pd.testing.assert_frame_equal(taken.whole(), expected, obj=f"Strays on days {late}")
        assert "line 1502" in taken.warnings[0]


def test_early_strays_and_placeholders_are_pointed_out(snapshot):
    log = random_log(0)
    log.loc[:1, "when"] = pd.to_datetime(["1900-01-01", "2014-03-01"])
    taken = snapshot(log)
    assert taken.counts["no_date"] == 1
    assert "1900-01-01 on line 2" in taken.warnings[0]
    assert "start on 2024-01-01" in taken.warnings[1]


@pytest.mark.parametrize("seed", range(20))
def test_a_sound_log_has_no_strays(seed):
    random = np.random.default_rng(seed)
    for days in (
        random.integers(365, size=40),
        random.integers(365, size=3000),
        30 * random.integers(24, size=3000),
        (365 * random.power(2, 3000)).round(),
    ):
        assert Span.of(pd.Series(days).value_counts().sort_index()).last == days.max()


def test_damaged_ids_and_mixed_currencies(snapshot):
    log = random_log(0).astype({"who": str})
    with pytest.raises(InputError, match=r"line 2.*rounded"):
        snapshot(log.assign(who="4.00020E+12"))
    euros = [f"€{price}" if price > 30 else f"{price} EUR" for price in log["price"]]
    lira = [f"{price} TL" for price in log["price"]]
    expected = snapshot(log).whole()
    for prices in (euros, lira):
        pd.testing.assert_frame_equal(snapshot(log.assign(price=prices)).whole(), expected)
    with pytest.raises(InputError, match="mixes '¥', '€'"):
        snapshot(log.assign(price=["¥500", *euros[1:]]))
    assert "'EUR', 'JPY'" in snapshot(log.assign(Currency=["EUR", "JPY"] * 750)).warnings[0]
    log.loc[:3, "who"] = ["null", "N/A", "\\N", "None"]
    assert snapshot(log).counts["no_customer"] == 4
    log.loc[:400, "who"] = "guest"
    assert "One id in 'who' has 27%" in " ".join(snapshot(log).warnings)


@pytest.mark.integration
def test_a_horizon_shorter_than_the_usual_gap_is_doubted(workspace):
    days = pd.to_timedelta([3 * who + 365 * year for who in range(120) for year in range(3)], "D")
    log = pd.DataFrame({"who": np.arange(360) // 3, "when": START + days, "price": 99})
    workspace.write("log.csv", log)
    command = "snapshot log.csv --id who --date when --amount price --output table.csv"
    command += " --active 999 --horizon"
    assert "churn rate is 91.7%" in " ".join(workspace.invoke(f"{command} 30").output.split())
    short, implausible = workspace.json(f"{command} 30")["warnings"]
    assert "every 365 days" in short
    assert "91.7% at the cutoff" in implausible
    assert "Nobody churns" in workspace.json(f"{command} 400")["warnings"][0]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.integration) for n in (1, 2))]
)
def test_no_change_after_the_cutoff_alters_a_feature(seed, snapshot):
    day = int(np.random.default_rng(seed).integers(1, 150))
    options = {"cutoffs": str((START + pd.Timedelta(days=day)).date()), "horizon": 30}
    past = random_log(seed, last_day=day)
    futures = [random_log(100 + seed, day), random_log(200 + seed, day, lines=3000)]
    futures[1][["who", "product"]] -= 20
    alone = snapshot(past, **options, label="none").whole()
    for future in futures:
        log = pd.concat([past, future]).sample(frac=1, random_state=seed)
        table = snapshot(log, **options).whole().drop(columns=["label_end", "churn"])
        pd.testing.assert_frame_equal(table, alone, check_exact=True)


def test_no_change_outside_the_window_alters_a_label(snapshot):
    options = {"cutoffs": "2024-03-01", "horizon": 30, "label": "next", "classes": 100}
    log = random_log(0, last_day=90)
    longer = pd.concat([log, random_log(1, first_day=90)])
    pd.testing.assert_frame_equal(
        snapshot(log, **options).whole(), snapshot(longer, **options).whole()
    )


def test_a_model_of_earlier_snapshots_can_score_todays(snapshot, tmp_path):
    log = random_log(0)
    earlier = snapshot(log[log["when"] < "2024-05-02"], cutoffs="2024-03-31,2024-03-01", horizon=30)
    write_table([earlier.whole()], tmp_path / "train.csv")
    write_table([snapshot(log, label="none").whole()], tmp_path / "today.parquet")
    options = TableOptions(target="churn", id="who", time="cutoff")
    data = load_dataset(tmp_path / "train.csv", options)
    assert data.label_ends.min() == data.times.max()
    assert data.schema.kinds["order_last_category"] == "category"
    assert {name.split("_")[0] for name in data.X} == {"general", "order", "duration"}
    today = read_file(tmp_path / "today.parquet", FileOptions(), data.schema.features)
    assert len(data.schema.features_of(today)) == 150


def test_only_the_most_frequent_next_categories_are_kept(snapshot):
    every = snapshot(random_log(0), label="next", classes=100).whole()["next_category"]
    kept = snapshot(random_log(0), label="next", classes=3)
    counts = kept.whole()["next_category"].value_counts()
    assert counts.tolist() == every.value_counts().tolist()[:3]
    assert kept.counts["rare_next_category"] == len(every) - counts.sum()


@pytest.mark.slow
def test_the_online_retail_log(shared_data):
    columns = {"id": "CustomerID", "date": "InvoiceDate", "amount": "UnitPrice"}
    options = SnapshotOptions(**columns, quantity="Quantity", active=400)
    taken = take_snapshot(shared_data / "online_retail.csv.gz", options)
    assert (taken.counts["no_customer"], taken.counts["returns"]) == (135_080, 8905)
    assert "17850" in set(taken.whole()["CustomerID"])
