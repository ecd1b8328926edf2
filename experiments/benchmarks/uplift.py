"""`run --treatment --trials 0` beside two uplift forests and risk: test Qini and CPU time.

    python experiments/benchmarks/uplift.py --data FOLDER --econml PYTHON --causalml PYTHON

Each peer has the Python of its own environment. All rankings are judged on the same effect scores,
whose outcome models are scikit-learn's, fitted on the training half. So is the model of risk.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measured
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from churnflow.data.later_tables import load_like
from churnflow.data.loading import load_dataset
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.options.run import RunOptions
from churnflow.stats import aipw_scores
from churnflow.stats.qini import changes, qini_terms
from churnflow.tasks import choose_task
from churnflow.training.train import train_model
from churnflow.training.tune import SHORT_SWEEP, run_search

PEERS = ["econml", "causalml"]


def campaigns(folder):
    """Yields each name, with the features, who was treated and the outcome."""
    table = pd.read_csv(folder / "hillstrom.csv.gz")
    for offer in "Womens", "Mens":
        rows = table[table["segment"].isin([f"{offer} E-Mail", "No E-Mail"])]
        X = rows.drop(columns=["segment", "visit", "conversion", "spend"])
        yield f"Hillstrom, {offer.lower()}", X, rows["segment"] != "No E-Mail", rows["visit"]
    table = pd.read_csv(folder / "information_insurance.csv.gz").drop(columns="UNIQUE_ID")
    treated, y = table.pop("TREATMENT"), table.pop("PURCHASE")
    yield "Insurance", table, treated, y
    table = pd.read_csv(folder / "karlan_list_charity.csv.gz")
    X = table.filter(regex="^(?!treat|out_|stateresponse)")
    yield "Charity", X, table["treatment"], table["out_gavedum"]


def ours(folder):
    """The time is that of the search, which makes every fit and its out-of-fold predictions."""
    roles = {"target": "y", "treatment": "treated", "goal": "raise"}
    options = RunOptions(data=folder / "train.csv", trials=0, **roles)
    train = load_dataset(options.data, options)
    test = load_like(str(folder / "test.csv"), train.schema, options)
    task, resources = (
        choose_task(train),
        Resources(1, cache=PredictionCache(folder / "cache", 1e10)),
    )
    started = time.process_time()
    with resources.runner(task, train, options.seed) as runner:
        run_search(task, runner, options, SHORT_SWEEP)
    seconds = time.process_time() - started
    model = train_model(task, holdout_split(train, test, 0), options, resources).model
    return {"seconds": seconds, "effects": changes(model.ensemble.scores(test.X))}


def write_halves(table, tested, folder):
    table[~tested].to_csv(folder / "train.csv", index=False)
    table[tested].to_csv(folder / "test.csv", index=False)


def contest(X, treated, y, seed, pythons):
    tested = np.random.RandomState(seed).rand(len(X)) < 0.5
    roles = {"treated": treated.astype(int), "y": y}
    numbers = pd.get_dummies(X, dtype=float).fillna(X.median(numeric_only=True))
    with tempfile.TemporaryDirectory() as folder:
        write_halves(X.assign(**roles), tested, Path(folder))
        found = {"churnflow": ours(Path(folder))}
        write_halves(numbers.assign(**roles), tested, Path(folder))
        script = Path(__file__).resolve().with_name("uplift_peer.py")
        for peer, python in pythons.items():
            found[peer] = measured([python, script, peer, "train.csv", "test.csv"], folder).answer
    without, with_offer = (
        HistGradientBoostingClassifier(max_leaf_nodes=8, early_stopping=True, random_state=0)
        .fit(numbers[rows], y[rows])
        .predict_proba(numbers[tested])[:, 1]
        for rows in (~tested & (treated == arm) for arm in (0, 1))
    )
    found["risk"] = {"seconds": np.nan, "effects": without}
    scores = aipw_scores(y[tested], treated[tested], without, with_offer, treated.mean())
    for name, each in found.items():
        terms = 1000 * qini_terms(scores, np.array(each["effects"]))
        error = terms.std() / np.sqrt(len(terms))
        yield {"who": name, "qini": terms.mean(), "error": error, "seconds": each["seconds"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for peer in PEERS:
        parser.add_argument(f"--{peer}", type=lambda path: Path(path).absolute(), required=True)
    arguments = parser.parse_args()
    pythons, results = {peer: vars(arguments)[peer] for peer in PEERS}, []
    with threadpool_limits(1):
        for name, *campaign in campaigns(arguments.data):
            for seed in range(3):
                results += [{"file": name} | each for each in contest(*campaign, seed, pythons)]
    table = pd.DataFrame(results).pivot_table(index="file", columns="who", sort=False)
    table.loc["Mean"] = table.mean()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
