import mlflow
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from churnflow.metrics import empc, lift
from tests.tables import churners

FRAME = churners(500)[["tenure", "complaints", "churn"]].astype(
    {"tenure": float, "complaints": float}
)
X, Y = FRAME.drop(columns="churn"), FRAME["churn"] == "Yes"
FITTED = LogisticRegression().fit(X, FRAME["churn"].map({"Yes": "gone", "No": "stayed"}))
SCORE = FITTED.predict_proba(X)[:, 0]


@pytest.fixture
def run(workspace, monkeypatch):
    mlflow.set_tracking_uri(workspace.uri)
    with mlflow.start_run(experiment_id=mlflow.create_experiment("evaluation")) as active:
        yield active.info.run_id
    mlflow.set_tracking_uri(None)


def test_a_logged_classifier_gets_churn_metrics_from_its_probabilities(workspace, run):
    logged = mlflow.sklearn.log_model(FITTED, name="model", pip_requirements=[])
    result = mlflow.models.evaluate(
        logged.model_uri,
        X.assign(churn=Y.map({True: "gone", False: "stayed"})),
        targets="churn",
        model_type="classifier",
        evaluators="churnflow",
        evaluator_config={"positive": "gone", "clv": 300},
    )
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(Y, SCORE))
    assert result.metrics["auc_low"] < result.metrics["auc"] < result.metrics["auc_high"]
    assert result.metrics["empc"] == pytest.approx(empc(Y, SCORE, clv=300).profit)
    assert result.metrics["gain_10"] == pytest.approx(lift(Y, SCORE, 0.1) / 10)
    assert len(workspace.client.get_metric_history(run, "empc")) == 1
    assert workspace.artifact(run, "churnflow/gains.csv").exists()


def test_it_scores_stored_predictions_and_joins_only_when_named(workspace, run):
    data = X.assign(churn=Y.astype(int), score=SCORE, label=(SCORE > 0.5).astype(int))
    request = {"data": data, "targets": "churn", "model_type": "classifier"}
    assert "empc" not in mlflow.models.evaluate(predictions="label", **request).metrics
    named = mlflow.models.evaluate(predictions="score", evaluators="churnflow", **request)
    assert named.metrics["lift"] == pytest.approx(lift(Y, SCORE, Y.mean()))
    assert workspace.client.get_run(run).data.metrics["lift"] == named.metrics["lift"]
