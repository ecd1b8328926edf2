"""Fit a peer on a snapshot's earlier cutoffs, and print its AUC on the latest as JSON.

    python panels_peer.py script|autogluon SNAPSHOT.parquet [SECONDS]

After so many CPU seconds it gives up, and has no AUC. The script is what an analyst would write:
one LightGBM fit, stopped early on a fifth of the customers.
"""

import json
import os
import sys
import time
from threading import Thread

import pandas as pd
from accuracy_peer import autogluon
from sklearn.metrics import roc_auc_score

NOT_FEATURES = "^(cutoff|label_(end|definition|months)|undated_columns|snapshot_checksum)$"


def script(train, test, customers):
    import lightgbm

    y, held = train.pop("churn"), pd.factorize(customers)[0] % 5 == 0
    model = lightgbm.LGBMClassifier(n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1)
    stop = lightgbm.early_stopping(50, verbose=False)
    model.fit(train[~held], y[~held], eval_set=[(train[held], y[held])], callbacks=[stop])
    return model.predict_proba(test)


def give_up_after(seconds):
    while time.process_time() < seconds:
        time.sleep(1)
    print(json.dumps({"auc": None}), flush=True)
    os._exit(0)


def main(peer, file, seconds="inf"):
    Thread(target=give_up_after, args=[float(seconds)], daemon=True).start()
    table = pd.read_parquet(file)
    cutoff, label_end = pd.to_datetime(table["cutoff"]), pd.to_datetime(table["label_end"])
    customers = table.pop(table.columns[0])
    table = table.drop(columns=table.filter(regex=NOT_FEATURES).columns)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table.columns = table.columns.str.replace(r"\W", "_", regex=True)
    known = label_end <= cutoff.max()
    train, test = table[known], table[cutoff == cutoff.max()]
    y = test.pop("churn")
    if peer == "script":
        probabilities = script(train, test, customers[known])
    else:
        probabilities = autogluon(train, test, "churn")
    print(json.dumps({"auc": roc_auc_score(y, probabilities[:, 1])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
