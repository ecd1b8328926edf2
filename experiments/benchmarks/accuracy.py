"""`churnflow run` beside AutoGluon and FLAML: test AUC and CPU time on six public files.

    python experiments/benchmarks/accuracy.py --data FOLDER --peers PEERS_ENV/bin/python

PEERS_ENV holds `autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3` and `flaml[automl]==2.8.*`.
Every contestant gets one thread and a process of its own, whose whole CPU time is counted. The
benchmark takes over an hour, so each result is appended to --results and is not measured again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

# file: separator, target, and the column that is no feature with the flag that says so
FILES = {
    "iranian_churn.csv": (",", "Churn", []),
    "telco_ibm.csv": (",", "Churn", ["--id", "customerID"]),
    "kdd09_churn_16vars.csv.gz": (",", "churn", []),
    "cell2cell_train.csv.gz": (",", "Churn", ["--id", "CustomerID"]),
    "bank_additional_full.csv.gz": (";", "y", ["--drop", "duration"]),
    "ta_feng_next_category.csv.gz": (",", "next_category", ["--id", "customer"]),
}
OURS = {"churnflow": [], "churnflow-trials-0": ["--trials", "0"]}
PEERS = ["autogluon", "flaml"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def write_split(file, seed, folder):
    table = pd.read_csv(file, sep=FILES[file.name][0], dtype=str, keep_default_na=False)
    tested = np.random.RandomState(seed).rand(len(table)) < 0.5
    table[~tested].to_csv(folder / "train.csv", index=False)
    table[tested].to_csv(folder / "test.csv", index=False)


def last_json_line(command, folder):
    environment = os.environ | ONE_THREAD | {"CHURNFLOW_CACHE": str(folder / "cache")}
    output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    return json.loads(output.splitlines()[-1])


def measure(contestant, file, folder, peers_python):
    _, target, roles = FILES[file.name]
    if contestant in PEERS:
        script = Path(__file__).resolve().with_name("accuracy_peer.py")
        arguments = [contestant, "train.csv", "test.csv", target, *roles[1:]]
        return last_json_line([peers_python, script, *arguments], folder)
    arguments = ["train.csv", "--test", "test.csv", "--target", target, *roles, *OURS[contestant]]
    before = sum(os.times()[2:4])
    answer = last_json_line(
        [sys.executable, "-m", "churnflow", "run", *arguments, "--jobs", "1", "--json"], folder
    )
    return {"auc": answer["test"]["auc"], "seconds": sum(os.times()[2:4]) - before}


def print_table(results):
    by_file = results.pivot_table(["auc", "seconds"], "file", "contestant", sort=False)
    aucs, seconds = by_file["auc"], by_file["seconds"]
    aucs.loc["mean AUC (total seconds)"], seconds.loc["mean AUC (total seconds)"] = (
        aucs.mean(),
        seconds.sum(),
    )
    print("| File |", " | ".join(aucs.columns), "|\n|---|" + "---|" * aucs.shape[1])
    for file in aucs.index:
        cells = [f"{aucs.at[file, name]:.4f} ({seconds.at[file, name]:.0f})" for name in aucs]
        print(f"| {file} |", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--results", type=Path, default=Path("accuracy.jsonl"))
    parser.add_argument("--only", nargs="+", default=[*OURS, *PEERS])
    arguments = parser.parse_args()

    arguments.results.touch()
    results = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    for seed in range(3):
        for name in FILES:
            for contestant in arguments.only:
                key = {"file": name, "seed": seed, "contestant": contestant}
                if any(key.items() <= result.items() for result in results):
                    continue
                with tempfile.TemporaryDirectory() as folder:
                    file = arguments.data / name
                    write_split(file, seed, Path(folder))
                    results.append(key | measure(contestant, file, Path(folder), arguments.peers))
                with arguments.results.open("a") as log:
                    print(json.dumps(results[-1]), file=log)
    print_table(pd.DataFrame(results))


if __name__ == "__main__":
    main()
