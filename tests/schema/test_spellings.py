"""Units, unknown spellings, placeholders and damaged ids."""

import numpy as np
import pandas as pd
import pytest

from churnflow.data.loading import audit_file
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions, TableOptions
from churnflow.schema.columns import times_of
from churnflow.schema.ids import id_keys, ids_of
from tests.schema.test_schema import inferred, raw_table, scored, trained_on
from tests.tables import dataset

AMOUNTS = np.arange(1, 41) ** 2
DAYS = pd.date_range("2022-01-05", periods=40, freq="11D")


@pytest.mark.parametrize("form", ["{},00 TL", "{} лв.", "{}GB", "Rp {}.00", "{} days", "{} m²"])
def test_one_unit_on_every_number_is_taken_off(form):
    cells = [form.format(amount).replace("1 days", "1 Day") for amount in AMOUNTS]
    np.testing.assert_array_equal(inferred(cells).values, AMOUNTS)
    schema = trained_on(cells)
    assert scored(schema, [cells[2], "7"]) == [9, 7]
    with pytest.raises(InputError, match="'3 stone' is not a number"):
        scored(schema, ["3 stone"])


@pytest.mark.parametrize(
    "form", ["%d%b%Y:00:00:00", "%Y年%m月%d日", "%Y. %m. %d.", "%d/%m/%Y 12:00 a. m.", "%Y%m%d"]
)
def test_more_dates(form):
    cells = list(DAYS.strftime(form))
    np.testing.assert_array_equal(inferred(cells).values, 18997 + 11 * np.arange(40))
    assert scored(trained_on(cells), cells[1:2]) == [19008]


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.strftime("%b-%y"),
        DAYS.strftime("%Y-W%W"),
        DAYS.strftime("%d de %B de %Y"),
        [f"{amount} {'GB' if amount % 2 else 'MB'}" for amount in AMOUNTS],
        [f"{amount // 60}:{amount % 60:02}" for amount in AMOUNTS],
        [f"TL {amount}" for amount in AMOUNTS],
    ],
)
@pytest.mark.parametrize("repeats", [1, 6])
def test_an_unknown_spelling_is_pointed_out(cells, repeats):
    assert "looks like dates or amounts" in inferred(list(cells) * repeats).warnings[0]


@pytest.mark.parametrize(("zero", "a_day"), [(25_569, 1), (0, 86_400), (0, 86_400_000)])
def test_serials_and_unix_times_in_a_column_named_as_a_date_are_dates(zero, a_day):
    days = np.arange(19_000, 19_090, 3)
    numbers = pd.DataFrame({"start_date": zero + a_day * days, "income": zero + days})
    data = dataset(numbers.assign(churn=days % 2))
    assert data.X["start_date"].tolist() == (days.max() - days).tolist()
    assert data.schema.kinds["income"] == "number"
    written = RawTable.from_frame(numbers.assign(start_date="1970-01-03"))
    assert (data.schema.features_of(written)["start_date"] == 2).all()


@pytest.mark.parametrize("form", ["Store {}", "C{:05}", "{:05}"])
def test_codes_stay_levels_without_a_warning(form):
    found = inferred([form.format(number) for number in range(40)] * 5)
    assert (found.kind, found.warnings) == ("category", ())


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01", "9999-12-31", "1911-11-11"])
@pytest.mark.parametrize(("count", "shift"), [(1, 0), (200, 3000)])
def test_a_placeholder_date_is_missing(placeholder, count, shift):
    cells = [*(DAYS + pd.Timedelta(days=shift)).strftime("%Y-%m-%d"), *[placeholder] * count]
    found = inferred(cells)
    assert found.missing == count == np.isnan(found.values[40:]).sum()
    assert placeholder in found.note
    later = scored(trained_on(cells[:41]), [placeholder, "1899-12-30", "2040-01-01"])
    np.testing.assert_array_equal(later, [np.nan, np.nan, 25567])


def test_among_birthdays_only_a_pile_is_a_placeholder():
    births = list(pd.date_range("1940-02-01", "2005-01-01", freq="97D").strftime("%Y-%m-%d"))
    assert inferred([*births, "1970-01-01"]).missing == 0
    assert inferred([*births, *["1970-01-01"] * 30]).missing == 30
    assert inferred([*births, *["1984-03-01"] * 30]).missing == 0


def test_a_negative_placeholder_is_missing_and_a_positive_one_is_noted():
    assert np.isnan(inferred([*AMOUNTS, -999]).values[-1])
    high = inferred([*AMOUNTS, 99_999_999])
    assert (high.values[-1], "may be a placeholder" in high.note) == (99_999_999, True)
    assert inferred([*AMOUNTS, 99, 999]).note == ""


@pytest.mark.parametrize(
    "ids",
    [
        ["17", "4.00020E+12"],
        ["4,0002E+12"],
        ["1.2345678901234567e+19"],
        [2.0**53 + 2],
        ["a", 1.2e19],
        ["a", 1.2e17],
        np.array([2**24 + 2], np.float32),
        [4e15 + 10 * number for number in range(9)],
    ],
)
def test_rounded_ids_are_refused(ids):
    with pytest.raises(InputError, match=r"column 'x'.*rounded.*as text"):
        ids_of(raw_table(x=ids), "x")


def test_a_training_file_with_rounded_ids_is_refused(table, save):
    with pytest.raises(InputError, match=r"line 2.*rounded"):
        audit_file(save(table.assign(customer="4.0002E+12")), TableOptions(id="customer"))


def test_whole_ids_are_let_through():
    ids = ["1e+05", "12E345", "3e41", "4.000248604049E+12", "12345678901234567890", 2**62, 4e15 + 1]
    assert ids_of(raw_table(x=ids), "x").tolist() == [*map(str, ids[:-1]), "4000000000000001"]


def test_words_for_no_id_have_no_key():
    assert set(id_keys(["null", "NULL", " N/A", "\\N", "None", "nan", "#N/A", "-"])) == {""}
    real = ["Nan", "NA1", "0", "null7", "-1"]
    assert id_keys(real).tolist() == real


@pytest.mark.parametrize("typed", [False, True])
def test_the_last_second_of_a_local_day_stays_in_that_day(typed):
    ends = pd.Series(["2024-01-31T23:59:59-05:00", "2024-02-29T23:59:59-05:00"])
    raw = RawTable.from_frame(pd.DataFrame({"end": pd.to_datetime(ends) if typed else ends}))
    days = pd.to_datetime(times_of(raw, "end", FileOptions())[1] // 1, unit="D")
    assert days.day.tolist() == [31, 29]
