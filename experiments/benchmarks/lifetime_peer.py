"""Fit one of scikit-survival's models on one thread, and print its CPU time and its risks as JSON.

    python lifetime_peer.py cox|forest|boosting TRAIN.csv TEST.csv

The files are numeric, and end with the columns `duration` and `event`. lifetime.py runs this.
"""

import json
import sys
import time

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

PEERS = {
    "cox": make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(alpha=1.0, ties="efron")),
    # Its default leaves of 3 rows rank worse, and keeping each leaf's curve takes gigabytes.
    "forest": RandomSurvivalForest(min_samples_leaf=15, low_memory=True, random_state=0),
    "boosting": GradientBoostingSurvivalAnalysis(random_state=0),
}


def main(peer, *files):
    train, test = map(pd.read_csv, files)
    features, outcomes = train.columns[:-2], Surv.from_dataframe("event", "duration", train)
    started = time.process_time()
    model = PEERS[peer].fit(train[features], outcomes)
    seconds = time.process_time() - started
    print(json.dumps({"seconds": seconds, "risks": model.predict(test[features]).tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
