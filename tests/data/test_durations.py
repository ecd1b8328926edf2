"""What is refused of a table of durations, and what is not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.datasets import demo_subscribers
from churnflow.errors import InputError
from churnflow.evaluation.holdout import holdout_split
from churnflow.options.duration import Duration
from churnflow.schema.durations import Durations
from churnflow.tasks import CHURN, choose_task
from tests.tables import lives

TABLE = demo_subscribers(1000)


def changed(column, value):
    return TABLE.assign(**{column: TABLE[column].mask(TABLE.index == 7, value)})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (changed("months", -1), {}, "'months' is negative, as in 1 of"),
        (changed("months", np.nan), {}, "'months' is blank, as in 1 of"),
        (TABLE.assign(seen=np.where(TABLE.index == 7, 99, 0)), {"entry": "seen"}, "after the exit"),
        (TABLE.assign(months=3), {}, "need to differ"),
        (TABLE, {"duration": None, "revenue": "monthly_fee"}, "--revenue goes with durations"),
        (TABLE, {"entry": "months"}, "both --duration and --entry"),
        (TABLE.rename(columns={"months": "t"}), {"duration": "t", "horizon": "1 month"}, "bare"),
        (TABLE.assign(t=30 * TABLE.months), {"duration": "t", "revenue": "monthly_fee"}, "hardly"),
        (TABLE.assign(t=TABLE.months, arr=9), {"duration": "t", "revenue": "arr"}, "unit of 't'"),
        (TABLE.assign(years=TABLE.months), {"duration": "years", "revenue": "seats"}, "Say which"),
        (TABLE.eval("mrr = 9 - 9 * churn"), {"revenue": "mrr", "drop": "mrr"}, "last paid"),
        (TABLE.eval("seen = (months - 3) * (months > 3)"), {}, "name it in --entry"),
        (
            TABLE.assign(joined=pd.Timestamp("2025") - pd.to_timedelta(30 * TABLE.months, "D")),
            {},
            "End each on the day of leaving",
        ),
    ],
)
def test_durations_that_cannot_be_right_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        lives(table, **options)


def test_too_few_events_are_refused():
    data = lives(TABLE.assign(churn=TABLE.churn * (TABLE.churn.cumsum() <= 20)))
    with pytest.raises(InputError, match="too few events: 20 customers"):
        choose_task(data).check_tables(data, None, None, 0)


def test_durations_are_for_no_other_task():
    with pytest.raises(InputError, match="Omit --duration"):
        choose_task(lives(TABLE), CHURN)


def test_a_monthly_fee_is_spread_over_durations_in_days():
    table = TABLE.assign(tenure_days=30 * TABLE.months).drop(columns="months")
    read = lives(table, duration="tenure_days", revenue="monthly_fee", horizon="3 months")
    assert read.schema.durations.fees_a_unit == pytest.approx(12 / 365.25)
    assert read.schema.durations.span == pytest.approx(365.25 / 4)


@pytest.mark.parametrize(
    ("duration", "fee", "fees_a_unit"),
    [("days", "price", 12 / 365.25), ("tenure", "price", 1), ("months_in", "acv", 1 / 12)],
)
def test_a_fee_is_monthly_unless_its_name_says_otherwise(duration, fee, fees_a_unit):
    table = TABLE.rename(columns={"months": duration, "monthly_fee": fee})
    durations = lives(table, duration=duration, revenue=fee).schema.durations
    assert durations.fees_a_unit == pytest.approx(fees_a_unit)


@pytest.mark.parametrize(
    ("duration", "horizon", "span"),
    [("months", 90, 90), ("months", "90 days", 3), ("weeks", "2 weeks", 2), ("days", "1 week", 7)],
)
def test_only_a_bare_horizon_is_in_the_durations_unit(duration, horizon, span):
    table = TABLE.rename(columns={"months": duration})
    assert lives(table, duration=duration, horizon=horizon).schema.durations.span == span


def test_a_bare_horizon_stays_bare_when_it_is_checked_again():
    assert lives(TABLE, horizon=Duration.of(3)).schema.durations.span == 3


def test_a_stored_horizon_keeps_its_length_in_another_unit_and_as_a_lists_window():
    schema = lives(TABLE, horizon=3).schema
    stored = Durations.from_state(schema.durations.to_state())
    assert replace(stored, unit="day").with_horizon(stored.horizon).span == 365.25 / 4
    assert schema.looking_ahead(None).label.window_end(0) == 90


def test_an_entry_in_another_unit_is_converted():
    table = TABLE.assign(days=31 * TABLE.months, entry_months=TABLE.months // 2)
    data = lives(table.drop(columns="months"), duration="days", entry="entry_months")
    np.testing.assert_allclose(data.target.entry, table["entry_months"] * 365.25 / 12)


def test_columns_that_grow_until_the_exit_are_stopped_and_no_others():
    random = np.random.default_rng(0)
    table = TABLE.assign(
        billed=TABLE.monthly_fee * TABLE.months + 40,
        visits=random.poisson(TABLE.months * random.gamma(1, 3, len(TABLE))),
        years=-TABLE.months / 12,
        old_tariff=TABLE.months > 30,
    ).eval("visits_a_week = visits / (4.3 * months)")
    found = churnflow.audit(table, target="churn", id="customer_id", duration="months")
    assert found.leaks == ["billed", "visits", "years", "visits_a_week"]
    with pytest.raises(
        InputError, match="'billed', 'years', 'visits_a_week' gives the target away"
    ):
        lives(table, keep="visits")


def test_a_total_as_of_the_entry_is_sound_and_one_as_of_the_exit_is_not():
    table = TABLE.assign(seen=np.random.default_rng(0).integers(0, 30, len(TABLE)))
    table = table[table.months > table.seen]
    table = table.assign(before=10 * table.seen + table.age, after=10 * table.months + table.age)
    found = churnflow.audit(table, target="churn", duration="months", entry="seen")
    assert found.leaks == ["after"]


def panel(duration):
    months = pd.DataFrame({"month": [1, 2, 3]})
    rows = TABLE[TABLE.months > 3].merge(months, how="cross")
    return rows.assign(months=duration(rows))


def test_a_panel_of_growing_tenures_needs_their_entries():
    with pytest.raises(InputError, match="--entry"):
        lives(panel(lambda rows: rows.months + rows.month), time="month")


def test_a_panel_of_times_still_to_come_is_tested_on_other_customers():
    data = lives(panel(lambda rows: rows.months - rows.month), time="month")
    split = holdout_split(data, None, 0)
    assert data.schema.durations.from_cutoff
    assert not np.isin(split.test.id_hashes, split.train.id_hashes).any()


@pytest.mark.parametrize(
    ("file", "target", "duration", "stopped"),
    [
        (
            *("fitness_club.csv.gz", "dropout", "months"),
            "dayswfreq tbilled nentries nrenewals maccess",
        ),
        ("telco_ibm.csv", "Churn", "tenure", "TotalCharges"),
        ("employee_turnover.csv.gz", "event", "stag", ""),
    ],
)
def test_public_files_are_stopped_at_their_totals(shared_data, file, target, duration, stopped):
    assert (
        churnflow.audit(shared_data / file, target=target, duration=duration).leaks
        == stopped.split()
    )
