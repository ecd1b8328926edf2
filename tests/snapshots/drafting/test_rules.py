"""One habit of an export at a time: what the draft makes of it, or what it asks."""

import shlex

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import yaml

import churnflow
from churnflow.errors import InputError
from churnflow.snapshots.drafting.questions import OpenQuestionError
from tests.services import postgres

N = 300
TODAY = pd.Timestamp("2024-12-31")


def days(numbers):
    return pd.to_timedelta(numbers, "D")


@pytest.fixture
def draft(tmp_path):
    def drafted(answer=(), id=None, **tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        text = churnflow.snapshot(tmp_path, answer=answer, id=id).recipe
        drafted.comments = " ".join(line for line in text.splitlines() if "#" in line)
        return yaml.safe_load(text)

    return drafted


@pytest.fixture
def contracts():
    random = np.random.default_rng(0)
    start = pd.Series(TODAY - days(random.integers(730, size=N)))
    end = start + days(30 * random.geometric(0.08, N))
    return pd.DataFrame(
        {"customer_id": range(N), "start_date": start, "end_date": end.where(end <= TODAY)}
    )


@pytest.fixture
def orders():
    random = np.random.default_rng(1)
    day = TODAY - days(random.integers(730, size=5 * N))
    who = random.integers(N, size=5 * N)
    return pd.DataFrame({"customer_id": who, "order_date": day, "amount": 10.0})


def asked(draft, **tables):
    with pytest.raises(OpenQuestionError) as raised:
        draft(**tables)
    return raised.value.topic, list(raised.value.choices)


def spend(recipe):
    table = churnflow.snapshot(recipe=recipe, cutoffs="2025-01-01", label="none", active=999).table
    return table["general_spend"].sum()


def test_whoever_leaves_at_a_months_end_churns_once(draft, contracts):
    ends = contracts["end_date"] + pd.offsets.MonthEnd(0)
    table = churnflow.snapshot(recipe=draft(members=contracts.assign(end_date=ends))).table
    last = pd.Timestamp(table["cutoff"].max()) + pd.offsets.MonthEnd(0)
    had_a_cutoff = contracts["start_date"] < ends - pd.offsets.MonthBegin(1)
    assert table["churn"].sum() == (ends.between(table["cutoff"].min(), last) & had_a_cutoff).sum()


def test_an_end_is_agreed_only_if_it_stays_as_it_was_written(draft, contracts):
    start = contracts["start_date"]
    yearly = contracts.assign(end_date=start + days(364))
    assert draft(contracts=yearly)["tables"]["contracts"]["term_end"] == "end_date"
    next_bill = start + days(30 * ((TODAY - start).dt.days // 30 + 1))
    moving = contracts.assign(end_date=contracts["end_date"].fillna(next_bill))
    assert draft(contracts=moving)["tables"]["contracts"] == {
        "date": "start_date",
        "cancelled": "end_date",
    }


def test_a_minimum_term_is_no_end(draft, contracts):
    table = contracts.rename(columns={"end_date": "cancelled_on"})
    table["contract_end"] = table["start_date"] + days(90)
    keys = draft(contracts=table)["tables"]["contracts"]
    assert keys == {"date": "start_date", "cancelled": "cancelled_on", "drop": ["contract_end"]}


def test_a_loaders_time_a_periods_start_and_an_inviter_are_passed_over(draft, orders, contracts):
    synced = orders.assign(_fivetran_synced=TODAY).iloc[:, ::-1]
    users = pd.DataFrame({"invited_by_customer_id": 7, "object_id": range(N)})
    recipe = draft(orders=synced, customers=users)
    assert recipe["tables"]["orders"] == {"date": "order_date", "drop": ["_fivetran_synced"]}
    assert recipe["tables"]["customers"]["id"] == "object_id"
    contracts.insert(0, "period_start", contracts["end_date"].fillna(TODAY) - days(30))
    assert draft(subscriptions=contracts)["tables"]["subscriptions"]["date"] == "start_date"


@pytest.mark.integration
@pytest.mark.parametrize(
    ("column", "void", "sound"),
    [
        ("status", "failed", "succeeded"),
        ("financial_status", "Refunded", "Partially refunded"),
        ("_fivetran_deleted", True, None),
        ("is_deleted", "Y", "N"),
        ("deleted_at", TODAY, None),
        ("paid", 0, 1),
        ("type", "refunded", "sale"),
        ("status", "return", "paid"),
        ("amount_refunded", 10, 0),
    ],
)
def test_a_void_row_is_no_purchase(draft, orders, column, void, sound):
    orders[column] = [sound if row % 5 else void for row in orders.index]
    assert spend(draft(orders=orders)) == 10 * 4 * N


@pytest.mark.integration
@pytest.mark.parametrize(
    ("column", "refund", "sale"),
    [
        ("type", "refund", "sale"),
        ("type", "return", "purchase"),
        ("Sales Document Type", "Credit Note", "Invoice"),
        ("entry", "PARTIAL_REFUND", "web"),
        ("is_refund", True, False),
        ("quantity", -1, 1),
    ],
)
def test_a_refund_with_a_positive_amount_is_a_return(draft, orders, column, refund, sale):
    orders[column] = [sale if row % 5 else refund for row in orders.index]
    signed = orders.assign(amount=np.where(orders.index % 5, 10, -10))
    drafted, expected = (
        churnflow.snapshot(recipe=draft(orders=log), label="spend").table
        for log in (orders, signed.drop(columns=column))
    )
    shared = ["spend", "general_spend", "general_returned", "general_visits"]
    pd.testing.assert_frame_equal(drafted[shared], expected[shared])
    assert "columns" not in draft(orders=signed)["tables"]["orders"]


def test_a_word_that_may_not_mean_a_refund_is_asked_about(draft, orders):
    tickets = orders.assign(type=np.where(orders.index % 5, "single", "return"))
    assert asked(draft, orders=tickets) == ("refund", ["return", "none"])
    assert "columns" in draft(answer="refund=return")["tables"]["orders"]
    assert "columns" not in draft(answer="refund=none")["tables"]["orders"]
    orders["payment_type"] = np.where(orders.index % 5, "debit", "credit")
    orders["customer_type"] = np.where(orders.index % 3, "new", "return")
    assert "columns" not in draft(orders=orders)["tables"]["orders"]


@pytest.mark.parametrize(
    ("column", "odd", "usual", "answer"),
    [
        ("order_type", "Return", "First order", "Return"),
        ("is_return", 1, 0, "is_return"),
        ("category", "Vasectomy reversal", "Check-up", "Vasectomy reversal"),
        ("fare_type", "Full refund", "Saver", "Full refund"),
    ],
)
def test_no_purchase_becomes_a_return_unasked(draft, orders, column, odd, usual, answer):
    orders[column] = [usual if row % 5 else odd for row in orders.index]
    assert asked(draft, orders=orders) == ("refund", [answer, "none"])
    assert "columns" not in draft(answer="refund=none")["tables"]["orders"]
    assert "columns" in draft(answer=f"refund={answer}")["tables"]["orders"]


def test_without_amounts_a_refund_is_left_out(draft, orders):
    log = orders.drop(columns="amount").assign(type=np.where(orders.index % 5, "sale", "refund"))
    assert draft(orders=log)["tables"]["orders"]["where"] == "type IS DISTINCT FROM 'refund'"


def test_an_unknown_status_is_asked_about_and_stays_text(draft, orders):
    odd = "it's, #1') OR true --"
    orders["\"a'b: #status"] = np.where(orders.index % 5, "paid", odd)
    with pytest.raises(OpenQuestionError) as raised:
        draft(orders=orders)
    offered = str(raised.value).splitlines()[1].rpartition(": such rows")[0]
    assert spend(draft(answer=shlex.split(offered)[1])) == 10 * 4 * N
    assert "where" not in draft(answer="void=none")["tables"]["orders"]
    with pytest.raises(InputError, match="answers no question"):
        draft(answer="yes")


def test_the_lines_of_an_order_are_not_its_versions(draft, orders):
    orders["order_id"] = orders.index
    assert draft(orders=pd.concat([orders, orders[::9]]))["tables"]["orders"]["key"] == "order_id"
    lines = pd.concat([orders, orders[::9].assign(amount=3)])
    assert "key" not in draft(orders=lines)["tables"]["orders"]


def test_tables_are_linked_by_their_values(draft, contracts, orders):
    codes = "cus_" + contracts.pop("customer_id").astype(str)
    tables = draft(
        customers=pd.DataFrame({"id": codes}),
        subscriptions=contracts.assign(customer=codes, tier=["gold", "tin"] * (N // 2)),
        plans=pd.DataFrame({"code": ["gold", "tin"], "screens": [4, 1]}),
        visits=pd.DataFrame({"who": codes, "day": TODAY, "class_id": 2}).iloc[[*range(99)] * 2],
        classes=pd.DataFrame({"id": [1, 2], "sport": ["yoga", "judo"]}),
        tickets=orders,
    )["tables"]
    assert tables["visits"] == {"id": "who", "date": "day"}
    assert tables["plans"] == {"key": "code", "describes": ["subscriptions"], "foreign_key": "tier"}
    assert tables["classes"] == {"key": "id", "describes": ["visits"], "foreign_key": "class_id"}
    assert "'tickets' is left out: its 'customer_id' does not hold" in draft.comments


def test_what_knows_a_customers_fate_is_left_out_whatever_its_name(draft, contracts):
    last, gone = contracts["end_date"].fillna(TODAY), contracts["end_date"].notna()
    customers = contracts[["customer_id"]].assign(
        invoices=(last - contracts["start_date"]).dt.days // 30 * (1 + contracts.index % 2),
        age=np.random.default_rng(2).integers(18, 80, N),
        kids_count=contracts.index % 3,
        points=(last - contracts["start_date"]).dt.days // 30,
        segment=np.where(gone & (contracts.index % 2 == 0), "win back", "base"),
        seen=last - days(3),
    )
    surveys = customers.loc[gone, ["customer_id", "age"]]
    tables = draft(customers=customers, contracts=contracts, surveys=surveys)["tables"]
    assert tables["customers"] == {"drop": ["invoices", "points", "segment", "seen"]}
    assert "'surveys' is left out: it has no date, and whether" in draft.comments


def test_a_table_of_churn_events_is_the_label(draft, contracts, orders):
    events = (
        contracts.dropna().set_axis(["customer_id", "x", "churn_date"], axis=1).drop(columns="x")
    )
    recipe = draft(orders=orders, churn_events=events)
    assert recipe["label"] == {"table": "churn_events", "kind": "event"}
    assert recipe["tables"]["churn_events"] == {"date": "churn_date"}
    assert draft(contracts=contracts)["label"]["table"] == "contracts"
    others = events.assign(churn_date=events["churn_date"] + days(100))
    assert asked(draft, churn_events=others) == ("label", ["contracts", "churn_events"])
    assert draft(answer="label=churn_events")["label"]["kind"] == "event"


def test_a_deleted_contract_is_a_mistake_unless_deleting_is_how_they_end(draft, contracts):
    gone = contracts["end_date"].notna()
    assert "where" not in draft(contracts=contracts.assign(deleted=gone))["tables"]["contracts"]
    some = contracts.assign(deleted=gone & (contracts.index % 2 == 0))
    assert asked(draft, contracts=some) == ("deleted", ["real", "void"])
    assert draft(answer="deleted=void")["tables"]["contracts"]["where"] == "deleted IS NOT TRUE"
    only = contracts.rename(columns={"end_date": "deleted_at"})
    assert draft(contracts=only)["tables"]["contracts"]["cancelled"] == "deleted_at"


def test_leavers_without_a_day_are_asked_about(draft, contracts, orders):
    ends = contracts.pop("end_date")
    assert asked(draft, contracts=contracts, orders=orders) == ("label", ["orders"])
    contracts["status"] = np.where(ends.isna(), "active", "cancelled")
    contracts["updated_at"] = ends.fillna(TODAY)
    assert asked(draft, contracts=contracts) == ("end", ["updated_at", "none"])
    made = draft(answer="end=updated_at")["tables"]["contracts"]["columns"]
    assert made == {"last_day": "CASE WHEN status = 'cancelled' THEN updated_at END"}
    assert draft(answer="label=orders")["label"]["kind"] == "churn"


def test_two_tables_of_contracts_and_two_ids_are_asked_about(draft, contracts, orders):
    unnamed = orders.rename(columns={"customer_id": "kunde_nr"}).assign(artikel_nr=3)
    assert asked(draft, orders=unnamed) == ("id", ["kunde_nr", "artikel_nr"])
    assert draft(id="kunde_nr")["id"] == "kunde_nr"
    both = {"contracts": contracts, "subscriptions": contracts}
    assert asked(draft, **both) == ("label", list(both))


def test_being_cancelled_may_have_a_row_of_its_own(draft, contracts):
    before = contracts.assign(status="active")
    after = contracts.dropna().assign(start_date=lambda rows: rows.pop("end_date"), status="ended")
    keys = draft(contracts=pd.concat([before, after]))["tables"]["contracts"]
    assert keys["where"] == "status IS DISTINCT FROM 'ended'"


def test_an_end_that_customers_outlast_is_not_theirs(draft, contracts, orders):
    customers = contracts.rename(columns={"start_date": "joined", "end_date": "perk_expires"})
    assert draft(customers=customers, orders=orders)["label"]["table"] == "orders"


def test_long_numbers_are_times_only_where_their_names_allow(draft, contracts):
    seconds = contracts[["start_date", "end_date"]].sub(pd.Timestamp(0)) // pd.Timedelta("1s")
    table = seconds.astype("Int64").set_axis(["activated", "terminated"], axis=1)
    table = table.assign(customer=1_500_000_000 + table.index, mark=table["activated"])
    keys = draft(contracts=table)["tables"]["contracts"]
    assert keys == {"date": "activated", "cancelled": "terminated", "drop": ["mark"]}


@pytest.mark.parametrize("key", ["sub_no", "customer_id"])
def test_versions_are_found_under_a_key_that_is_not_named_after_its_table(draft, contracts, key):
    latest = contracts.assign(**{key: contracts.index}, updated_at=TODAY)
    older = latest.dropna().assign(end_date=None, updated_at=lambda rows: rows["start_date"])
    keys = draft(contracts=pd.concat([latest, older]))["tables"]["contracts"]
    assert (keys["key"], keys["version"]) == (key, "updated_at")


def test_a_member_who_comes_back_keeps_both_rows(draft, contracts):
    back = contracts.dropna().assign(start_date=TODAY, end_date=None, updated_at=TODAY)
    members = pd.concat([contracts.assign(updated_at=TODAY - days(1)), back])
    keys = draft(members=members.rename(columns={"customer_id": "member_id"}))["tables"]["members"]
    assert keys == {"date": "start_date", "cancelled": "end_date", "drop": ["updated_at"]}


@pytest.mark.integration
def test_a_trials_length_may_stand_in_the_plan(draft, contracts):
    plans = pd.DataFrame({"plan": ["it's", "b"], "trial_days": [30, 0]})
    contracts["plan"] = np.where(contracts.index % 2, "b", "it's")
    table = churnflow.snapshot(recipe=draft(contracts=contracts, plans=plans)).table
    rows = table.merge(contracts.astype({"customer_id": table["customer_id"].dtype}))
    ages = (pd.to_datetime(rows["cutoff"]) - rows["start_date"]).dt.days
    assert ages.groupby(rows["plan"]).min().to_dict() == {"b": 1, "it's": 31}


def test_a_date_without_a_telling_name_is_asked_about(draft, contracts, orders):
    table = contracts.set_axis(["customer_id", "beginn", "schluss"], axis=1)
    assert asked(draft, abos=table, orders=orders) == ("end", ["schluss", "none"])
    assert draft(answer="end=schluss")["tables"]["abos"]["cancelled"] == "schluss"
    assert draft(answer="end=none")["label"]["table"] == "orders"


@pytest.mark.integration
def test_a_day_of_leaving_among_the_customers_is_an_event(draft, contracts, orders):
    customers = contracts[["customer_id"]].assign(churned_on=contracts["end_date"])
    table = churnflow.snapshot(recipe=draft(customers=customers, orders=orders)).table
    left = table.merge(customers.astype({"customer_id": table["customer_id"].dtype}))
    assert (left["churn"] == (left["churned_on"].dt.strftime("%Y-%m-01") == left["cutoff"])).all()
    assert left["churn"].sum() > 50


@pytest.mark.integration
def test_rows_that_are_calendar_months_get_cutoffs_within_them(draft):
    months = pd.period_range("2023-01", "2024-12", freq="M")
    rows = pd.DataFrame(
        {"customer_id": id, "period_start": month.start_time, "period_end": month.end_time.date()}
        for id in range(60)
        for month in months[: 6 + id]
    )
    table = churnflow.snapshot(recipe=draft(subscriptions=rows)).table
    assert (table.groupby("cutoff")["churn"].sum()[3:] == 1).all()


@pytest.mark.integration
def test_a_log_of_what_happens_to_contracts_is_asked_about(draft, contracts):
    log = contracts.melt("customer_id", var_name="type", value_name="day").dropna()
    log["type"] = log["type"].map({"start_date": "subscribed", "end_date": "cancelled"})
    assert asked(draft, subscription_events=log) == ("label", ["subscription_events"])
    recipe = draft(answer="label=subscription_events")
    made = churnflow.snapshot(recipe=recipe, cutoffs="2024-06-01").counts["churners"]
    june = contracts["end_date"].between("2024-06-01", "2024-06-30")
    assert made == (june & (contracts["start_date"] < "2024-06-01")).sum()


def test_only_churnflows_own_tables_are_passed_over(draft, orders):
    snapshot = orders.assign(cutoff=TODAY, label_end=TODAY, churn=0)
    assert list(draft(orders=orders.assign(cutoff=5), history=snapshot)["tables"]) == ["orders"]
    assert "'history' is left out: it is a snapshot" in draft.comments


@pytest.mark.services
def test_other_schemas_are_read_and_partitions_are_not():
    tables = """
        CREATE SCHEMA shop;
        CREATE MATERIALIZED VIEW shop.customers AS
            SELECT i AS customer_id, mod(i, 3) AS tier FROM generate_series(0, 99) i;
        CREATE TABLE shop.orders (customer_id int, day date, amount numeric)
            PARTITION BY RANGE (day);
        CREATE TABLE shop.early PARTITION OF shop.orders
            FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
        CREATE TABLE shop.late PARTITION OF shop.orders DEFAULT;
        INSERT INTO shop.orders
            SELECT mod(i, 100), date '2023-01-01' + mod(7 * i, 720), 10
            FROM generate_series(1, 999) i
    """
    with postgres() as url:
        engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(tables)
            recipe = yaml.safe_load(churnflow.snapshot(url).recipe)
            assert [keys["table"] for keys in recipe["tables"].values()] == [
                "shop.customers",
                "shop.orders",
            ]
            assert churnflow.snapshot(recipe=recipe).counts["lines"] == 100 + 999
            connection.exec_driver_sql("CREATE TABLE orders AS SELECT * FROM shop.early")
        with pytest.raises(OpenQuestionError, match="--answer schema=shop"):
            churnflow.snapshot(url)
        assert yaml.safe_load(churnflow.snapshot(url, answer="schema=shop").recipe) == recipe
