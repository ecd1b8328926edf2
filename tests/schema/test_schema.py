import json
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churnflow.data.later_tables import dataset_like
from churnflow.data.loading import dataset_from
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.model.formats import upgraded_schema
from churnflow.options.files import FileOptions, TableOptions
from churnflow.schema.columns import numbers_of
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.infer import infer_column
from churnflow.schema.schema import Schema

PLAIN = FileOptions()


def raw_table(**columns):
    return RawTable.from_frame(pd.DataFrame(columns))


def inferred(cells, options=PLAIN, **others):
    return infer_column(
        RawColumn(raw_table(x=cells, **others), "x"), options, categorical=False, keep=False
    )


def trained_on(cells, **options):
    table = raw_table(x=list(cells) * 20, churn=[0] * 10 * len(cells) + [1] * 10 * len(cells))
    schema = dataset_from(table, TableOptions(target="churn", **options)).schema
    return Schema.from_state(json.loads(json.dumps(schema.to_state())))


def scored(schema, cells):
    return schema.features_of(raw_table(x=cells))["x"].tolist()


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "-$1,234.50": -1234.5,
        "$-5": -5,
        "($5.00)": -5,
        "5-": -5,
        "\u22125,5": -5.5,
        "1 234,5 €": 1234.5,
        "CHF 1'234.50": 1234.5,
        "12.5 EUR": 12.5,
        "R$ 9,90": 9.9,
        "1.234.567": 1234567,
        "12,34,567": 1234567,
        "0.123": 0.123,
        "1234.567": 1234.567,
        "1,5E+03": 1500,
        "+.5": 0.5,
        "12,3 %": 0.123,
        "\uff11\uff12": 12,
    }.items(),
)
def test_numbers_as_people_write_them(text, value):
    assert numbers_of(raw_table(x=[text]), "x", PLAIN)[0] == value


@pytest.mark.parametrize("text", ["1,23,4", "1-2", "$60K", "1.2.3", "--5", "5%%", "0x1F", "$"])
def test_what_is_no_number(text):
    with pytest.raises(InputError, match="row 2, column 'x'"):
        numbers_of(raw_table(x=["1", text]), "x", PLAIN)


@pytest.mark.parametrize(
    ("text", "moment"),
    {
        "2024-01-31T14:30:00+01:00": "2024-01-31 13:30:00",
        "2024-01-31T14:30:00.123456789Z": "2024-01-31 14:30:00",
        "1/31/2024 2:30:00 PM": "2024-01-31 14:30:00",
        "31/1/24 12:05 am": "2024-01-31 00:05:00",
        "2024/1/31": "2024-01-31",
        "31.01.55": "1955-01-31",
        "January 31st, 2024": "2024-01-31",
        "31JAN2024": "2024-01-31",
        "3 Sept. 2024": "2024-09-03",
        "3. März 2024": "2024-03-03",
        "2024-03": "2024-03-01",
        "Mar 2024": "2024-03-01",
        "03/2024": "2024-03-01",
        "2024Q3": "2024-07-01",
        "9999-12-31": "9999-12-31",
    }.items(),
)
def test_dates_as_people_write_them(text, moment):
    found = inferred([text, "2000-01-01"])
    assert found.kind == "date"
    assert found.column.spell(found.values[0]) == moment


def test_random_values_survive_any_notation():
    random = np.random.default_rng(1)
    for _ in range(40):
        places, (group, mark) = random.choice([1, 2, 4]), random.choice([",.", ".,", " ,", "'."])
        values = (random.normal(size=30) * 10.0 ** random.integers(1, 8)).round(places)
        symbols = str.maketrans(",.", group + mark)
        dress = random.choice(["{}", "£{}", "{} €", " {} "])
        texts = [dress.format(f"{value:,.{places}f}".translate(symbols)) for value in values]
        np.testing.assert_array_equal(inferred(texts).values, values)
    for pattern in ("%d/%m/%Y", "%m-%d-%Y", "%Y.%m.%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%y"):
        days = random.integers(-7000, 22_000, 200)
        texts = pd.to_datetime(days, unit="D").strftime(pattern)
        np.testing.assert_array_equal(inferred(texts).values, days)


@pytest.mark.parametrize(
    ("cells", "option", "settled"),
    [
        (["7", "1.234"], "decimal", {"point": 1.234, "comma": 1234}),
        (["7", "1,234"], "decimal", {"point": 1234, "comma": 1.234}),
        (["01/01/1970", "01/02/1970"], "date_order", {"dmy": 31, "mdy": 1}),
    ],
)
def test_an_ambiguous_column_names_its_option(cells, option, settled):
    with pytest.raises(InputError, match=f"row 2.*'{cells[1]}'.*--{option.replace('_', '-')}"):
        inferred(cells)
    for choice, value in settled.items():
        assert inferred(cells, FileOptions(**{option: choice})).values[1] == value


def test_other_columns_settle_a_column_only_if_they_agree():
    assert inferred(["7", "1.234"], price=["0,5", "2"]).values[1] == 1234
    with pytest.raises(InputError, match="--decimal"):
        inferred(["7", "1.234"], price=["0,5", "2"], rate=["0.5", "2"])


@pytest.mark.parametrize("cells", [["1.5", "2,5"], ["13/01/2024", "01/13/2024"]])
def test_a_column_written_both_ways_is_refused(cells):
    with pytest.raises(InputError, match="opposite ways"):
        inferred(cells)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2", "3+"] * 10, "category"),
        (["01234", "12345"] * 10, "category"),
        (["None", "NA"] * 10, "category"),
        (["45-49", "50-54"] * 10, "category"),
        (["May", "June"] * 10, "category"),
        ([True, False, None], "category"),
        (["x", ""] * 10, "category"),
        ([*"123456", "Unknown"] * 5, "number"),
        (["1", "2", "NULL", "-"], "number"),
        ([Decimal("1.234"), 2, "?"], "number"),
        ([n * n for n in range(50)], "number"),
        (pd.to_timedelta([1, 2], "D"), "number"),
        ([date(2024, 1, 2), None], "date"),
        (pd.period_range("2024-01", periods=3, freq="M"), "date"),
        (pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"), "date"),
        (list(range(1000, 1050)), "id"),
        ([700_000_000 + 7919 * n for n in range(50)], "id"),
        ([f"C{n}" for n in range(50)], "id"),
        (["same", "SAME "], "ignored"),
        (["1", "1.0"], "ignored"),
        ([None, None], "ignored"),
        ([np.inf, np.nan], "ignored"),
    ],
)
def test_kinds(cells, kind):
    assert inferred(cells).kind == kind


@pytest.mark.parametrize("unit", ["h", "s", "ms"])
def test_a_span_of_time_is_the_same_days_in_csv_as_when_typed(unit):
    spans = pd.Series(pd.to_timedelta([None, *range(-7777, 77777, 1001)], unit))
    written = inferred(spans.to_csv(index=False, na_rep="NaT").splitlines()[1:])
    assert written.kind == "number"
    np.testing.assert_array_equal(written.values, inferred(spans).values)


def test_stray_cells_become_blanks_with_a_warning_that_quotes_no_figure():
    found = inferred([*map(str, np.arange(200) / 4), "about 77", "inf"])
    assert (found.kind, found.missing) == ("number", 2)
    assert "row 201" in found.warnings[0]
    assert "77" not in found.warnings[0]
    assert "mixes '$', '€'" in inferred(["$1", "€2"]).warnings[0]
    assert "mostly numbers" in inferred([*range(90), *[f"{n}x" for n in range(30)]] * 3).warnings[0]


def test_levels_are_found_however_a_later_file_spells_them():
    schema = trained_on(["Fibre", "None", "Café"])
    cells = [" FIBRE ", "none", "cafe\u0301", "New", "new", None, "?"]
    assert scored(schema, cells)[:5] == ["Fibre", "None", "Café", "New", "New"]
    assert pd.isna(scored(schema, cells)[5:]).all()
    assert scored(trained_on([1, 2, 3], categorical="x"), [1.0, 3.0, 4.0]) == ["1", "3", "4"]
    assert scored(trained_on(["01067", "80331"]), [1067, 80331]) == ["01067", "80331"]
    assert scored(trained_on(["TRUE", "FALSE"]), [True, 0.0]) == ["TRUE", "FALSE"]


def test_only_words_known_from_training_are_missing():
    schema = trained_on([*"123456", "Unknown"])
    np.testing.assert_array_equal(scored(schema, ["2", "unknown", "n/a"]), [2, np.nan, np.nan])
    with pytest.raises(InputError, match="row 2, column 'x': 'Lots' is not a number"):
        scored(schema, ["2", "Lots"])


def test_one_row_is_read_as_training_was():
    assert scored(trained_on(["1.234,5", "2,5"]), ["1.234"]) == [1234]
    assert scored(trained_on([1.5, 2.5]), ["1.234"]) == [1.234]
    assert scored(trained_on(["13/01/1970", "14/01/1970"]), ["01/02/1970"]) == [31]
    assert scored(trained_on([12.5, 50.0]), ["12.3%"]) == [12.3]
    assert scored(trained_on([0.125, 0.5]), ["12.3%"]) == [0.123]
    with pytest.raises(InputError, match="--decimal"):
        scored(trained_on([1.5, 2.5]), ["1,234"])


def test_a_frame_of_any_types_order_and_padding(table):
    data = dataset_from(RawTable.from_frame(table), TableOptions(target="churn", id="customer"))
    frame = table.astype({"visits": float, "plan": "category", "city": object, "signup": str})
    frame = frame.rename(columns=lambda name: f" {name.upper()}").iloc[::-1, ::-1].assign(extra=1)
    features = dataset_like(RawTable.from_frame(frame), data.schema, TableOptions()).X
    pd.testing.assert_frame_equal(features, data.X[::-1].reset_index(drop=True))
    nothing = pd.DataFrame([dict.fromkeys(table)])
    assert data.schema.features_of(RawTable.from_frame(nothing)).isna().all(axis=None)
    assert data.schema.features_of(RawTable.from_frame(table[:0])).shape == (0, 7)
    with pytest.raises(InputError, match="no column 'plan', 'share'"):
        data.schema.features_of(RawTable.from_frame(table.drop(columns=["plan", "share"])))


def test_values_are_spelled_in_the_users_terms():
    assert trained_on([1, 2]).spell("x", np.float64(12.0)) == "12"
    assert trained_on([1, 2]).spell("x", np.nan) == "blank"
    assert trained_on(["5%", "7%"]).spell("x", 0.07) == "7%"
    assert trained_on(["2024-01-01", "2024-01-02"]).spell("x", 45.0) == "45 days ago"


def test_a_stored_schema_keeps_its_meaning():
    column = {"levels": [], "missing_words": ["unknown"], "habits": {".": "comma"}}
    state = {
        "columns": [{"name": "x", "kind": "number", **column, "percent": "points"}],
        "target": "churn",
        "classes": ["No", "Yes"],
        "id": "customer",
        "group": None,
        "period": None,
    }
    schema = Schema.from_state(upgraded_schema(state))
    np.testing.assert_array_equal(scored(schema, ["1.234", "Unknown", "5%"]), [1234, np.nan, 5])
    assert Schema.from_state(schema.to_state()) == schema
    assert schema.labels_of(raw_table(churn=["yes", "0", "", "NA"])).tolist() == [1, 0, -1, -1]
    with pytest.raises(InputError, match=r"row 1.*'Maybe'"):
        schema.labels_of(raw_table(churn=["Maybe"]))


def test_ids_come_back_as_they_came():
    assert ids_of(raw_table(x=["007", " 7.0", None]), "x").tolist() == ["007", " 7.0", ""]
    assert ids_of(raw_table(x=[1e15, 7.0, np.nan]), "x").tolist() == ["1" + "0" * 15, "7", ""]
    assert ids_of(raw_table(x=pd.array([2**62 + 1, None])), "x")[0] == str(2**62 + 1)
    assert id_keys(["17850.0", " 17850", 17850.0, "017850"]).tolist() == [*["17850"] * 3, "017850"]


def test_levels_and_classes_have_one_order_in_any_case():
    for spellings in (["basic", "Plus", "pro"], ["BASIC", "plus", "Pro"]):
        assert inferred(spellings[::-1] * 9).column.levels == tuple(spellings)
        table = raw_table(x=[1, 2] * 15, bought=spellings * 10)
        assert dataset_from(table, TableOptions(target="bought")).schema.classes == tuple(spellings)


def test_binary_ids_become_distinct_readable_text(tmp_path):
    uuids = [UUID(int=number * 2**120 + 255) for number in (200, 201)]
    raw = pa.array([each.bytes for each in uuids], pa.binary(16))
    columns = {"raw": raw, "typed": raw.cast(pa.uuid()), "short": [b"\xfe\x01", b"\xff\x01"]}
    pq.write_table(pa.table(columns | {"text": ["Zoë".encode(), None]}), tmp_path / "ids.parquet")
    raw = read_file(tmp_path / "ids.parquet", PLAIN, [])
    assert [ids_of(raw, name).tolist() for name in raw.cells] == [
        *[[str(each) for each in uuids]] * 2,
        ["0xfe01", "0xff01"],
        ["Zoë", ""],
    ]
