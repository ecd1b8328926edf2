import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.schema.meanings import Meaning, meaning_of
from tests.tables import campaign, dataset, offers

NAMES = {
    Meaning.LOSS: (
        "churn Churned is_churn CHURN_FLAG Churn(Yes/No) Exited Attrition_Flag event surrender"
        " dropout inactive isInactive non_renewal did_not_renew unsubscribed deactivated"
        " no_longer_active renewal_failed no_purchase_90d discontinued left_company"
    ),
    Meaning.STAY: (
        "renewed is_active isactive IsActiveMember retained stayed not_churned NotChurned"
        " retention_7 still_customer Churn_No churn_free has_renewed survived repurchased"
    ),
    Meaning.GAIN: "purchased PURCHASE visit conversion out_gavedum subscribed purchase_event",
    Meaning.UNKNOWN: "y target label verlängert 续费 renewal_risk churn_at_renewal interactive",
}


@pytest.mark.parametrize("meaning", NAMES)
def test_what_a_name_says(meaning):
    assert [name for name in NAMES[meaning].split() if meaning_of(name) is not meaning] == []


def named(name, share, labels=("No", "Yes")):
    frame = offers(400).drop(columns="churn")
    yes = np.random.default_rng(1).permutation(400) < 400 * share
    return frame.assign(**{name: np.where(yes, labels[1], labels[0])})


@pytest.mark.parametrize(
    ("name", "share", "options", "churn"),
    [
        ("renewed", 0.88, {}, "No"),
        ("retention_7", 0.19, {}, "No"),
        ("churn", 0.85, {}, "Yes"),
        ("y", 0.11, {}, "Yes"),
        ("label", 0.51, {}, "Yes"),
        ("responded", 0.1, {}, "Yes"),
        ("verlengd", 0.88, {"positive": "No"}, "No"),
        ("retention_case", 0.2, {"positive": "Yes"}, "Yes"),
    ],
)
def test_which_answer_is_churn(name, share, options, churn):
    frame = named(name, share)
    assert dataset(frame, **options).y.tolist() == (frame[name] == churn).tolist()


@pytest.mark.parametrize("name", ["y", "verlengd", "subscribed"])
def test_a_majority_of_yes_under_a_name_that_does_not_settle_it_stops(name):
    with pytest.raises(InputError, match=r"88% .* --positive 0 if"):
        dataset(named(name, 0.88, (0, 1)))


@pytest.mark.parametrize(
    ("name", "share", "options", "positive", "sign"),
    [
        ("purchased", 0.15, {}, "Yes", 1),
        ("retention_7", 0.19, {}, "Yes", 1),
        ("retention_7", 0.19, {"goal": "raise"}, "Yes", 1),
        ("renewed", 0.8, {"positive": "No"}, "No", -1),
        ("churn", 0.8, {}, "Yes", -1),
        ("churn", 0.2, {"goal": "raise", "positive": "No"}, "No", 1),
        ("y", 0.2, {}, "Yes", -1),
        ("y", 0.8, {"goal": "raise"}, "Yes", 1),
        ("visit", 0.2, {"goal": "prevent", "positive": "Yes"}, "Yes", -1),
    ],
)
def test_the_wanted_direction_of_a_campaign(name, share, options, positive, sign):
    schema = campaign(named(name, share), target=name, **options).schema
    assert (schema.classes[1], schema.treatment.sign) == (positive, sign)


@pytest.mark.parametrize(
    ("name", "labels", "options", "asked"),
    [
        ("y", (0, 1), {}, "--goal raise if"),
        ("purchased", (0, 1), {"positive": "1"}, "--goal raise if"),
        ("status", ("Cancelled", "Renewed"), {"positive": "Renewed"}, "--goal raise if"),
        ("renewed", (0, 1), {"goal": "prevent"}, "in --positive"),
        ("churn", (0, 1), {"goal": "raise"}, "in --positive"),
    ],
)
def test_a_campaign_whose_direction_is_in_doubt_stops(name, labels, options, asked):
    with pytest.raises(InputError, match=asked):
        campaign(named(name, 0.8, labels), target=name, **options)
