"""The whole under-sampling study at 117,808 x 74, beside a plain scikit-learn loop.

    python experiments/benchmarks/undersampling.py [--trees 100]

Both sides get one thread and fewer trees than the paper's 500. Ours also audits the file, creates a
store, runs the significance tests, draws the report and logs, none of which shrinks with the trees.
It then runs once more for its peak memory, with 500 trees and two workers.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measuring import churnflow, generate, measured

RATES = [None, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
STUDY = ["undersampling", "bank.csv", "--target", "churn", "--id", "customer"]


def plain_loop(trees):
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
        "RF": RandomForestClassifier(trees, max_features=8, random_state=0),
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


def compare(trees):
    print("| Study | CPU s | Peak GB | AUC: LR | RF | RF 50% |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        generate("customers(117_808, 74, 0.063)", f"{folder}/bank.csv")
        ours = churnflow([*STUDY, "--trees", str(trees), "--jobs", "1"], folder)
        report(f"churnflow, {trees} trees", ours)
        script = Path(__file__).resolve()
        peer = measured([sys.executable, script, "--trees", str(trees), "--plain-loop"], folder)
        report(f"scikit-learn, {trees} trees", peer)
        report("churnflow, 500 trees", churnflow([*STUDY, "--jobs", "2", "--seed", "1"], folder))
    print(f"\nchurnflow is {peer.cpu / ours.cpu:.1f} times as fast.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--plain-loop", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    (plain_loop if options.plain_loop else compare)(options.trees)
