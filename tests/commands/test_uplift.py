"""`run --treatment`, and what is done with its model."""

import mlflow
import numpy as np
import pytest

import churnflow
from churnflow.errors import InputError
from tests.tables import offers

RUN = {"target": "churn", "id": "id", "treatment": "offer", "trials": 0, "value": 300}
TODAY = offers(3000, seed=1, first_id=10_000)
UNLABELLED = TODAY.drop(columns=["offer", "churn"])


@pytest.fixture(scope="module")
def trained(shared_workspace):
    return churnflow.run(offers(6000), name="uplift", by=["contract"], **RUN)


@pytest.fixture(scope="module")
def listed(trained):
    return churnflow.score(UNLABELLED, model=trained.model_uri, reasons=1).table


@pytest.mark.integration
def test_it_calls_the_persuadable_and_leaves_alone_those_whom_it_drives_away(trained, listed):
    test = trained.test
    assert test["qini_low"] > max(test["risk_qini"], 0)
    assert test["qini_p_against_risk"] < 0.01 < test["profit_low"]
    assert trained.promoted
    assert "The effect differs by contract" in trained.verdict
    rows = listed.merge(TODAY)
    assert not rows.query("contract == 'yearly'")["call"].any()
    assert (rows["why_not_called"].notna() == (rows["effect"] < 0)).all()
    persuadable = rows.query("contract != 'yearly' and spend > 60")
    assert persuadable["call"].all()
    assert persuadable["effect"].mean() == pytest.approx(0.26, abs=0.05)
    assert rows["probability"].mean() == pytest.approx(0.3, abs=0.03)
    assert persuadable["reason_1"].str.match("spend|contract").mean() > 0.9


@pytest.mark.integration
def test_the_pyfunc_gives_the_lists_effects(shared_workspace, trained, listed):
    folder = mlflow.artifacts.download_artifacts(
        f"runs:/{trained.run_id}/model", tracking_uri=shared_workspace.uri
    )
    served = mlflow.pyfunc.load_model(folder).predict(TODAY).set_index("id").loc[listed["id"]]
    np.testing.assert_allclose(served[["probability", "effect"]], listed[["probability", "effect"]])


@pytest.mark.integration
def test_monitor_asks_for_retraining_when_the_offer_stops_working(trained):
    drawn = churnflow.score(UNLABELLED, model=trained.model_uri, control=0.5).table
    without, with_offer = (
        offers(3000, seed=1, controls=share, first_id=10_000) for share in (1, 0)
    )
    called = TODAY["id"].isin(drawn.query("call")["id"])
    assert churnflow.monitor(drawn, with_offer.where(called, without)).advice == "keep"
    assert churnflow.monitor(drawn, without).advice == "retrain"


@pytest.mark.integration
def test_the_gate_compares_only_like_with_like(trained):
    risk = RUN | {"treatment": None, "offered": "offer", "families": ["LR"]}
    assert "another task or goal" in churnflow.run(TODAY, name="uplift", **risk).gate["reason"]
    again = churnflow.run(TODAY, name="uplift", refit=True, **RUN | {"trials": 2})
    assert not again.promoted
    assert again.gate["champion_qini"] > 0.03


@pytest.mark.integration
def test_where_nobody_stands_out_it_says_so(workspace):
    result = churnflow.run(offers(2000, effect=0), name="placebo", **RUN)
    assert result.verdict.startswith("Nobody stands out: target by risk")
    assert not result.promoted


SMALL = offers(1000)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (offers(1000, controls=0.05), r"too small a campaign to learn from\. It has \d\d controls"),
        (SMALL.assign(churn=SMALL["churn"].where(SMALL["offer"] == "yes", "No")), "controls, 0 of"),
        (SMALL.assign(offer="yes"), "It has 0 controls"),
        (SMALL.assign(offer=SMALL["tenure"] + 9 * SMALL["noise"] > 30), "no randomised campaign"),
    ],
)
def test_a_campaign_that_can_teach_nothing_is_refused_before_training(workspace, table, message):
    with pytest.raises(InputError, match=message):
        churnflow.run(table, **RUN)
    assert not workspace.runs()
