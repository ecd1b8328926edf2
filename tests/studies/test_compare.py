import subprocess
import sys

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import churnflow
from churnflow.errors import InputError
from tests.tables import churners, shoppers


def test_any_classifier_is_compared_on_a_raw_frame():
    frame = churners(600)
    frame.loc[::7, "spend"] = np.nan
    only_noise = make_column_transformer(("passthrough", ["noise"]))
    candidates = {
        "mine": LogisticRegression(),
        "margins": LinearSVC(),
        "tree": DecisionTreeClassifier(),
        "pipeline": make_pipeline(only_noise, LogisticRegression()),
        "broken": LogisticRegression(C=-1),
    }
    result = churnflow.compare(frame, target="churn", candidates=candidates, id="id")
    board = result.leaderboard.set_index("name")
    assert set(board.index[board["as_good_as_best"]]) == {"LR", "mine", "margins"}
    assert board.loc["pipeline", "auc"] < 0.56
    assert list(result.failed) == ["broken"]
    assert any(warning.startswith("broken failed") for warning in result.warnings)
    again = churnflow.compare(frame, target="churn", candidates=candidates, id="id", jobs=1)
    assert again.leaderboard.equals(result.leaderboard)


def test_many_classes_are_ranked_on_wpcc():
    result = churnflow.compare(shoppers(), "bought", {"stump": DecisionTreeClassifier(max_depth=1)})
    assert result.leaderboard["name"].tolist() == ["LR", "stump"]
    assert result.leaderboard["wpcc"].is_monotonic_decreasing


def test_a_class_in_place_of_an_estimator_is_named():
    with pytest.raises(InputError, match="Candidate 'mine' must be a scikit-learn classifier"):
        churnflow.compare(churners(200), "churn", {"mine": LogisticRegression})


def test_it_needs_no_mlflow():
    check = "import sys, churnflow; churnflow.compare; assert 'mlflow' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
