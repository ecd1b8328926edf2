"""A campaign's verdict says which way the rate went, in words that need no code book."""

import re

import numpy as np
import pandas as pd
import pytest

from churnflow.campaigns.from_table import measure_table
from churnflow.campaigns.summary import CampaignSummary
from churnflow.io.table import RawTable
from churnflow.options.campaigns import CampaignOptions

COSTS = {"value": 300, "offer_cost": 10, "contact_cost": 1}

UNREADABLE = re.compile(r"`|-0(\.0+)?(?![.\d])|-\d[\d.]*%|\b\d: \d|was 1 for")


def table(treated, controls, rows=1000):
    """Each arm has exactly that share with the outcome."""
    outcomes = [np.arange(rows) < round(rate * rows) for rate in (treated, controls)]
    return pd.DataFrame({"offer": np.repeat([1, 0], rows), "churn": np.ravel(outcomes) * 1})


def summary(frame, **options):
    given = {"data": "table", "target": "churn", "treatment": "offer"} | options
    return CampaignSummary(measure_table(RawTable.from_frame(frame), CampaignOptions(**given)))


def words(found):
    pages = [each.frame.to_csv() for section in found.sections for each in section.tables]
    tiles = [f"{each.label} {each.value} {each.detail}" for each in found.headlines]
    return " ".join([found.fields["verdict"], *found.facts.values(), *tiles, *pages])


def test_a_rise_in_churn_reads_as_a_rise():
    found = summary(table(0.139, 0.103), **COSTS)
    assert found.fields["effect"] == pytest.approx(-0.036)
    assert found.decision.startswith("The offer did harm: stop")
    assert (
        "churn rate, which was 13.9% with the offer and 10.3% without: 3.6 points higher"
        in (found.evidence[0])
    )
    assert {each.label: each.value for each in found.headlines[1:]} == {
        "Churn rate": "+3.6 points",
        "Customers lost": "36",
    }


def test_so_does_a_rise_that_was_wanted():
    frame = table(0.139, 0.103).rename(columns={"churn": "purchase"})
    found = summary(frame, target="purchase", goal="raise")
    assert "meant to raise the purchase rate" in found.evidence[0]
    assert "3.6 points higher (95% interval 0.7 to 6.5 higher" in found.evidence[0]
    assert [each.value for each in found.headlines[1:3]] == ["+3.6 points", "36"]


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.3, 0.1), (0.2, 0.2), (0.201, 0.2), (0.05, 0.0)])
def test_nothing_needs_decoding(rates):
    frame = table(*rates).assign(plan=np.resize(["basic", "plus"], 2000))
    assert not UNREADABLE.search(words(summary(frame, by=["plan"])))


def test_groups_are_named_with_the_change_in_their_own_rate():
    basic, plus = table(0.1, 0.3).assign(plan="basic"), table(0.3, 0.2).assign(plan="plus")
    [section] = summary(pd.concat([basic, plus]), by=["plan"]).sections
    assert "20.0 points lower where plan is basic, and 10.0 points higher where" in section.text
    changes = section.tables[-1].frame["Change, in points"].tolist()
    assert changes == ["-20.0 (-23.4 to -16.6)", "+10.0 (+6.2 to +13.7)"]


def test_effects_that_cancel_out_are_not_taken_for_none():
    basic, plus = table(0.1, 0.2).assign(plan="basic"), table(0.3, 0.2).assign(plan="plus")
    found = summary(pd.concat([basic, plus]), by=["plan"])
    assert found.fields["finding"] == "inconclusive"
    assert found.decision.endswith("overall, but it does on some.")


def test_the_facts_say_what_was_measured_on_whom_and_at_which_costs():
    frame = table(0.1, 0.2).replace({"offer": {1: "voucher", 0: "nothing"}})
    facts = summary(frame, untreated="nothing", horizon=30, **COSTS).facts
    assert facts["Outcome"] == "churn = 1, within 30 days. The offer should make it less common."
    assert facts["Arms"] == (
        "1,000 with the offer (offer = voucher), and 1,000 controls (offer = nothing)."
    )
    assert "worth 300, an offer costs 10 and a call 1" in facts["Costs"]
    assert "not stated" in summary(table(0.1, 0.2)).facts["Outcome"]
