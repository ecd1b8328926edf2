"""Fit one peer on one split, on one thread, and print its test AUC and CPU time as JSON.

The peers pin libraries that conflict with ours, so accuracy.py runs this in each one's environment:

    python accuracy_peer.py autogluon|flaml TRAIN.csv TEST.csv TARGET [COLUMN_TO_DROP]
"""

import json
import os
import sys
import tempfile

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score


def autogluon(train, test, target):
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    defaults = get_hyperparameter_config("default")
    with tempfile.TemporaryDirectory() as folder:
        metric = "roc_auc" if train[target].nunique() == 2 else "log_loss"
        predictor = TabularPredictor(target, eval_metric=metric, path=folder, verbosity=0)
        trees = {name: defaults[name] for name in ("GBM", "CAT", "XGB", "RF", "XT")}
        predictor.fit(train, hyperparameters=trees, num_cpus=1, raise_on_model_failure=True)
        return predictor.predict_proba(test).sort_index(axis=1).to_numpy()


def flaml(train, test, target):
    from flaml import AutoML

    search = AutoML()
    search.fit(
        train.drop(columns=target),
        train[target],
        task="classification",
        metric="roc_auc" if train[target].nunique() == 2 else "log_loss",
        estimator_list=["lgbm", "xgboost", "xgb_limitdepth", "rf", "extra_tree", "catboost"],
        time_budget=45,
        n_jobs=1,
        seed=0,
        verbose=0,
    )
    return search.predict_proba(test)


def main(peer, train_file, test_file, target, *drop):
    train, test = (
        pd.read_csv(file, na_values=["?", " "]).drop(columns=list(drop))
        for file in (train_file, test_file)
    )
    classes = np.unique(train[target])
    train[target] = np.searchsorted(classes, train[target])
    y = np.searchsorted(classes, test.pop(target))

    probabilities = {"autogluon": autogluon, "flaml": flaml}[peer](train, test, target)
    seconds = sum(os.times()[:4])

    aucs = [roc_auc_score(y == k, probabilities[:, k]) for k in range(len(classes))]
    print(json.dumps({"auc": np.mean(aucs), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
