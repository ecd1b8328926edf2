"""Fit one uplift forest on one thread, and print its CPU time and its effects as JSON.

    python uplift_peer.py econml|causalml TRAIN.csv TEST.csv

The files are numeric, with the columns `treated` and `y`. uplift.py runs this.
"""

import json
import sys
import time

import numpy as np
import pandas as pd


def econml():
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import HistGradientBoostingRegressor

    forest = CausalForestDML(
        model_y=HistGradientBoostingRegressor(max_leaf_nodes=8),
        model_t=DummyClassifier(),
        discrete_treatment=True,
        n_estimators=100,
        min_samples_leaf=50,
        n_jobs=1,
        random_state=0,
    )
    return lambda X, treated, y: forest.fit(y, treated, X=X).effect


def causalml():
    from causalml.inference.tree import UpliftRandomForestClassifier

    forest = UpliftRandomForestClassifier("0", n_estimators=50, n_jobs=1, random_state=0)

    def fit(X, treated, y):
        forest.fit(X, treatment=treated.astype(str), y=y)
        return forest.predict

    return fit


def main(peer, *files):
    train, test = map(pd.read_csv, files)
    fit, features = {"econml": econml, "causalml": causalml}[peer](), train.columns[:-2]
    started = time.process_time()
    effects = fit(train[features].to_numpy(), train["treated"].to_numpy(), train["y"].to_numpy())
    seconds = time.process_time() - started
    found = np.ravel(effects(test[features].to_numpy()))
    print(json.dumps({"seconds": seconds, "effects": found.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
