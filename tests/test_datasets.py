import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from churnflow.datasets import demo_customers, demo_purchases
from churnflow.errors import InputError
from experiments.benchmarks.synthetic import PRODUCT_PRIORS, customers, next_product


def held_out_auc(model, table):
    X, y = pd.get_dummies(table.iloc[:, 1:-1], dtype=float), table.iloc[:, -1]
    X, half = ((X - X.mean()) / X.std()).fillna(0), len(table) // 2
    with threadpool_limits(1):  # On a busy machine, OpenMP's threads spin for seconds.
        scores = model.fit(X[:half], y[:half]).predict_proba(X[half:])
    return roc_auc_score(y[half:], scores[:, 1] if y.nunique() == 2 else scores, multi_class="ovr")


def test_customers_have_the_asked_shape_and_a_realistic_signal():
    table = customers(10_000, 21, 0.1)
    assert table.shape == (10_000, 23)
    assert table["churn"].mean() == pytest.approx(0.1, abs=0.01)
    assert 0.68 < held_out_auc(LogisticRegression(), table) < 0.8
    with pytest.raises(InputError, match="churn rate"):
        customers(100, 5, 6.3)


def test_next_product_has_the_papers_priors_and_blocks():
    table = next_product(10_000, 12)
    shares = table["next_product"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(shares, PRODUCT_PRIORS, atol=0.015)
    assert {name.split("_")[0] for name in table.columns[1:-1]} == {"general", "order", "duration"}
    assert 0.58 < held_out_auc(LogisticRegression(), table) < 0.66


def test_trees_beat_a_logit_on_the_demo():
    trees = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=8, random_state=0)
    table = demo_customers()
    assert held_out_auc(trees, table) > held_out_auc(LogisticRegression(), table) + 0.03


def test_the_seed_decides_everything():
    assert demo_customers(50, seed=1).equals(demo_customers(50, seed=1))
    assert not customers(50, 3, 0.2, seed=1).equals(customers(50, 3, 0.2, seed=2))
    assert demo_purchases(50).equals(demo_purchases(50))
