"""`run --duration` beside Cox, a survival forest and boosting: test concordance and CPU time.

    python experiments/benchmarks/lifetime.py --data FOLDER --sksurv PYTHON --kept FOLDER

The peers have the Python of their own environment. They are slow, so their answers are kept in
the last folder, and used again. We are ranked by the list's `expected_lifetime` of a new customer.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measured
from threadpoolctl import threadpool_limits

from churnflow.data.later_tables import load_like
from churnflow.data.loading import load_dataset
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.metrics import concordance
from churnflow.options.run import RunOptions
from churnflow.tasks import choose_task
from churnflow.training.train import train_model
from churnflow.training.tune import SHORT_SWEEP, run_search

PEERS = ["cox", "forest", "boosting"]

FILES = {
    "employee_turnover.csv.gz": ("stag", "event", []),
    "fitness_club.csv.gz": (
        *("months", "dropout"),
        ["Id", "startDate", "tbilled", "nentries", "nrenewals", "dayswfreq", "maccess"],
    ),
    "telco_ibm.csv": ("tenure", "Churn", ["customerID", "TotalCharges"]),
    "us_life_lapse.csv.gz": (
        *("duration", "surrender"),
        ["termination.cause", "death", "other", "allcause", "issue.date", "DJIA"],
    ),
}
"""Each file's duration and event, and its ids, dates and columns that were measured at exit."""


def read(path):
    duration, event, dropped = FILES[path.name]
    table = pd.read_csv(path).drop(columns=dropped)
    outcomes = {"duration": table.pop(duration), "event": table.pop(event).isin([1, "Yes"])}
    return table.assign(**outcomes).astype({"event": int})


def write_halves(table, tested, folder):
    table[~tested].to_csv(folder / "train.csv", index=False)
    table[tested].to_csv(folder / "test.csv", index=False)


def of_peer(peer, python, table, tested, kept):
    if not kept.exists():
        numbers = pd.get_dummies(table.iloc[:, :-2], drop_first=True, dtype=float)
        script = Path(__file__).resolve().with_name("lifetime_peer.py")
        with tempfile.TemporaryDirectory() as folder:
            numbers = numbers.fillna(numbers.median()).join(table.iloc[:, -2:])
            write_halves(numbers, tested, Path(folder))
            answer = measured([python, script, peer, "train.csv", "test.csv"], folder).answer
        kept.write_text(json.dumps(answer))
    return json.loads(kept.read_text())


def ours(table, tested, given):
    """The time is that of the search, which makes every fit and its out-of-fold predictions."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_halves(table, tested, folder)
        options = RunOptions(
            data=folder / "train.csv", target="event", duration="duration", **given
        )
        train = load_dataset(options.data, options)
        test = load_like(str(folder / "test.csv"), train.schema, options)
        task, resources = (
            choose_task(train),
            Resources(1, cache=PredictionCache(folder / "cache", 1e10)),
        )
        split, started = holdout_split(train, test, 0), time.process_time()
        with resources.runner(task, split.train, options.seed) as runner:
            run_search(task, runner, options, SHORT_SWEEP)
        seconds = time.process_time() - started
        model = train_model(task, split, options, resources).model
    lives = model.predict(table[tested].assign(duration=0))["expected_lifetime"]
    return {"seconds": seconds, "risks": -lives}


def contest(path, seed, arguments):
    table = read(path)
    tested = np.random.RandomState(seed).rand(len(table)) < 0.5
    given = {} if arguments.trials is None else {"trials": arguments.trials}
    found = {"churnflow": ours(table, tested, given)}
    for peer in PEERS:
        kept = arguments.kept / f"{path.name}.{seed}.{peer}.json"
        found[peer] = of_peer(peer, arguments.sksurv, table, tested, kept)
    for name, each in found.items():
        figure = concordance(table["duration"][tested], table["event"][tested], each["risks"])
        yield {"file": path.name, "who": name, "concordance": figure, "seconds": each["seconds"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sksurv", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--kept", type=Path, required=True)
    parser.add_argument("--trials", type=int)
    arguments, results = parser.parse_args(), []
    with threadpool_limits(1):
        for name in FILES:
            # The peers take minutes on the largest, whose half is large enough to need no repeat.
            for seed in range(1 if "lapse" in name else 3):
                results += contest(arguments.data / name, seed, arguments)
    table = pd.DataFrame(results).pivot_table(index="file", columns="who", sort=False)
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
