"""The label `duration`, and a holdout in time of it."""

import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.data.loading import dataset_from
from churnflow.errors import InputError
from churnflow.evaluation.holdout import holdout_split
from churnflow.io.table import RawTable
from churnflow.options.run import TuneOptions
from tests.pipeline import gym

TABLES, KEYS = gym.tables(members=600), ["member", "cutoff"]


def snapshot(tables=TABLES, recipe=gym.RECIPE, **options):
    sources = {name: keys | {"source": tables[name]} for name, keys in recipe["tables"].items()}
    return churnflow.snapshot(recipe=recipe | {"tables": sources}, **options).table


def typed(table):
    return dataset_from(RawTable.from_frame(table), TuneOptions(data="", target="churn"))


@pytest.fixture(scope="module")
def table():
    return snapshot(label="duration")


def test_a_duration_runs_from_the_cutoff_to_the_last_day_or_to_the_grace(table):
    ends = table["member"].map(TABLES["contracts"].set_index("member")["ends"])
    known_until = gym.DAYS[-1] + pd.Timedelta(days=1 - 5)
    until = (ends + pd.Timedelta(days=1)).where(ends < known_until, known_until)
    assert table["duration"].tolist() == (until - pd.to_datetime(table["cutoff"])).dt.days.tolist()
    assert table["churn"].tolist() == (ends < known_until).tolist()


def test_within_the_horizon_it_says_what_the_plain_label_does_and_it_has_later_cutoffs(table):
    within = table[KEYS].assign(churn=typed(table).schema.labels_of(RawTable.from_frame(table)))
    plain = snapshot()
    assert within[within["churn"] >= 0].equals(plain[[*KEYS, "churn"]])
    assert (plain["cutoff"].max(), table["cutoff"].max()) == ("2025-05-01", "2025-06-01")


def test_training_knows_nothing_of_what_happened_from_the_holdouts_cutoff_on(table):
    split = holdout_split(typed(table), None, 0)
    then = typed(snapshot(label="duration", until="2025-05-01"))
    assert split.description == "the latest period, 2025-05-01"
    np.testing.assert_allclose(split.train.y, then.y)
    np.testing.assert_array_equal(split.train.target.observed, then.target.observed)
    assert split.fingerprints.labels_end == split.test.times[0]


def test_contracts_that_end_with_a_month_end_within_a_month_however_long_it_is():
    contracts = TABLES["contracts"]
    at_month_end = contracts.assign(ends=contracts["ends"] + pd.offsets.MonthEnd(0))
    table = snapshot(TABLES | {"contracts": at_month_end}, label="duration")
    data = typed(table)
    within = data.target.observed & (data.y <= data.schema.durations.span)
    assert within.tolist() == ((table["churn"] == 1) & (table["duration"] <= 31)).tolist()


def test_events_give_durations_too():
    left = TABLES["contracts"].dropna(subset="ends")[["member", "ends"]]
    tables = {"left": {"date": "ends"}, "visits": {"date": "day"}}
    recipe = gym.RECIPE | {"label": {"table": "left", "kind": "event"}, "tables": tables}
    table = snapshot(TABLES | {"left": left}, recipe, label="duration").query("churn == 1")
    last_days = pd.to_datetime(table["cutoff"]) + pd.to_timedelta(table["duration"] - 1, "D")
    assert len(table) > 100
    assert last_days.tolist() == table["member"].map(left.set_index("member")["ends"]).tolist()


def test_a_log_has_no_durations():
    log = TABLES["visits"].assign(paid=1)
    with pytest.raises(InputError, match="does not say on which day"):
        churnflow.snapshot(log, id="member", date="day", amount="paid", label="duration")
