"""Exports whose names mislead: the values give the right churners, or the right question."""

import numpy as np
import pandas as pd
import pytest
import yaml

import churnflow
from churnflow.snapshots.drafting.questions import OpenQuestionError

pytestmark = pytest.mark.integration

TODAY, CUTOFFS = pd.Timestamp("2024-12-31"), ["2024-03-01", "2024-10-01"]


def days(numbers):
    return pd.to_timedelta(numbers, "D")


@pytest.fixture
def stays():
    random = np.random.default_rng(0)
    start = pd.Series(TODAY - days(random.integers(730, size=400)))
    end = start + days(45 + random.geometric(1 / 400, 400))
    return pd.DataFrame(
        {"customer_id": range(400), "start_date": start, "end_date": end.where(end <= TODAY)}
    )


def logins_of(stays):
    rows = stays.merge(pd.Series(days(range(0, 730, 17)), name="age"), how="cross")
    rows["day"] = rows["start_date"] + rows["age"]
    return rows.loc[rows["day"] <= rows["end_date"].fillna(TODAY), ["customer_id", "day"]]


@pytest.fixture
def draft(tmp_path, stays):
    def drafted(answer=(), id=None, **tables):
        for name, table in ({"logins": logins_of(stays)} | tables).items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        return yaml.safe_load(churnflow.snapshot(tmp_path, answer=answer, id=id).recipe)

    return drafted


def check(recipe, stays):
    """The customers and the churners are those of the true stays."""
    table = churnflow.snapshot(recipe=recipe, cutoffs=CUTOFFS).table
    for cutoff in map(pd.Timestamp, CUTOFFS):
        there = stays[(stays["start_date"] < cutoff) & ~(stays["end_date"] < cutoff)]
        leaves = there["end_date"] < cutoff + pd.offsets.MonthBegin()
        found = table[pd.to_datetime(table["cutoff"]) == cutoff]
        churn = dict(zip(found[recipe["id"]].astype(int), found["churn"], strict=True))
        assert churn == dict(zip(there["customer_id"], leaves, strict=True))
        assert leaves.any()


def asked(draft, match, **tables):
    with pytest.raises(OpenQuestionError, match=match) as raised:
        draft(**tables)
    return list(raised.value.choices)


@pytest.mark.parametrize(("table", "end"), [("lines", "deactivated"), ("customers", "date_lost")])
def test_a_date_after_which_customers_fall_silent_is_their_end(draft, stays, table, end):
    check(draft(**{table: stays.rename(columns={"end_date": end})}), stays)


def test_without_a_start_such_a_date_is_an_event(draft, stays):
    recipe = draft(customers=stays[["customer_id"]].assign(shut=stays["end_date"]))
    assert recipe["label"]["kind"] == "event"
    check(recipe, stays)


def test_a_date_that_accounts_for_little_of_the_silence_is_not_the_label(draft, stays):
    def customers(every):
        return stays.assign(erased=stays["end_date"][::every]).drop(columns="end_date")

    assert draft(customers=customers(10))["label"] == {"table": "logins", "kind": "churn"}
    assert asked(draft, "fall silent", customers=customers(3)) == ["erased", "none"]
    assert draft(answer="end=none")["label"]["table"] == "logins"
    assert draft(answer="end=erased")["tables"]["customers"]["cancelled"] == "erased"


def test_a_last_visit_is_no_end(draft, stays):
    last = logins_of(stays).groupby("customer_id")["day"].max()
    customers = stays.assign(seen=last).drop(columns="end_date")
    assert draft(customers=customers)["label"] == {"table": "logins", "kind": "churn"}


def test_ends_in_a_second_column_count_too(draft, stays):
    some = stays["end_date"][::3]
    check(
        draft(policies=stays.assign(end_date=stays["end_date"].drop(some.index), sold=some)), stays
    )


def test_payments_show_whether_silent_customers_have_left(draft, stays):
    some = stays["end_date"][::3]
    policies = stays.assign(end_date=stays["end_date"].drop(some.index), sold=some)
    check(draft(policies=policies, payments=logins_of(stays), logins=stays[:0]), stays)
    still_paying = stays.assign(end_date=policies["end_date"])
    check(draft(payments=logins_of(still_paying)), still_paying)


def test_a_customer_may_have_many_lines(draft, stays):
    lines = pd.concat([stays.rename(columns={"end_date": "deactivated"}).assign(price=3)] * 5)
    check(draft(lines=lines.assign(line_id=range(len(lines)))), stays)


def test_ends_in_another_table_are_asked_about(draft, stays):
    some = stays["end_date"][::3]
    policies = stays.assign(end_date=stays["end_date"].drop(some.index))
    customers = stays[["customer_id"]].assign(shut=some)
    assert asked(draft, "'shut' in 'customers'", policies=policies, customers=customers) == [
        "policies"
    ]
    assert draft(answer="label=policies")["label"]["table"] == "policies"
    assert draft(policies=stays)["label"]["table"] == "policies"


def test_cancellations_beside_agreed_terms_are_asked_about(draft, stays):
    terms = stays.assign(end_date=stays["start_date"] + days(730))
    cancellations = stays.dropna()[["customer_id", "end_date"]]
    choices = asked(draft, "Which table|run on", policies=terms, cancellations=cancellations)
    assert choices == ["policies", "cancellations"]


def test_an_archive_is_asked_about_and_a_copy_is_not(draft, stays):
    is_old = stays["end_date"] < "2024-07-01"
    assert draft(contracts=stays, contracts_old=stays[is_old])["label"]["table"] == "contracts"
    assert asked(draft, "parts of one table", contracts=stays[~is_old]) == ["contracts"]
    assert asked(draft, "parts of one", contracts_old=stays[is_old].assign(archived_by="me"))


def test_present_and_former_members_are_asked_about(draft, stays):
    tables = {"active_members": stays[stays["end_date"].isna()], "former_members": stays.dropna()}
    assert asked(draft, "parts of one table", **tables) == ["former_members"]


def test_a_file_for_each_year_is_asked_about(draft, stays):
    orders = logins_of(stays).assign(amount=5)
    years = {f"orders_{year}": rows for year, rows in orders.groupby(orders["day"].dt.year)}
    assert asked(draft, "parts of one table", **years) == ["orders_2024"]


def test_a_log_without_its_leavers_is_left_out_and_a_new_log_is_not(draft, stays):
    cards = stays.loc[stays["end_date"].isna(), ["customer_id", "start_date"]]
    chats = logins_of(stays).query("day > '2024-11-15'")
    tables = draft(contracts=stays, cards=pd.concat([cards, cards[::2]]), chats=chats)["tables"]
    assert set(tables) == {"contracts", "logins", "chats"}


def test_todays_value_in_every_row_of_a_log_is_dropped(draft, stays):
    logins = logins_of(stays)
    has_left = logins["customer_id"].map(stays["end_date"].notna())
    logins["segment"] = np.where(has_left, "lost", "gold")
    logins["device"] = np.where(logins["customer_id"] % 2, "phone", "desk")
    logins["page"] = np.where(has_left & ~logins.duplicated("customer_id", keep="last"), "bye", "a")
    assert draft(contracts=stays, logins=logins)["tables"]["logins"]["drop"] == ["segment"]


@pytest.mark.parametrize("sign", ["status", "reactivated_at"])
def test_an_end_that_was_undone_is_none(draft, stays, sign):
    stale = (stays["start_date"] + days(50))[::4].where(lambda day: day < TODAY - days(9))
    stale = stale.where(stays["end_date"].isna())
    signs = {"status": np.where(stays["end_date"].isna(), "active", "ended")}
    signs["reactivated_at"] = stale + days(5)
    contracts = stays.assign(end_date=stays["end_date"].fillna(stale), **{sign: signs[sign]})
    check(draft(contracts=contracts), stays)
    assert asked(draft, "run on", logins=stays[:0]) == ["left", "stayed"]


@pytest.mark.parametrize(
    ("column", "void", "sound"),
    [("status", "NTU", "In force"), ("del_flg", "Y", "N"), ("environment", "Sandbox", "Live")],
)
def test_a_contract_that_never_was_makes_no_customer(draft, stays, column, void, sound):
    real = stays[stays.index % 6 > 0]
    contracts = stays.assign(end_date=real["end_date"])
    contracts[column] = np.where(stays.index % 6, sound, void)
    check(draft(contracts=contracts, logins=logins_of(real)), real)


def test_an_open_end_with_two_digits_for_its_year(draft, stays):
    written = stays["end_date"].dt.strftime("%d-%b-%y").fillna("31-Dec-99")
    check(draft(contracts=stays.assign(end_date=written)), stays)


def test_a_contract_between_two_customers_points_to_the_id(draft, stays):
    gifts = stays.rename(columns={"customer_id": "recipient_id"}).assign(giver_id=stays.index // 2)
    asked(draft, "'recipient_id', 'giver_id'.*--id", contracts=gifts)
    check(draft(id="recipient_id"), stays)


def test_any_date_may_tell_versions_apart(draft, stays):
    latest = stays.assign(contract_id=stays.index, SysStartTime=TODAY)
    withdrawn = latest[::5].assign(end_date=TODAY - days(80), SysStartTime=TODAY - days(99))
    check(draft(contracts=pd.concat([latest, withdrawn])), stays)


def test_a_hold_is_no_churn(draft, stays):
    status = stays["end_date"].isna().map({True: "active", False: "cancelled"})
    status[stays["end_date"] > TODAY - days(30)] = "on hold"
    label = draft(contracts=stays.assign(status=status))["label"]
    assert label["where"] == "status IS DISTINCT FROM 'on hold'"


def test_a_trial_ends_with_the_first_bill(draft, stays):
    billed = stays["start_date"] + days(14)
    paying = stays.assign(start_date=billed)[stays.index % 4 > 0]
    contracts = stays.assign(first_billed_at=paying["start_date"])
    contracts.loc[::4, "end_date"] = billed
    check(draft(contracts=contracts), paying)


def test_a_list_of_each_months_customers_is_asked_about(draft, stays):
    months = logins_of(stays).assign(day=lambda rows: rows["day"].dt.strftime("%Y-%m-01"), mrr=9)
    assert asked(draft, "each month", mrr=months.drop_duplicates()) == ["mrr", "logins"]


def test_an_upgrade_ends_nothing(draft, stays):
    log = stays.assign(upgraded=stays["start_date"] + days(40))
    log = log.rename(columns={"start_date": "subscribed", "end_date": "cancelled"})
    log = log.melt("customer_id", var_name="type", value_name="day").query("day <= @TODAY")
    check(draft(answer="label=subscription_events", subscription_events=log), stays)
