"""The whole under-sampling study at 117,808 x 74, beside a plain scikit-learn loop.

    python experiments/benchmarks/undersampling.py

Both sides get one thread and a reduced number of trees. Ours also audits the file, creates a store,
runs the significance tests, draws the report and logs. It then runs once more for its peak memory,
with 500 trees and two workers.
"""

import json
import sys
import tempfile
from pathlib import Path

from measuring import churnflow, generate, measured

TREES = 30
RATES = [None, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
STUDY = ["undersampling", "bank.csv", "--target", "churn", "--id", "customer"]


def plain_loop():
    import numpy as np
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import RepeatedStratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    table = pd.read_csv("bank.csv").drop(columns="customer")
    y = table.pop("churn").to_numpy()
    X = pd.get_dummies(table).fillna(0).to_numpy(float)
    learners = {
        "LR": make_pipeline(StandardScaler(), LogisticRegression()),
        "RF": RandomForestClassifier(TREES, max_features=8, random_state=0),
    }
    random, aucs = np.random.default_rng(0), {}
    for train, test in RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0).split(X, y):
        churners, stayers = train[y[train] == 1], train[y[train] == 0]
        for rate in RATES:
            kept = round(len(churners) * (1 - rate) / rate) if rate else len(stayers)
            rows = np.r_[churners, random.choice(stayers, kept, replace=False)]
            for name, learner in learners.items():
                score = learner.fit(X[rows], y[rows]).predict_proba(X[test])[:, 1]
                candidate = f"{name} {rate:.0%}" if rate else name
                aucs.setdefault(candidate, []).append(roc_auc_score(y[test], score))
    print(json.dumps({"leaderboard": [{"name": n, "auc": np.mean(a)} for n, a in aucs.items()]}))


def report(name, cost):
    aucs = {row["name"]: row["auc"] for row in cost.answer["leaderboard"]}
    shown = " | ".join(f"{aucs[candidate]:.4f}" for candidate in ("LR", "RF", "RF 50%"))
    print(f"| {name} | {cost.cpu:.0f} | {cost.gigabytes:.2f} | {shown} |", flush=True)


def main():
    print("| Study | CPU s | Peak GB | AUC: LR | RF | RF 50% |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        generate("customers(117_808, 74, 0.063)", f"{folder}/bank.csv")
        ours = churnflow([*STUDY, "--trees", str(TREES), "--jobs", "1"], folder)
        report(f"churnflow, {TREES} trees", ours)
        peer = measured([sys.executable, Path(__file__).resolve(), "peer"], folder)
        report(f"scikit-learn, {TREES} trees", peer)
        report("churnflow, 500 trees", churnflow([*STUDY, "--jobs", "2", "--seed", "1"], folder))
    print(f"\nchurnflow is {peer.cpu / ours.cpu:.1f} times as fast.")


if __name__ == "__main__":
    plain_loop() if sys.argv[1:] == ["peer"] else main()
