from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection import who
from churnflow.inspection.bins import Bins
from churnflow.inspection.conditions import Condition, members
from churnflow.inspection.drivers import drivers_section, find_drivers
from churnflow.inspection.groups import confirmed_groups, find_candidates, leading
from churnflow.inspection.outcomes import HIGH, LOW
from churnflow.inspection.training_rows import AllRows, Topic, TrainingRows, ranked_topics
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile
from churnflow.report.charts import draw
from churnflow.target import Target
from churnflow.tasks import CHURN, NEXT_PRODUCT, UPLIFT
from tests.tables import dataset, offers
from tests.workspace import PLAIN, PROJECT

TELCO = PROJECT.parent / "shared" / "data" / "telco_ibm.csv"


def customers(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "plan": pd.Categorical(random.choice(["basic", "gold", "plus", "trial"], rows)),
            "TenureMonths": random.integers(1, 61, rows).astype(float),
            "spend": random.lognormal(4, 0.5, rows).round(2),
            "visits_count_last_30_days": random.poisson(3, rows).astype(float),
        }
    )


def wordings_of(X):
    return Wording.of(dataset(X[:60].assign(churn=np.arange(60) % 2)).schema)


TRAIN, TEST = customers(2000, seed=0), customers(3000, seed=1)
WORDINGS = wordings_of(TRAIN)


def is_planted(X):
    return np.asarray((X["plan"] == "basic") & (X["TenureMonths"] <= 12))


def churn(X, risk=None, truth=None):
    """A model's scores, which are a little off, beside outcomes that follow the truth."""
    random = np.random.default_rng(len(X))
    risk = np.where(is_planted(X), 0.6, 0.1) if risk is None else risk
    y = random.random(len(X)) < (risk if truth is None else truth)
    return ScoredRows(Target(y.astype(int)), risk * random.uniform(0.9, 1.1, len(X)), 0.1)


def training_rows(task, rows):
    return TrainingRows(TRAIN, task.outcomes(rows), WORDINGS, [Topic([name]) for name in TRAIN])


def groups_of(task, learned, tested, X=TEST):
    candidates = find_candidates(training_rows(task, learned))
    return confirmed_groups(candidates, X, task.outcomes(tested), WORDINGS)


def test_a_planted_group_alone_is_named_with_the_holdouts_figures():
    tested = churn(TEST)
    (group,) = groups_of(CHURN, churn(TRAIN), tested)
    inside, record = is_planted(TEST), group.record
    assert record["rule"] == "plan is basic and tenure months is at most 12"
    assert (record["columns"], record["rows"]) == (["plan", "TenureMonths"], inside.sum())
    assert record["rate"] == pytest.approx(tested.y[inside].mean())
    assert record["share_of_total"] == pytest.approx(tested.y[inside].sum() / tested.y.sum())
    assert record["rate_low"] < 0.6 < record["rate_high"]


def test_a_sharp_group_is_found_under_a_smooth_model():
    smooth = 0.1 + 0.1 * (TRAIN["plan"] == "basic") - 0.002 * (TRAIN["TenureMonths"] - 30)
    learned = replace(churn(TRAIN), scores=smooth.to_numpy())
    first = groups_of(CHURN, learned, churn(TEST))[0]
    assert (members(first.rule, TEST) == is_planted(TEST)).all()


def test_a_group_that_the_holdout_does_not_bear_out_is_not_named():
    assert groups_of(CHURN, churn(TRAIN), churn(TEST, truth=0.1)) == []


def test_a_group_that_passes_narrowly_may_be_nearer_the_average():
    def rows(leavers):
        y, inside = (np.arange(len(TEST)) % 10 == 0).astype(int), is_planted(TEST)
        y[inside] = np.arange(inside.sum()) < leavers * inside.sum()
        return replace(churn(TEST), target=Target(y))

    for leavers, is_widened in (0.18, True), (0.6, False):
        (group,) = groups_of(CHURN, churn(TRAIN), rows(leavers))
        plain = group.outcome.figures(is_planted(TEST))
        assert (group.figures["rate_low"] < plain["rate_low"] - 0.005) == is_widened
        assert group.figures["rate_high"] == plain["rate_high"]


def test_the_loyal_are_named_too():
    learned, tested = (churn(X, np.where(X["plan"] == "gold", 0.02, 0.3)) for X in (TRAIN, TEST))
    (loyal,) = (each for each in groups_of(CHURN, learned, tested) if each.side == LOW)
    assert loyal.sentence.startswith("Loyal: plan is gold. They are 2")


def test_a_few_customers_are_no_group_however_risky():
    def risk(X):
        return np.where(X["spend"] > 190, 0.9, 0.1)  # one in a hundred

    for group in groups_of(CHURN, churn(TRAIN, risk(TRAIN)), churn(TEST, risk(TEST))):
        assert members(group.rule, TRAIN).mean() >= 0.03
        assert all(each.above % 10 == 0 for each in group.rule)


def test_in_a_panel_customers_count_and_not_their_rows():
    once, rows = churn(TEST), np.arange(len(TEST)).repeat(4)
    panel = ScoredRows(once.target.take(rows), once.scores[rows], 0.1, groups=rows)
    (single,) = groups_of(CHURN, churn(TRAIN), once)
    (repeated,) = groups_of(CHURN, churn(TRAIN), panel, TEST.take(rows))
    assert repeated.figures == pytest.approx(single.figures, abs=0.002)

    few = replace(once, groups=np.where(is_planted(TEST), np.arange(len(TEST)) % 9, rows[::4] + 9))
    assert groups_of(CHURN, churn(TRAIN), few) == []


def test_over_sampled_churners_are_weighted_back():
    whole = churn(TEST)
    kept = (whole.y == 1) | (np.arange(len(TEST)) % 4 == 0)
    sampled = replace(whole.take(kept), base_rate=whole.y.mean())
    (truth,) = groups_of(CHURN, churn(TRAIN), whole)
    (found,) = groups_of(CHURN, churn(TRAIN), sampled, TEST[kept])
    assert found.figures["rate_low"] < truth.figures["rate"] < found.figures["rate_high"] < 0.8
    assert found.figures["share"] == pytest.approx(truth.figures["share"], abs=0.01)


def test_an_offer_has_those_whom_it_persuades_and_those_whom_it_drives_away():
    def campaign(X):
        random = np.random.default_rng(len(X))
        with_offer = np.select([X["plan"] == "gold", X["plan"] == "trial"], [0.1, 0.5], 0.3)
        arm = random.integers(2, size=len(X))
        y = (random.random(len(X)) < np.where(arm, with_offer, 0.3)).astype(int)
        scores = np.column_stack([np.full(len(X), 0.3), with_offer])
        return ScoredRows(Target(y, arm=arm), scores, 0.3)

    tested = campaign(TEST)
    persuaded, harmed = leading(groups_of(UPLIFT[-1], campaign(TRAIN), tested))
    assert persuaded.sentence.startswith("Persuaded by the offer: plan is gold.")
    assert harmed.sentence.startswith("Driven away by the offer: plan is trial.")
    trial = np.asarray(TEST["plan"] == "trial")
    without, offered = pd.Series(tested.y[trial]).groupby(tested.target.arm[trial]).mean()
    expected = {"treated_rate": offered, "control_rate": without, "effect": without - offered}
    assert {key: harmed.record[key] for key in expected} == pytest.approx(expected)


def test_every_group_that_an_offer_drives_away_is_on_the_first_screen():
    def campaign(X):
        random = np.random.default_rng(len(X))
        is_harmed = (X["plan"] == "trial") | (X["TenureMonths"] > 48)
        with_offer = np.where(is_harmed, 0.6, 0.25)
        arm = random.integers(2, size=len(X))
        y = (random.random(len(X)) < np.where(arm, with_offer, 0.3)).astype(int)
        scores = np.column_stack([np.full(len(X), 0.3), with_offer])
        return ScoredRows(Target(y, arm=arm), scores, 0.3)

    groups = groups_of(UPLIFT[-1], campaign(TRAIN), campaign(TEST))
    harmed = [group for group in groups if group.figures["effect_high"] < 0]
    assert len(harmed) == 2
    assert leading(groups)[-2:] == harmed


def test_each_product_has_its_buyers():
    def purchases(X):
        chances = np.full((len(X), 3), 1 / 3)
        chances[X["plan"] == "gold"] = 0.8, 0.1, 0.1
        chances[X["plan"] == "plus"] = 0.1, 0.8, 0.1
        draws = np.random.default_rng(len(X)).random((len(X), 1))
        bought = (chances.cumsum(axis=1) < draws).sum(axis=1)
        return ScoredRows(Target(bought, ("tv", "oven", "fridge")), chances, 0)

    groups = groups_of(NEXT_PRODUCT, purchases(TRAIN), purchases(TEST))
    assert {each.record["product"]: each.description for each in groups} == {
        "tv": "plan is gold",
        "oven": "plan is plus",
        "fridge": "plan is basic or trial",
    }
    assert [each.side for each in leading(groups)] == [HIGH]


@pytest.mark.parametrize(
    ("name", "condition", "said"),
    [
        ("calls_count_last_90_days", {"values": (0.0,)}, "no calls in 90 days"),
        ("calls_count_last_90_days", {"above": 0}, "at least 1 call in 90 days"),
        ("calls_count_last_90_days", {"above": 1, "at_most": 3}, "2 to 3 calls in 90 days"),
        ("calls_days_since_last", {"above": 30, "at_most": 90}, "last call 31 to 90 days ago"),
        (
            "calls_days_since_last",
            {"above": 365, "blanks": True},
            "last call over 1 year ago (or never)",
        ),
        ("calls_days_since_last", {"values": (), "blanks": True}, "no calls so far"),
        ("calls_days_to_term_end", {"at_most": 30}, "term ends in at most 30 days"),
        ("days_since_renewal", {"at_most": -30}, "renewal is 30 days ahead or later"),
        (
            "calls_count_trend_30_days",
            {"at_most": -1 / 3},
            "change in calls over 30 days is at most -50%",
        ),
        (
            "calls_days_since_last",
            {"above": 180, "at_most": 730},
            "last call 181 days to 2 years ago",
        ),
        ("fee", {"above": 20, "at_most": 30, "step": 0}, "fee is over 20 up to 30"),
        ("days_since_renewal", {"above": -30, "at_most": -1}, "renewal is 1 to 29 days ahead"),
        ("order_value", {"above": 1500}, "order value is over 1500"),
    ],
)
def test_a_condition_reads_as_one_would_say_it(name, condition, said):
    X = pd.DataFrame({name: np.arange(60) % 7, "calls_days_since_first": np.arange(60) % 11})
    condition = Condition(name, **{"values": None, "step": 1} | condition)
    assert condition.phrase(wordings_of(X)[name]) == said


def test_a_note_is_no_level_to_name():
    note = "Called J. Smith on 07700 900123 about his divorce, and he wants to cancel"
    cells = pd.Series(["ok", note] * 50, dtype="category")
    assert Bins.of(cells, WORDINGS["plan"], np.arange(100)).values == ("ok",)


def test_codes_are_levels_and_a_placeholder_is_named():
    X = pd.DataFrame({"region_code": np.arange(140) % 7 + 1.0})
    wording = wordings_of(X)["region_code"]
    bins = Bins.of(X["region_code"], wording, np.arange(140))
    condition = bins.condition(np.array([1, 3]))
    assert condition.phrase(wording) == "region code is 2 or 4"
    assert (condition.holds(X) == X["region_code"].isin([2, 4])).all()
    wording = replace(wording, column=replace(wording.column, placeholders=(-999.0,)))
    assert wording.blank == "region code is -999 or blank"


@pytest.mark.parametrize("name", TRAIN)
def test_a_condition_holds_in_just_its_bins(name):
    X = TRAIN.mask(np.random.default_rng(0).random(TRAIN.shape) < 0.1)
    bins = Bins.of(X[name], WORDINGS[name], np.arange(len(X)))
    for chosen in [0], [1, 2], [bins.other - 1, bins.blank], [bins.blank], range(1, len(bins)):
        holds = bins.condition(np.array(chosen)).holds(X)
        assert (holds == np.isin(bins.codes, chosen)).all()


def test_drivers_show_what_happened_and_neither_twins_nor_noise():
    X = TRAIN.assign(months_again=TRAIN["TenureMonths"])
    rows = churn(
        X, np.where(X["TenureMonths"] <= 12, 0.5, 0.1) + 0.2 * (TRAIN["plan"] == "gold").to_numpy()
    )
    numbers = zip(X, [1, 2, 3, 4, 2], strict=True)
    profiles = [replace(ColumnProfile.of(X[name]), group=number) for name, number in numbers]
    contributions, wordings = np.array([0.03, 0.03, 0.02, 0, 0.02])[:, None, None], wordings_of(X)
    topics = ranked_topics(profiles, contributions)
    outcomes = CHURN.outcomes(rows)
    counted = AllRows(X, np.arange(len(X)), outcomes)
    tenure, plan = find_drivers(TrainingRows(X, outcomes, wordings, topics), counted)
    assert (tenure.label, plan.label, plan.weight) == ("tenure months", "plan", pytest.approx(0.6))
    for band in plan.bands.itertuples():
        own = np.asarray(X["plan"] == band.band)
        assert (band.observed, band.share) == pytest.approx((rows.y[own].mean(), own.mean()))
    assert tenure.bands["band"].str.endswith(" 12").any()
    assert tenure.bands["share"].sum() == pytest.approx(1)
    assert draw(drivers_section([tenure]).charts[0]).startswith(b"\x89PNG")


@pytest.mark.parametrize("has_stand_ins", [False, True])
def test_drivers_count_all_training_rows_whatever_was_sampled(monkeypatch, has_stand_ins):
    monkeypatch.setattr(who, "MOST_ROWS", 500)
    monkeypatch.setattr(who, "ranked_topics", lambda *_: [Topic(["plan"], 1.0)])
    monkeypatch.setattr(who, "to_all", lambda *_: None)
    rows, weight = churn(TRAIN), 1 + has_stand_ins * (np.arange(len(TRAIN)) % 3)
    train = dataset(TRAIN.assign(churn=rows.y), id=None)
    train = replace(train, target=replace(train.target, weight=weight if has_stand_ins else None))
    model = SimpleNamespace(ensemble=SimpleNamespace(explained=0), profiles=[], schema=train.schema)
    split, fitted = SimpleNamespace(train=train, test=train), train.take(np.arange(1000))
    found = who.describe_customers(
        model, CHURN.outcomes, split, fitted, rows.scores[:1000], rows, 0
    )
    assert len(found.drivers[0].bands) == 4
    for band in found.drivers[0].bands.itertuples():
        own = weight * (TRAIN["plan"] == band.band)
        assert band.observed == pytest.approx(np.average(rows.y, weights=own))
        assert band.share == pytest.approx(own.sum() / weight.sum())


@pytest.mark.integration
def test_run_says_whom_to_leave_alone(workspace):
    result = churnflow.run(offers(6000), treatment="offer", **PLAIN)
    harmed = result.groups.query("effect_high < 0").iloc[0]
    assert "contract is yearly" in harmed["rule"]
    assert f"Driven away by the offer: {harmed['rule']}." in result.html
    logged = workspace.client.list_artifacts(result.run_id, "tables")
    assert {"tables/groups.csv", "tables/drivers.csv"} <= {each.path for each in logged}


@pytest.mark.integration
@pytest.mark.skipif(not TELCO.exists(), reason="needs the public data sets")
def test_on_telco_the_new_fibre_customers_are_named(workspace):
    result = churnflow.run(TELCO, **PLAIN | {"target": "Churn", "id": "customerID"})
    first = result.groups.iloc[0]
    assert set(first["columns"]) == {"Contract", "InternetService", "tenure"}
    assert first["rate_low"] < 0.70 < first["rate_high"]
