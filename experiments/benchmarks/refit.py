"""What `run --refit` gains in test AUC, on the files and splits of accuracy.py.

    python experiments/benchmarks/refit.py --data FOLDER

Both models are trained on the first half, of which the plain one holds out a fifth.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from accuracy import FILES, write_split

import churnflow


def auc_on_test(target, roles, folder, *, refit):
    options = {roles[0].removeprefix("--"): roles[1]} if roles else {}
    common = {"target": target, "trials": 0, "directory": folder} | options
    model = churnflow.run("train.csv", refit=refit, **common).model_uri
    listed = churnflow.score("test.csv", model=model, carry=[target], directory=folder).table
    listed["number"] = range(len(listed))
    return churnflow.monitor(listed, listed, id="number", directory=folder).realised["auc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print("| File | Plain | `--refit` | Gain | Splits that gain |\n" + "|---" * 5 + "|")
    for name, (_, target, roles) in FILES.items():
        aucs = []
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                write_split(arguments.data / name, seed, Path(folder))
                aucs.append(
                    [auc_on_test(target, roles, folder, refit=each) for each in (False, True)]
                )
        (plain, refit), gains = np.mean(aucs, axis=0), (np.diff(aucs) > 0).sum()
        print(
            f"| {name} | {plain:.4f} | {refit:.4f} | {refit - plain:+.4f} | {gains} |", flush=True
        )


if __name__ == "__main__":
    main()
