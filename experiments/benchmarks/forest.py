"""Our forest beside scikit-learn's, and scikit-learn-intelex's if it is installed, on one thread.

Half of each table trains and half tests. Our clock includes reading the DataFrame and binning it.
The peers get a float32 matrix, with categories as whole numbers, off the clock.

On a small table the forest's seed moves the AUC by about 0.002, so its figures are means over
several seeds.
"""

import argparse
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from synthetic import customers, next_product
from threadpoolctl import threadpool_limits

from churnflow.data.loading import load_dataset
from churnflow.learners import RandomForest
from churnflow.metrics.multiclass import mean_auc
from churnflow.options.files import TableOptions

LEAKS = tuple(
    "Naive_Bayes_Classifier_Attrition_Flag_Card_Category_Contacts_Count_12_mon_Dependent_count"
    f"_Education_Level_Months_Inactive_12_mon_{number}"
    for number in (1, 2)
)
FILES = {
    "telco_ibm.csv": TableOptions(target="Churn", id="customerID"),
    "ecommerce_churn.xlsx": TableOptions(target="Churn", id="CustomerID"),
    "bank_churners.csv.gz": TableOptions(
        target="Attrition_Flag", positive="Attrited Customer", id="CLIENTNUM", drop=LEAKS
    ),
    "kdd09_churn_balanced_230vars.csv.gz": TableOptions(
        target="churn", drop=("appetency", "upselling")
    ),
    "bank_additional_full.csv.gz": TableOptions(target="y", drop=("duration",)),
    "kdd09_churn_16vars.csv.gz": TableOptions(target="churn"),
    "cell2cell_train.csv.gz": TableOptions(target="Churn", id="CustomerID"),
    "ta_feng_next_category.csv.gz": TableOptions(target="next_category", id="customer"),
}
SMALL_TABLE = 8_000
SEEDS_ON_A_SMALL_TABLE = 5


class Measurement(NamedTuple):
    fit: float
    predict: float
    auc: float


def measure(forest, X, y, seeds):
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    runs = []
    for seed in range(seeds):
        start = time.process_time()
        forest.set_params(random_state=seed).fit(X_train, y_train)
        fitted = time.process_time()
        probabilities = forest.predict_proba(X_test)
        done = time.process_time()
        runs.append((fitted - start, done - fitted, mean_auc(y_test, probabilities)))
    return Measurement(*np.mean(runs, axis=0))


def as_matrix(X):
    categories = X.select_dtypes(exclude=["number", "bool"])
    codes = {name: column.astype("category").cat.codes for name, column in categories.items()}
    return X.assign(**codes).to_numpy(np.float32, na_value=np.nan)


def compare(name, X, y, trees, peers):
    seeds = SEEDS_ON_A_SMALL_TABLE if len(X) < SMALL_TABLE else 1
    forest = RandomForest(trees)
    ours = measure(forest, X, y, seeds)
    for peer_name, peer in peers.items():
        rival = peer(trees, max_features=forest.max_features_, n_jobs=1)
        theirs = measure(rival, as_matrix(X), y, seeds)
        both = (theirs.fit + theirs.predict) / (ours.fit + ours.predict)
        print(
            f"| {name}, {len(X) // 2:,} x {X.shape[1]} | {peer_name} "
            f"| {ours.fit:.2f} + {ours.predict:.2f} | {theirs.fit:.1f} + {theirs.predict:.1f} "
            f"| {theirs.fit / ours.fit:.1f}x | {both:.1f}x | {ours.auc:.4f} | {theirs.auc:.4f} |",
            flush=True,
        )


def split_target(table, target):
    return table.drop(columns=["customer", target]), table[target].factorize(sort=True)[0]


def compile_kernels():
    X, y = split_target(customers(200, 4, 0.3), "churn")
    X = X.assign(x2=X["x2"].astype(str))
    RandomForest(1).fit(X, y).predict_proba(X)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public files")
    parser.add_argument("--trees", type=int, default=500)
    options = parser.parse_args()
    peers, intelex = {"scikit-learn": RandomForestClassifier}, {}
    if find_spec("sklearnex"):
        intelex["intelex"] = import_module("sklearnex.ensemble").RandomForestClassifier

    compile_kernels()
    print(
        "| Table, training shape | Peer | Our fit + predict, CPU s | Peer's "
        "| Fit | Fit + predict | Our AUC | Peer's AUC |"
    )
    print("|---" * 8 + "|")
    churn = split_target(customers(117_808, 74, 0.063), "churn")
    compare("Synthetic churn", *churn, options.trees, peers | intelex)
    products = split_target(next_product(74_552, 89), "next_product")
    compare("Synthetic, 9 classes", *products, options.trees, peers)
    for file, table_options in FILES.items() if options.data else ():
        dataset = load_dataset(options.data / file, table_options)
        compare(file.split(".")[0], dataset.X, dataset.y, options.trees, peers)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
