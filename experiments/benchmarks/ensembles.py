"""Random MNL and Random NB against scikit-learn's bagging, on one thread.

Both sides get the same matrix: imputed with flags, one-hot encoded and standardised, off the clock.
scikit-learn's naive Bayes also gets its MDL intervals off the clock; ours finds them on it.
Its logistic regression keeps the default cap of 100 iterations, and warns where it stops there.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from synthetic import next_product
from threadpoolctl import threadpool_limits

from churnflow.data.loading import load_dataset
from churnflow.learners import MDLPDiscretizer, RandomMNL, RandomNB
from churnflow.metrics.multiclass import mean_auc
from churnflow.options.files import TableOptions

ESTIMATION_ROWS = 37_276


def prepared(X, y, n_train):
    """Training rows, their classes, test rows and theirs."""
    numbers, categories = X.select_dtypes("number"), X.select_dtypes(exclude="number")
    flags = numbers.isna().loc[:, numbers.isna().any()]
    numbers = numbers.fillna(numbers[:n_train].mean())
    numbers = (numbers - numbers[:n_train].mean()) / numbers[:n_train].std().replace(0, 1)
    levels = [pd.get_dummies(column) for _, column in categories.items()]
    matrix = pd.concat([numbers, flags, *levels], axis=1).to_numpy(np.float32)
    labels = np.unique(y, return_inverse=True)[1]
    train, test = matrix[:n_train].copy("F"), matrix[n_train:].copy("F")
    return train, labels[:n_train], test, labels[n_train:]


def synthetic(features):
    table = next_product(features=features, seed=0).drop(columns="customer")
    return prepared(table, table.pop("next_product"), ESTIMATION_ROWS)


def ta_feng(folder):
    options = TableOptions(target="next_category", id="customer")
    data = load_dataset(folder / "ta_feng_next_category.csv.gz", options)
    order = np.random.default_rng(0).permutation(len(data.y))
    return prepared(data.X.iloc[order], np.asarray(data.y)[order], len(order) // 2)


def measure(model, train, y_train, test, y_test):
    """CPU seconds to fit and to predict, and the test AUC."""
    clone(model).set_params(n_estimators=1).fit(train, y_train).predict_proba(test)  # loads kernels
    start = time.process_time()
    model.fit(train, y_train)
    fitted = time.process_time()
    shares = model.predict_proba(test)
    return fitted - start, time.process_time() - fitted, mean_auc(y_test, shares)


def compare_mnl(name, split, members, m=48):
    peer = BaggingClassifier(LogisticRegression(), members, max_features=m, random_state=0)
    ours, theirs = measure(RandomMNL(members, m), *split), measure(peer, *split)
    print_row("RandomMNL, fit", name, split, m, ours[0], theirs[0], ours[2], theirs[2])


def compare_nb(name, split, members, m=77):
    train, y_train, test, y_test = split
    intervals = MDLPDiscretizer().fit(train, y_train)
    coded_train, coded_test = (intervals.transform(X).astype(np.uint8) for X in (train, test))
    peer = BaggingClassifier(CategoricalNB(), members, max_features=m, random_state=0)
    ours = measure(RandomNB(members, m), *split)
    theirs = measure(peer, coded_train, y_train, coded_test, y_test)
    seconds = sum(ours[:2]), sum(theirs[:2])
    print_row("RandomNB, fit and predict", name, split, m, *seconds, ours[2], theirs[2])


def print_row(job, name, split, m, ours, theirs, our_auc, their_auc):
    rows, columns = split[0].shape
    print(
        f"| {job} | {name}, {rows:,} rows | {m} of {columns} | {ours:.2f} | {theirs:.1f} "
        f"| {theirs / ours:.1f}x | {our_auc:.4f} | {their_auc:.4f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of ta_feng_next_category.csv.gz")
    parser.add_argument("--members", type=int, default=100)
    options = parser.parse_args()
    print("| Job | Table | m | Ours (s) | scikit-learn (s) | Ratio | Our AUC | Their AUC |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        compare_mnl("synthetic", synthetic(89), options.members)
        compare_nb("synthetic", synthetic(441), options.members)
        if options.data:
            split = ta_feng(options.data)
            compare_mnl("Ta-Feng", split, options.members)
            compare_nb("Ta-Feng", split, options.members)


if __name__ == "__main__":
    main()
