"""What a manager reads on the first screen of `run`, and in which order the rest follows."""

import re
from html import unescape

import pytest

from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.report.page import render
from churnflow.tasks import choose_task
from churnflow.training.train import train_model
from tests.tables import campaign, churners, dataset, month, offers, shoppers

pytestmark = pytest.mark.integration

COSTS = {"value": 400, "offer_cost": 15, "contact_cost": 2, "acceptance": 0.25}


def trained(rows, **given):
    options = resolve(RunOptions, {"data": "table", "trees": 10, "trials": 0} | given)
    split = holdout_split(rows, None, options.seed)
    return train_model(choose_task(rows, None), split, options, Resources()).result


def first_screen(result):
    header = render(result.content).html.split("<header>")[1].split("</header>")[0]
    return " ".join(unescape(re.sub("<.*?>", " ", header)).split())


@pytest.fixture(scope="module")
def churn():
    return trained(dataset(churners(2000)), families="LR", **COSTS)


def test_three_sentences_say_what_to_do_how_many_leave_and_who(churn):
    advice, how_many, who = churn.content.verdict
    figures = churn.test
    calls = figures["calls"]
    assert advice.startswith(f"Call {calls / 2000:.0%} of customers, or {calls:,.0f} in a base of")
    assert f"profit of {figures['profit']:,.0f}" in advice
    leavers, rate = round(2000 * figures["churn_rate"], -1), f"{figures['churn_rate']:.0%}"
    assert how_many == f"About {rate} of customers leave (churn = Yes), or {leavers:.0f} in 2,000."
    assert who.startswith("At high risk: ")
    assert who.endswith(f"against {rate} overall.")
    assert churn.verdict.startswith(f"{advice} {how_many} {who}")


def test_the_first_screen_has_the_label_and_the_costs_and_no_jargon(churn):
    screen = first_screen(churn)
    assert "churn = Yes. The table does not say within how many days." in screen
    assert "worth 400, an offer costs 15 and a call 2" in screen
    assert "25% stay" in screen
    assert not re.search("AUC|lift|holdout|rows|p [=<]|--|`", screen)


def test_how_the_model_was_chosen_comes_last_and_is_folded(churn):
    sections = churn.content.sections
    shown = [section.title for section in sections if not section.folded]
    assert shown == [sections[0].title, "Main drivers", "What the calls earn", "How sure this is"]
    assert sections[0].tables[0].key == "groups"
    assert f"AUC {churn.test['auc']:.3f}" in sections[3].text


def test_a_stated_window_is_told_and_placeholders_are_owned_up_to_first():
    rows = dataset(month(1, 1500), time="cutoff")
    result = trained(rows, families="LR", value=400, offer_cost=15)
    (caveat,) = result.content.caveats
    assert caveat.endswith("Give --contact-cost and --acceptance.")
    assert result.verdict.startswith(caveat)
    assert "leave (churn = 1) within 28 days" in result.content.verdict[1]
    screen = first_screen(result)
    assert screen.index("placeholders") < screen.index("Call ")
    assert screen.count("rest") == 1, "the warning would say the same again"


def test_a_model_that_guesses_says_so_first_and_advises_nothing():
    content = trained(dataset(churners(600, strength=0)), families="LR").content
    assert [caveat.code for caveat in content.caveats] == ["unreliable"]
    assert not content.headlines
    assert not re.search("Call |profit", " ".join(content.sentences))
    assert [chart.key for each in content.sections[:-5] for chart in each.charts] == ["calibration"]


def test_a_campaign_states_its_arms_and_aim_and_whom_to_leave_alone():
    screen = first_screen(trained(campaign(offers(4000)), value=400, offer_cost=15, contact_cost=2))
    assert "The offer should make it less common." in screen
    assert re.search(r"\d+% got the offer \(\w+ = \w+\), and the others are controls", screen)
    assert re.search("Persuaded by the offer: .* Driven away by the offer: .*yearly", screen)
    assert "Qini" not in screen


def test_an_offer_that_harms_everyone_is_said_to_before_all_else():
    frame = offers(1500, effect=0)
    frame.loc[(frame["offer"] == "yes") & (frame.index % 3 == 0), "churn"] = "Yes"
    result = trained(campaign(frame), families="LR", value=400, offer_cost=15, contact_cost=2)
    assert result.content.caveats[0].code == "harmful_offer"
    assert not re.search("Call |[Pp]ersuade", result.verdict)


def test_the_next_product_is_held_against_the_best_seller():
    frame = shoppers(600)
    result = trained(dataset(frame), families="LR")
    advice, best_seller, *_ = result.content.verdict
    assert f"{result.test['pcc']:.0%} of them buy that one next" in advice
    assert best_seller.startswith(f"The best seller, {frame['bought'].mode()[0]}, ")
