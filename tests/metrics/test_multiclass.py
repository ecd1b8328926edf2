import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from churnflow.errors import InputError
from churnflow.metrics import wpcc
from churnflow.metrics.multiclass import (
    confusion,
    mean_auc,
    pcc,
    proportional_chance,
    top_k_hits,
)


def top_k_hit_rate(y, table):
    return top_k_hits(y, table, 3).mean()


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    table = rng.dirichlet([4, 2, 1, 1, 1], 300)
    y = rng.multinomial(1, table).argmax(axis=1)
    predicted = table.argmax(axis=1)
    recalls = metrics.recall_score(y, predicted, average=None)
    assert wpcc(y, predicted) == pytest.approx((1 - np.bincount(y) / 300) @ recalls / 4)
    assert pcc(y, predicted) == pytest.approx(metrics.accuracy_score(y, predicted))
    assert mean_auc(y, table) == pytest.approx(metrics.roc_auc_score(y, table, multi_class="ovr"))
    assert top_k_hit_rate(y, table) == pytest.approx(metrics.top_k_accuracy_score(y, table, k=3))
    assert (confusion(y, predicted, 5) == metrics.confusion_matrix(y, predicted)).all()


def test_labels_may_be_text_and_predictions_may_name_other_classes():
    y = pd.Series(["tea", "tea", "tea", "jam"], dtype="category")
    assert wpcc(y, y) == 1
    assert wpcc(y, ["tea", "ham", "ham", "jam"]) == pytest.approx(0.25 / 3 + 0.75)
    assert proportional_chance(y) == 0.75**2 + 0.25**2


def test_an_absent_class_is_left_out():
    table = [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]
    assert mean_auc([0, 2], table) == 1


def test_tied_classes_share_the_last_places():
    assert top_k_hit_rate([0, 3], np.full((2, 4), 0.25)) == 0.75
    assert top_k_hit_rate([0, 1], [[0.1, 0.9], [0.9, 0.1]]) == 1


@pytest.mark.parametrize(
    ("metric", "y", "other", "message"),
    [
        (wpcc, ["a", "a"], ["a", "b"], "one class"),
        (wpcc, ["a", np.nan], ["a", "b"], "missing"),
        (wpcc, ["1", "2"], [1, 2], "never match"),
        (pcc, [1, 2], [1], "shape"),
        (mean_auc, [0, 2], np.eye(2), "numbered from 0 to 1"),
        (mean_auc, [0, 0.5], np.eye(2), "numbered from 0 to 1"),
        (mean_auc, [0, 0], np.eye(2), "one class"),
        (top_k_hit_rate, [0, 1], [[np.nan, 1], [0, 1]], "NaN"),
    ],
)
def test_bad_input_is_refused(metric, y, other, message):
    with pytest.raises(InputError, match=message):
        metric(y, other)
