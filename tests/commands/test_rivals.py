"""Other people's models, on the holdout and at the gate."""

from pathlib import Path

import lightgbm
import mlflow
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from churnflow.datasets import demo_customers
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

TRAIN = demo_customers(3000).drop(columns="age")
TEST = demo_customers(2000, seed=1).drop(columns="age").assign(customer_id=lambda t: t.index)
RUN = f"run train.csv --target churn --id customer_id --families LR {QUICK}"
TEXTS = ["contract", "internet", "payment", "region"]
LIGHT = {"pip_requirements": []}
PICKLED = LIGHT | {"serialization_format": "cloudpickle"}


def coded(table):
    table = table.drop(columns=["customer_id", "churn"]).replace("None", None)
    return table.astype(dict.fromkeys(TEXTS, "category"))


@pytest.fixture(scope="module")
def theirs(shared_workspace):
    """Each model's own probabilities of the test file."""
    shared_workspace.write("train.csv", TRAIN)
    shared_workspace.write("test.csv", TEST)
    few = ["contract", "late_payments"]
    encoder = make_column_transformer((OneHotEncoder(), ["contract"]), remainder="passthrough")
    logit = make_pipeline(encoder, LogisticRegression()).fit(TRAIN[few], TRAIN["churn"])
    mlflow.sklearn.save_model(logit, "logit", input_example=TRAIN[few][:3], **PICKLED)
    small = {"num_leaves": 6, "verbose": -1, "n_jobs": 1}
    trees = lightgbm.LGBMClassifier(**small).fit(coded(TRAIN), TRAIN["churn"] == "Yes")
    mlflow.lightgbm.save_model(trees, "trees", **PICKLED)
    mlflow.lightgbm.save_model(trees.booster_, "booster", **LIGHT)
    scores = {"logit": logit.predict_proba(TEST[few]), "trees": trees.predict_proba(coded(TEST))}
    return {name: table[:, 1] for name, table in (scores | {"booster": scores["trees"]}).items()}


def registered(workspace, name, *folders):
    client = workspace.client
    client.create_registered_model(name)
    for folder in folders:
        client.create_model_version(name, str(Path(folder).absolute()))
    client.set_registered_model_alias(name, "champion", "1")


def test_each_gets_the_auc_that_its_maker_would_find(shared_workspace, theirs):
    answer = shared_workspace.json(f"{RUN} --test test.csv --against {','.join(theirs)}")
    for row, scores in zip(answer["against"], theirs.values(), strict=True):
        assert row["auc"] == pytest.approx(roc_auc_score(TEST["churn"], scores))
        assert row["difference"] == pytest.approx(answer["test"]["auc"] - row["auc"])
    assert "significantly better than logit" in answer["verdict"]
    assert "significantly worse than trees" in answer["verdict"]
    assert "training rows of logit are unknown" in " ".join(answer["warnings"])


def test_lightgbm_may_have_spaces_in_names_and_ordered_categories(shared_workspace):
    train, test = (
        each.assign(**{"late tier": 10 * each["late_payments"].clip(0, 2)})
        for each in (TRAIN, TEST)
    )
    shared_workspace.write("early.csv", train)
    shared_workspace.write("late.csv", test)
    kinds = {"late tier": pd.CategoricalDtype([0, 10, 20], ordered=True), "contract": "category"}
    fitted, tested = (each[list(kinds)].astype(kinds) for each in (train, test))
    trees = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(fitted, train["churn"])
    mlflow.lightgbm.save_model(trees, "tiers", **PICKLED)
    run = f"{RUN.replace('train', 'early')} --test late.csv --against tiers"
    expected = roc_auc_score(test["churn"], trees.predict_proba(tested)[:, 1])
    assert shared_workspace.json(run)["against"][0]["auc"] == pytest.approx(expected)


def test_one_of_ours_is_tested_on_rows_that_it_has_not_seen(shared_workspace, theirs):
    first = shared_workspace.json(RUN)
    (row,) = shared_workspace.json(f"{RUN} --against {first['model_uri']}")["against"]
    assert (row["difference"], row["p_value"]) == (0, 1)
    refit = shared_workspace.json(f"{RUN} --refit")["model_uri"]
    assert "was trained on the holdout" in shared_workspace.error(f"{RUN} --against {refit}")


def test_a_champion_of_anothers_needs_trust_and_new_rows(shared_workspace, theirs):
    registered(shared_workspace, "weak", "logit", "trees")
    assert "--trust-model" in shared_workspace.error(f"{RUN} --name weak --test test.csv")
    assert "--test" in shared_workspace.error(f"{RUN} --name weak --trust-model")
    answer = shared_workspace.json(f"{RUN} --name weak --test test.csv --trust-model")
    assert answer["promoted"]
    assert answer["gate"]["champion_auc"] == pytest.approx(
        roc_auc_score(TEST["churn"], theirs["logit"])
    )
    assert "are unknown" in answer["gate"]["reason"]

    promote = "promote weak --version 2 --data"
    assert "--trust-model" in shared_workspace.error(f"{promote} test.csv")
    old = shared_workspace.json(f"{promote} train.csv --trust-model", status=3)
    assert "no new file" in old["gate"]["reason"]
    assert shared_workspace.json(f"{promote} test.csv --trust-model")["champion"] == 2


def test_two_of_anothers_and_force(shared_workspace, theirs):
    registered(shared_workspace, "both", "logit", "booster")
    promote = "promote both --version 2 --data test.csv --trust-model"
    assert "--target" in shared_workspace.error(promote)
    assert shared_workspace.json(f"{promote} --target churn")["promoted"]
    assert shared_workspace.json(f"{RUN} --name both --force")["champion"] == 3
    assert shared_workspace.json("promote both --version 1 --force")["champion"] == 1


def test_one_that_does_not_fit_is_refused_before_the_search(shared_workspace, theirs):
    for name, X, y in (
        ("other", coded(TRAIN), TRAIN["payment"]),
        ("lacks", TRAIN[[]].assign(x=1), TRAIN["churn"]),
    ):
        mlflow.sklearn.save_model(DummyClassifier().fit(X, y), name, **PICKLED)
    assert "not ['No', 'Yes']" in shared_workspace.error(f"{RUN} --against other")
    assert "no column 'x'" in shared_workspace.error(f"{RUN} --against lacks")
