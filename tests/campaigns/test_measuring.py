"""A campaign's figures are those of a count by hand, or it gets none."""

import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.campaigns.from_table import measure_table
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.campaigns import CampaignOptions
from tests.tables import after_calls, called, controls, month, unlabelled
from tests.workspace import PLAIN, TERMS


def measured(table, **options):
    roles = {"data": "table", "target": "churn", "treatment": "offer"}
    return measure_table(RawTable.from_frame(table), CampaignOptions(**roles | options))


def placebo(rows=4000, treated=0.5):
    random = np.random.default_rng(1)
    offer, churn = random.random(rows) < treated, random.random(rows) < 0.3
    return pd.DataFrame({"id": range(rows), "offer": offer, "churn": churn})


def test_customers_count_and_not_their_rows():
    table = placebo()
    repeated = pd.concat([table, *[table.query("offer & ~churn")] * 2])
    assert measured(repeated, id="id").figures == measured(table, id="id").figures


@pytest.mark.parametrize(
    ("changed", "cause"), [("offer", "in both arms"), ("churn", "different outcomes")]
)
def test_a_customer_has_one_arm_and_one_outcome(changed, cause):
    table = placebo()
    with pytest.raises(InputError, match=cause):
        measured(pd.concat([table, table[:9].assign(**{changed: ~table[changed]})]), id="id")


def test_an_outcome_has_two_classes():
    with pytest.raises(InputError, match="needs two"):
        measured(placebo().assign(churn=np.resize(["left", "paused", "stayed"], 4000)))


@pytest.mark.parametrize(("treated", "share"), [(0.5, None), (0.8, 0.8)])
def test_lost_rows_are_no_effect(treated, share):
    table = placebo(8000, treated)
    assert measured(table, share=share).finding == "inconclusive"
    lost = table.query("offer & churn").sample(frac=0.33, random_state=0)
    assert measured(table.drop(lost.index), share=share).finding == "not random"


@pytest.mark.parametrize("role", ["strata", "time"])
def test_each_stratums_controls_stand_for_its_own_treated(role):
    random, north = np.random.default_rng(0), np.arange(6000) % 2
    offer = random.random(6000) < np.where(north, 0.2, 0.7)
    churn = random.random(6000) < np.where(north, 0.5, 0.2) - 0.1 * offer
    table = pd.DataFrame({"north": north, "offer": offer, "churn": churn})
    rates = table.groupby(["offer", "north"])["churn"].mean()
    saved = (rates[False] - rates[True]) @ table.groupby("north")["offer"].sum()
    figures = measured(table, **{role: "north"}).figures
    assert figures["saved"] == pytest.approx(saved)
    assert figures["effect_low"] < 0.1 < figures["effect_high"]


@pytest.mark.integration
def test_risk_is_that_without_the_offer():
    """The offer works on half of them, by a trait that has nothing to do with risk."""
    table = month(1, 12_000, shift=1).drop(columns=["cutoff", "label_end"])
    offer = np.random.default_rng(0).random(12_000) < 0.5
    table = table.assign(offer=offer, churn=table["churn"].mask(offer & (table["c"] > 0), 0))
    assert abs(np.corrcoef(measured(table, id="id").ranked["risk"], table["c"])[0, 1]) < 0.1


@pytest.fixture(scope="module")
def campaigns(shared_workspace):
    """March's and April's lists, on other terms and with other shares, and what came of them."""
    uri = churnflow.run(month(1), **PLAIN, **TERMS).model_uri
    lists, outcomes = {}, {}
    for number, more in (
        (3, {"control": 0.5}),
        (4, {"control": 0.1, "value": 900, "offer_cost": 40}),
    ):
        table = month(number, 8000, shift=number - 3)
        output = f"{number}.csv"
        lists[number] = churnflow.score(unlabelled(table), model=uri, output=output, **more).table
        outcomes[number] = after_calls(table, lists[number], 0.3)
    return lists, outcomes


def by_hand(listed, outcomes, value, offer_cost):
    churn = outcomes.set_index("id")["churn"]
    treated, held_out = churn[list(called(listed))], churn[list(controls(listed))]
    saved = (held_out.mean() - treated.mean()) * len(treated)
    return value * saved - offer_cost * (1 - treated).sum() - 2 * len(treated)


@pytest.mark.integration
def test_lists_bring_their_terms_and_period_to_every_command(campaigns):
    lists, outcomes = campaigns
    table = pd.concat([month(2, 8000), *outcomes.values()])
    march, april = by_hand(lists[3], outcomes[3], 400, 15), by_hand(lists[4], outcomes[4], 900, 40)
    monitored = churnflow.monitor("4.csv", table).campaign
    given = churnflow.campaign(table, target="churn", lists="4.csv")
    assert monitored["profit"] == given.profit == pytest.approx(april)
    assert monitored["verdict"] == given.verdict
    assert churnflow.campaign(outcomes[3], target="churn").profit == pytest.approx(march)
    assert churnflow.campaign(table, target="churn").profit == pytest.approx(march + april)
    dearer = churnflow.campaign(outcomes[3], target="churn", offer_cost=30)
    assert dearer.profit == pytest.approx(by_hand(lists[3], outcomes[3], 400, 30))


@pytest.mark.integration
@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        (lambda table: month(2, 8000), "has no (row|outcomes) of"),
        (lambda table: table.query("churn == 1"), "every one is|only the label"),
        (lambda table: table[::2], "cannot show what the offer did"),
        (lambda table: month(3, 8000, days=90), "90 days|on 2025-05-30"),
    ],
    ids=["another month", "leavers alone", "half", "another horizon"],
)
def test_outcomes_that_do_not_fit_get_no_figures(campaigns, spoilt, cause):
    outcomes = spoilt(campaigns[1][3])
    with pytest.raises(InputError, match=cause):
        churnflow.monitor("3.csv", outcomes)
    for lists in "3.csv", None:
        with pytest.raises(InputError, match=cause):
            churnflow.campaign(outcomes, target="churn", lists=lists)


@pytest.mark.integration
def test_ids_without_their_zeros_stop_a_list_but_are_found_in_the_history(campaigns):
    lists, outcomes = campaigns
    retyped = outcomes[3].assign(id=outcomes[3]["id"].astype(int))
    with pytest.raises(InputError, match="leading zeros"):
        churnflow.campaign(retyped, target="churn", lists="3.csv")
    assert churnflow.campaign(retyped, target="churn").treated == len(called(lists[3]))


@pytest.mark.integration
def test_lists_that_call_each_others_controls_are_refused(campaigns):
    first, outcomes = campaigns[0][3], campaigns[1][3]
    swapped = first.assign(call=first["control"], control=first["call"])
    later = swapped.assign(cutoff=pd.Timestamp("2025-03-15"))
    table = pd.concat([outcomes, outcomes.assign(cutoff=later["cutoff"][0], label_end=None)])
    for other, cause in (swapped, "controls in one list"), (later, "while its window is open"):
        with pytest.raises(InputError, match=cause):
            churnflow.campaign(table, target="churn", lists=[first, other], horizon=28)
