"""`churnflow run` beside AutoGluon and FLAML: test AUC and CPU time on six public files.

    python experiments/benchmarks/accuracy.py --data FOLDER --autogluon PYTHON --flaml PYTHON

The peers need conflicting versions of XGBoost, so each has the Python of its own environment:
`autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3`, and `flaml[automl,catboost]==2.8.*`.
Every contestant gets one thread and a process of its own, whose whole CPU time is counted. The
benchmark takes over an hour, so each result is appended to --results and is not measured again.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import churnflow, measured

# file: separator, target, and the column that is no feature with the flag that says so
FILES = {
    "iranian_churn.csv": (",", "Churn", []),
    "telco_ibm.csv": (",", "Churn", ["--id", "customerID"]),
    "kdd09_churn_16vars.csv.gz": (",", "churn", []),
    "cell2cell_train.csv.gz": (",", "Churn", ["--id", "CustomerID"]),
    "bank_additional_full.csv.gz": (";", "y", ["--drop", "duration"]),
    "ta_feng_next_category.csv.gz": (",", "next_category", ["--id", "customer"]),
}
PEERS = ["autogluon", "flaml"]


def write_split(file, seed, folder):
    table = pd.read_csv(file, sep=FILES[file.name][0], dtype=str, keep_default_na=False)
    tested = np.random.RandomState(seed).rand(len(table)) < 0.5
    table[~tested].to_csv(folder / "train.csv", index=False)
    table[tested].to_csv(folder / "test.csv", index=False)


def measure(contestant, file, folder, python):
    """Yields one result for a peer, and two for churnflow."""
    _, target, roles = FILES[file.name]
    if contestant in PEERS:
        script = Path(__file__).resolve().with_name("accuracy_peer.py")
        command = [python, script, contestant, "train.csv", "test.csv", target, *roles[1:]]
        yield {"contestant": contestant} | measured(command, folder).answer
        return
    command = ["run", folder / "train.csv", "--test", folder / "test.csv", "--target", target]
    for name, trials in ("churnflow --trials 0", ["--trials", "0"]), ("churnflow", []):
        with tempfile.TemporaryDirectory() as own:
            cost = churnflow([*command, *roles, *trials, "--jobs", "1"], own)
        yield {"contestant": name, "auc": cost.answer["test"]["auc"], "seconds": cost.cpu}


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
    for peer in PEERS:
        parser.add_argument(f"--{peer}", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--results", type=Path, default=Path("accuracy.jsonl"))
    arguments = parser.parse_args()

    arguments.results.touch()
    results = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    for seed in range(3):
        for name in FILES:
            for contestant in ("churnflow", *PEERS):
                key = {"file": name, "seed": seed, "contestant": contestant}
                if any(key.items() <= result.items() for result in results):
                    continue
                with tempfile.TemporaryDirectory() as folder:
                    file = arguments.data / name
                    write_split(file, seed, Path(folder))
                    python = vars(arguments).get(contestant)
                    new = [key | each for each in measure(contestant, file, Path(folder), python)]
                results += new
                with arguments.results.open("a") as log:
                    log.writelines(json.dumps(result) + "\n" for result in new)
    print_table(pd.DataFrame(results))


if __name__ == "__main__":
    main()
