"""What real exports do, each with the figure that it must not spoil."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from churnflow.cohorts.summary import Summary
from churnflow.cohorts.tables import all_tables
from churnflow.errors import InputError
from tests.cohorts.plain import bounds_of, measured
from tests.snapshots.billing import EXPORT, days, recipe_of, subscriptions

pytestmark = pytest.mark.integration


def codes(retention):
    return [each.code for each in retention.warnings]


def unscheduled(rows, **changes):
    recipe = recipe_of(rows) | changes
    del recipe["cutoffs"]
    return recipe


@pytest.mark.parametrize(("grace", "end"), [(0, date(2024, 12, 1)), (45, date(2024, 11, 1))])
def test_a_period_whose_renewals_may_still_come_is_not_shown(grace, end):
    assert bounds_of(measured(recipe_of(subscriptions(), {"grace": grace})))[-1] == end


def test_a_quarter_is_not_shown_before_its_end_though_its_label_is_known():
    recipe = recipe_of(subscriptions()) | {"cutoffs": {"from": "2024-01-01", "every": "quarter"}}
    assert bounds_of(measured(recipe))[-1] == date(2024, 10, 1)


@pytest.mark.parametrize(
    ("horizon", "unit", "last"),
    [
        ("1 week", "week", date(2024, 12, 23)),
        ("1 month", "month", date(2024, 11, 1)),
        ("3 months", "quarter", date(2024, 7, 1)),
        ("1 year", "month", date(2023, 12, 1)),
    ],
)
def test_without_cutoffs_the_periods_follow_the_calendar(horizon, unit, last):
    retention = measured(unscheduled(subscriptions(), horizon=horizon))
    assert (retention.periods.unit, bounds_of(retention)[-2]) == (unit, last)


def test_an_export_without_its_early_leavers_shows_no_rise_and_no_longer_lives():
    rows = subscriptions(4000)
    whole = measured(recipe_of(rows))
    cut = measured(recipe_of(rows[~(rows["end"] < "2024-02-20")]))
    assert "earlier_leavers_missing" in set(codes(cut)) - set(codes(whole))
    later = whole.overall.periods.query("period >= '2024-03-01'").reset_index(drop=True)
    pd.testing.assert_frame_equal(cut.overall.periods, later)
    truth = np.exp(-(365 - 35) / 400)
    assert cut.overall.survival["survival"][11] == pytest.approx(truth, abs=0.03)


def test_a_young_company_of_annual_terms_keeps_its_first_year():
    rows = subscriptions(1500)
    end = (rows["start"] + days(364)).where(rows["who"] % 2 == 0)
    retention = measured(recipe_of(rows.assign(end=end.where(end < EXPORT))))
    assert retention.overall.periods["period"][0] == "2023-06-01"
    curve = retention.overall.survival.set_index("months")
    assert curve["survival"][11] == 1 > curve["survival_low"][11]
    assert curve["survival"][12] == pytest.approx(0.5, abs=0.05)


def test_terms_of_calendar_months_are_one_spell_with_steady_revenue():
    months = pd.date_range("2024-01-01", "2024-12-01", freq="MS")
    terms = [(who, start) for who in range(120) for start in months[: 1 + who % 24]]
    rows = pd.DataFrame(terms, columns=["who", "start"]).assign(fee=10)
    rows["end"] = rows["start"] + pd.offsets.MonthEnd(0)
    recipe = recipe_of(rows, {"revenue": "fee"}) | {"until": "2024-12-31"}
    periods = measured(recipe | {"cutoffs": {"from": "2024-02-01"}}).overall.periods
    assert periods["customers"].tolist() == list(range(115, 65, -5))
    assert periods["churn_rate"].tolist() == (5 / periods["customers"]).tolist()
    assert periods["gross_retention"].tolist() == pytest.approx(1 - periods["churn_rate"])


def test_a_logs_first_horizon_is_not_taken_for_growth():
    days_bought = pd.date_range("2024-01-01", "2024-12-31")
    log = pd.DataFrame({"at": days_bought, "who": np.arange(len(days_bought)) % 80})
    recipe = {"id": "who", "tables": {"log": {"source": log, "date": "at"}}}
    recipe |= {"label": {"table": "log"}, "cutoffs": {"from": "2024-02-01"}}
    periods = measured(recipe).overall.periods
    assert (periods["period"][0], set(periods["customers"])) == ("2024-04-01", {80})


def test_after_uneven_cutoffs_the_last_period_is_a_horizon():
    retention = measured(recipe_of(subscriptions()), cutoffs="2023-09-01,2024-01-15,2024-02-01")
    assert bounds_of(retention)[-1] == date(2024, 3, 1)


def changed_plans():
    """Nobody leaves. On 10 June a third move up, and a third down."""
    old = pd.DataFrame({"who": range(60), "start": pd.Timestamp("2024-01-05"), "fee": 20.0})
    old = old.assign(plan="Basic", end=pd.Timestamp("2024-06-10"))
    new = old.assign(start=old["end"], end=pd.NaT, fee=[40.0, 10.0, 20.0] * 20)
    new["plan"] = ["Pro", "Lite", "Basic"] * 20
    return pd.concat([old, new], ignore_index=True)


def june_and_july(rows, others=None, **options):
    recipe = recipe_of(rows, {"revenue": "fee"}, others) | {"until": "2024-12-31"}
    return measured(recipe, cutoffs="2024-06-01,2024-07-01", **options)


def test_a_change_of_plan_moves_revenue_and_is_no_churn():
    june = june_and_july(changed_plans()).overall.periods.iloc[0]
    assert (june["churned"], june["new"], june["revenue"]) == (0, 0, 1200)
    assert (june["gross_retention"], june["net_retention"]) == (1000 / 1200, 1400 / 1200)


def test_a_blank_price_is_no_loss():
    rows = changed_plans()
    retention = june_and_july(rows.assign(fee=rows["fee"].mask(rows["plan"] == "Lite")))
    assert retention.overall.periods["gross_retention"][0] == 1
    assert "blank_revenue" in codes(retention)


def test_no_revenue_at_all_gives_no_retention():
    retention = june_and_july(changed_plans().assign(fee=0))
    assert retention.overall.periods["net_retention"].isna().all()
    assert Summary(retention).kept_revenue is None


def test_a_segment_is_the_one_of_the_time_and_not_todays():
    today = changed_plans().drop_duplicates("who", keep="last")[["who", "plan"]]
    others = {"customers": {"source": today}}
    table = all_tables(june_and_july(changed_plans(), others, by="plan"))["segment_periods"]
    june = table.query("period == '2024-06-01'").set_index("segment")
    assert june["customers"].to_dict() == {"Basic": 60, "Lite": 0, "Pro": 0}
    assert june["moved"].to_dict() == {"Basic": -40, "Lite": 20, "Pro": 20}
    named = all_tables(june_and_july(changed_plans(), others, by="customers.plan"))
    assert set(named["segment_periods"]["customers"]) == {20}


def test_segments_tell_revenue_retention_over_the_same_year_as_the_summary():
    retention = measured(
        recipe_of(subscriptions().assign(town="Ghent"), {"revenue": "cents"}), by="town"
    )
    kept = Summary(retention).kept_revenue
    assert kept.when == "Dec 2023 to Nov 2024"
    assert all_tables(retention)["segments"]["net_retention"].tolist() == pytest.approx([kept.net])


def test_no_segment_shows_a_few_people():
    rows = subscriptions()
    rows["town"] = np.where(
        rows["who"] < 4, "Ann's farm", np.where(rows["who"] % 2, "Ghent", "ghent")
    )
    tables = all_tables(measured(recipe_of(rows), by="town,cents,subscription"))
    assert "Ann" not in "".join(each.to_csv() for each in tables.values())
    names = tables["segments"].groupby("by")["segment"].agg(list)
    assert (len(names["town"]), len(names["cents"]), names["subscription"]) == (1, 5, ["(other)"])
    assert tables["segment_cohorts"]["customers"].min() >= 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "status"}, "seems to be rewritten"),
        ({"by": "reason"}, "seems to be rewritten"),
        ({"by": "cnts"}, "Did you mean 'cents'"),
        ({"revenue": "cnts"}, "is no column"),
        ({"cutoffs": "2024-12-15", "label": "none"}, "outcomes are unknown"),
    ],
)
def test_what_would_mislead_is_refused(options, message):
    rows = subscriptions()
    rows["status"] = np.where(rows["end"].isna(), "active", "gone")
    with pytest.raises(InputError, match=message):
        measured(recipe_of(rows), **options)


@pytest.mark.parametrize(("shortened", "direction"), [(0, "unclear"), (0.3, "up")])
def test_the_trend_compares_with_a_year_earlier(shortened, direction):
    rows = subscriptions(2000)
    stays = (
        rows["end"].isna() & (rows["start"] < "2024-08-01") & (rows["who"] % 10 < 10 * shortened)
    )
    rows.loc[stays, "end"] = pd.Timestamp("2024-10-15")
    trend = Summary(measured(recipe_of(rows))).trend
    assert (trend.direction, trend.is_a_year_apart) == (direction, True)
