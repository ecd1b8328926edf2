from datetime import date

import numpy as np
import pandas as pd
import pytest

from churnflow.data.later_tables import dataset_like
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.calendar import FileDays
from churnflow.schema.schema import Schema
from tests.tables import dataset, logins

MARCH = logins("2025-03-31")
AGO = (pd.Timestamp("2025-03-31") - MARCH["last_login"]).dt.days


def later(trained, frame, as_of=None):
    return dataset_like(RawTable.from_frame(frame), trained.schema, FileOptions(), as_of=as_of)


def test_the_day_is_read_off_recent_activity_and_not_off_a_typing_error_or_a_contract():
    frame = MARCH.copy()
    frame.loc[7, "last_login"] = pd.Timestamp("2025-11-30")
    data = dataset(frame)
    assert data.X["last_login"].drop(7).tolist() == AGO.drop(7).tolist()
    assert data.X["contract_end"].max() < 0


def test_a_stated_day_goes_before_an_inferred_one():
    stamped = MARCH.assign(export_date="2025-04-10")
    assert (dataset(stamped, target="churn").X["last_login"] == AGO + 10).all()
    given = dataset(stamped, target="churn", as_of="2025-04-20")
    assert (given.X["last_login"] == AGO + 20).all()
    assert not any("inferred" in warning for warning in given.audit.warnings)


def test_a_later_file_is_inferred_with_the_lag_that_training_had():
    only_ends = MARCH.drop(columns=["last_login", "joined"])
    trained = dataset(only_ends, as_of="2025-03-31")
    shifted = only_ends.assign(contract_end=only_ends["contract_end"] + pd.Timedelta(days=61))
    found = later(trained, shifted)
    pd.testing.assert_frame_equal(found.X, trained.X)
    assert "counted from 2025-05-31" in found.audit.warnings[0]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("contract_end", 1, 365), ("vertragsende", 1, 365), ("geburtsdatum", -30_000, -6500)],
)
def test_a_model_whose_day_was_no_real_one_is_not_thrown_by_a_real_one(name, first, last):
    today = pd.Timestamp.today().normalize()
    only_ends = logins(today)[["id", "plan", "churn"]]
    days = np.random.default_rng(0).integers(first, last, len(only_ends))
    only_ends.insert(1, name, today + pd.to_timedelta(days, "D"))
    trained = dataset(only_ends)
    assert "unlikely to be the real day" in trained.audit.warnings[-1]
    pd.testing.assert_frame_equal(later(trained, only_ends, today.date()).X, trained.X)
    relative = trained.schema.relative_dates
    served = relative.in_training_terms(today.date())
    assert served == (only_ends[name].max() - pd.Timestamp(0)).days


@pytest.mark.parametrize(("asked", "counted_from"), [(0, 600), (5, 605), (600, 600), (630, 630)])
def test_a_table_dated_in_the_future_is_served_on_either_calendar(asked, counted_from):
    today = pd.Timestamp.today().normalize()
    relative = dataset(logins(today + pd.Timedelta(days=600))).schema.relative_dates
    day = (today + pd.Timedelta(days=asked)).date()
    served = relative.in_training_terms(day)
    assert served == (today - pd.Timestamp(0)).days + counted_from


def test_a_stated_day_far_from_the_one_that_training_would_have_inferred_is_pointed_out():
    only_ends = MARCH.drop(columns=["last_login", "joined"]).rename(columns={"contract_end": "fin"})
    found = later(dataset(only_ends), only_ends, date(2025, 3, 31))
    assert "--as-of is 364 days before the latest date in 'fin'" in found.audit.warnings[0]
    assert not later(dataset(MARCH), MARCH, date(2025, 4, 30)).audit.warnings


@pytest.mark.parametrize("as_of", [None, date(2025, 3, 31)])
def test_numbered_periods_each_have_a_day_of_their_own(as_of):
    panel = pd.concat([logins("2025-01-31").assign(period=1), MARCH.assign(period=2)])
    data = dataset(panel, target="churn", time="period", as_of=as_of)
    assert data.X["last_login"].tolist() == np.tile(AGO, 2).tolist()


def day_of_list(trained, frame, as_of=None):
    schema = Schema.from_state(trained.schema.to_state())
    dates = schema.calendar.dates_of(RawTable.from_frame(frame), FileOptions())
    return FileDays(schema.calendar, [dates], as_of).reference.latest


@pytest.mark.parametrize("told", [None, "2025-03-31"])
def test_a_lists_day_is_inferred_for_a_whole_base_and_asked_for_lapsed_customers(told):
    trained, april = dataset(MARCH, as_of=told), logins("2025-04-30", seed=1)
    assert day_of_list(trained, april) == "2025-04-30"
    lapsed = april[april["last_login"] < "2025-03-01"]
    for part in lapsed, april[:5], april.assign(last_login=april["joined"]):
        with pytest.raises(InputError, match="--as-of"):
            day_of_list(trained, part)
        assert day_of_list(trained, part, date(2025, 4, 30)) == "2025-04-30"


def test_a_model_that_was_told_its_day_takes_a_part_of_the_base_only_if_it_is_of_today():
    trained, today = dataset(MARCH, as_of="2025-03-31"), pd.Timestamp.today().normalize()
    with pytest.raises(InputError, match="training was told its day"):
        day_of_list(trained, logins("2025-12-31", 200))
    assert day_of_list(trained, logins(today, 200)) == f"{today:%Y-%m-%d}"
