import io

import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from churnflow.feature_names import Feature, tables_among
from tests.snapshots.companies import TABLES, day, random_company, snapshot_of

CONTRACTS = """contract,who,start,end,stopped,price
1,renews,2023-03-20,2024-03-19,,10
2,renews,2024-03-25,2025-03-24,,12
3,lapses,2022-03-11,2023-03-10,,10
4,lapses,2023-03-11,2024-03-10,,13
5,cancels,2023-06-01,,2024-03-30,10
6,later,2023-06-01,,2024-03-31,10
7,has two,2023-06-01,,2024-03-05,10
8,has two,2023-09-01,2024-08-31,,5
9,too late,2023-03-06,2024-03-05,,10
10,too late,2024-03-16,2025-03-15,,10
11,gone,2023-01-01,2024-12-31,2024-02-29,10
12,new,2024-03-01,,,10
"""


def by_hand(**options):
    frames = {"contracts": pd.read_csv(io.StringIO(CONTRACTS))}
    recipe = {"label": {"grace": 10}, "cutoffs": ["2024-03-01"], "until": "2024-04-09"}
    return snapshot_of(frames, recipe=recipe, **options)


def test_contracts_worked_by_hand():
    taken = by_hand()
    table = taken.whole().set_index("who")
    churn = {"cancels": 1, "has two": 0, "lapses": 1, "later": 0, "renews": 0, "too late": 1}
    assert table["churn"].to_dict() == churn
    expected = {
        "label_end": "2024-04-10",
        "contracts_tenure_days": 721,
        "contracts_renewals": 1,
        "contracts_days_to_term_end": 9,
        "contracts_term_days": 366,
        "contracts_price_current": 13,
        "contracts_price_change": 3,
    }
    assert table.loc["lapses", list(expected)].to_dict() == expected
    assert table.loc["has two", "contracts_price_sum_of_running"] == 15
    assert not table["contracts_cancellations"].any()
    assert taken.cutoffs.loc["2024-03-01"].tolist() == [6, 3, 0.5]


def test_due_keeps_those_whose_term_ends_soon():
    assert by_hand(due=10).whole()["who"].tolist() == ["lapses", "too late"]
    assert by_hand(due=9).whole()["who"].tolist() == ["too late"]


def test_a_window_and_grace_past_the_data_are_refused():
    with pytest.raises(InputError, match=r"30 days and 10 days of grace.*2024-03-01 or earlier"):
        by_hand(cutoffs="2024-03-02")


def test_neither_a_terms_end_nor_a_booking_extends_the_data():
    company = random_company(0, customers=100)
    company["contracts"].loc[:29, "start"] = day(np.arange(601, 631))
    taken = snapshot_of(company, label="none")
    assert set(taken.whole()["cutoff"]) == {"2024-08-23"}
    assert "dated in advance" in " ".join(taken.warnings)


@pytest.mark.parametrize("ahead", [2, 45])
def test_a_renewal_and_its_bill_in_advance_do_not_extend_the_data(ahead):
    company = random_company(0, customers=200)
    company["contracts"].loc[: ahead - 1, "start"] = day(600 + np.arange(ahead))
    company["bills"].loc[: 3 * ahead - 1, "sent"] = day(600 + np.arange(3 * ahead) // 3)
    company["contracts"]["stopped"] = company["contracts"]["stopped"].where(lambda d: d < day(600))
    taken = snapshot_of(company, label="none")
    assert set(taken.whole()["cutoff"]) == {"2024-08-23"}
    assert "dated in advance" in " ".join(taken.warnings)


def test_a_date_that_moves_on_is_pointed_out():
    company = random_company(0)
    company["calls"] = company["calls"].rename(columns={"solved": "UpdatedAt"})
    assert "'calls': 'UpdatedAt' cannot be dated" in " ".join(snapshot_of(company).warnings)


def test_later_events_do_not_make_up_for_contracts_that_stop():
    company = random_company(0, customers=100)
    contracts = company["contracts"][lambda rows: rows["start"] < day(400)]
    company["contracts"] = contracts.assign(stopped=contracts["stopped"].clip(upper=day(399)))
    with pytest.raises(InputError, match="to 2024-02-04, so the 30 days from 2024-03-01 run past"):
        snapshot_of(company, cutoffs="2024-03-01")


def test_orphans_and_repeats_are_counted_and_multiply_nothing():
    company = random_company(0)
    expected = snapshot_of(company).whole()
    company["people"] = pd.concat([company["people"], company["people"][:3]])
    company["prices"] = pd.concat([company["prices"]] * 2)
    taken = snapshot_of(company)
    pd.testing.assert_frame_equal(taken.whole(), expected)
    account = pd.DataFrame(taken.tables).set_index("table")
    assert account.loc[["people", "prices"], "repeats"].tolist() == [3, 12]
    assert account.loc["bills", "orphans"] == (company["bills"]["contract"] >= 240).sum() > 0
    assert account.loc["calls", "orphans"] == (company["calls"]["who"] >= 40).sum() > 0
    assert "'people': 3 rows repeat a value of 'who'" in " ".join(taken.warnings)


def undated(taken):
    (line,) = set(taken.whole()["undated_columns"])
    return set(line.split(","))


def test_what_cannot_be_dated_is_marked_until_it_is_vouched_for():
    company = random_company(0)
    company["people"]["Status"] = "closed"
    taken, others = snapshot_of(company), "contracts_fee_*,contracts_plan_*,calls_minutes_*"
    others += ",calls_*_minutes_last_90_days"
    assert "Table 'people': 'Status' cannot be dated" in " ".join(taken.warnings)
    assert undated(taken) == {"town", "Status", *others.split(",")}
    settled = snapshot_of(company, TABLES | {"people": {"drop": ["status"], "keep": ["town"]}})
    assert "Status" not in [*settled.whole(), *" ".join(settled.warnings).split("'")]
    assert undated(settled) == set(others.split(","))


def test_an_end_that_was_not_agreed_is_marked():
    mistaken = {"contracts": {"date": "start", "term_end": "stopped"}}
    taken = snapshot_of({"contracts": random_company(0)["contracts"]}, mistaken)
    assert "term_end_rewritten" in [each.code for each in taken.warnings]
    assert "contracts_days_to_term_end" in taken.whole()["undated_columns"][0].split(",")


def test_a_stale_table_stops_the_snapshot_unless_the_data_is_said_to_be_whole():
    company = random_company(0)
    company["calls"] = company["calls"][company["calls"]["at"] < day(560)]
    with pytest.raises(InputError, match=r"Table 'calls' ends on 2024-07-13.*`until`"):
        snapshot_of(company, label="none")
    taken = snapshot_of(company, recipe={"until": "2024-08-22"}, label="none")
    assert "table_ends_early" in [each.code for each in taken.warnings]


def test_names_are_text_and_fit_a_database():
    company, hostile = random_company(0), 'x"; DROP TABLE n0; --' + "é" * 40
    company["calls"] = company["calls"].rename(columns={"minutes": hostile})
    company["people"] = company["people"].assign(Churn="a", calls_count="b")
    names = list(snapshot_of(company).whole())
    assert max(len(name.encode()) for name in names) <= 63
    assert len({name.lower() for name in names}) == len(names)
    assert "people_Churn" in names
    assert sum(name.startswith('calls_x"; DROP') for name in names) >= 10


def test_a_table_whose_dates_are_ambiguous_is_read_as_the_others_are(tmp_path):
    company = random_company(0)
    company["prices"]["since"] = day([0] * 3 + [151] * 3 + [304] * 3 + [456] * 3)
    expected = snapshot_of(company).whole()
    for name, table in company.items():
        style = "%d/%m/%Y %H:%M:%S" if name == "calls" else "%d/%m/%Y"
        table.to_csv(tmp_path / f"{name}.txt", sep=";", decimal=",", date_format=style, index=False)
    recipe = {"id": "who", "horizon": 30, "tables": TABLES}
    pd.testing.assert_frame_equal(churnflow.snapshot(tmp_path, recipe=recipe).table, expected)


@pytest.mark.parametrize(
    ("tables", "recipe", "message"),
    [
        ({"calls": {"date": "att"}}, {}, "Table 'calls'.*'att'.*'at'"),
        ({"calls": {"date": "topic"}}, {}, "Table 'calls'.*'topic'.*not a date"),
        ({"calls": {"dates": "at"}}, {}, "Table 'calls' has no key `dates`.*'date'"),
        ({"calls": {}}, {}, "Table 'calls' has several rows.*'who'.*give the table its `date`"),
        ({"calls": {"date": "at", "id": "topic"}}, {}, "No 'topic' of table 'calls'.*Set `id`"),
        ({"bills": {"date": "sent"}}, {}, "Table 'bills'.*no column 'who'"),
        ({"bills": {"parent": "contract"}}, {}, "Table 'bills' names a table 'contract'"),
        ({"bills": {"parent": "calls"}}, {}, "Table 'calls' is the parent of 'bills'.*`key`"),
        ({"bills": {"parent": "contracts", "foreign_key": "sent"}}, {}, "No 'sent' of table"),
        ({"contracts": {"key": "contract", "term_end": "end"}}, {}, "'contracts'.*Give it `date`"),
        ({}, {"label": {"table": "calls", "kind": "contract"}}, "does not fit table 'calls'"),
        ({}, {"label": {"table": "calls", "amount": "minute"}}, "'minute'.*'calls'.*'minutes'"),
        ({"prices": {"key": "id", "describes": "contracts"}}, {}, "'prices'.*`foreign_key`"),
        ({}, {"grace": 3}, "`grace`. It belongs in `label`"),
        ({}, {"cutoffs": {"from": "2023-05-01", "every": "moon"}}, "`every` cannot be 'moon'"),
    ],
)
def test_a_wrong_recipe_is_told_its_fault(tables, recipe, message):
    with pytest.raises(InputError, match=message):
        snapshot_of(random_company(0), TABLES | tables, recipe)


def test_a_features_name_can_be_parsed_back():
    recipe = {"label": {"table": "calls", "amount": "minutes", "category": "topic"}}
    names = list(snapshot_of(random_company(0), recipe=recipe).whole())
    tables = tables_among(names)
    assert tables == ["contracts", "calls", "bills"]
    features = [Feature.parse(name, tables) for name in names]
    assert [feature.name for feature in features] == names
    assert {
        Feature("calls", "minutes", "sum_trend", 90),
        Feature("calls", "solved", "days_since"),
        Feature("contracts", "fee", "sum_of_running"),
        Feature("general", "", "visits", 30),
        Feature("duration", "topic 2", "since_buying"),
        Feature("", "town"),
    } <= set(features)
