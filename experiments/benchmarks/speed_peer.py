"""What an analyst would write in place of `run` and `score`, with pandas and one LightGBM model.

    python speed_peer.py train SNAPSHOT.parquet
    python speed_peer.py score TODAY.parquet LIST.csv

The model is that of the script in panels_peer.py.
"""

import json
import sys

import lightgbm
import pandas as pd

ID, MODEL = "customer_id", "lightgbm.txt"
CONSTANTS = ["label_definition", "label_months", "undated_columns", "snapshot_checksum"]
NOT_FEATURES = [ID, "churn", "cutoff", "label_end", *CONSTANTS]


def features(table):
    X = table.drop(columns=NOT_FEATURES, errors="ignore")
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def train(file):
    """Fit with the default of 31 leaves, and stop early on a fifth of the customers."""
    table = pd.read_parquet(file)
    X, y, held = features(table), table["churn"], pd.factorize(table[ID])[0] % 5 == 0
    model = lightgbm.train(
        {"objective": "binary", "learning_rate": 0.05, "num_threads": 1, "verbosity": -1},
        lightgbm.Dataset(X[~held], y[~held]),
        num_boost_round=2000,
        valid_sets=[lightgbm.Dataset(X[held], y[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    model.save_model(MODEL)
    return {"trees": model.num_trees()}


def score(file, output):
    table = pd.read_parquet(file)
    probability = lightgbm.Booster(model_file=MODEL).predict(features(table), num_threads=1)
    listed = table[[ID]].assign(probability=probability).sort_values("probability", ascending=False)
    listed.to_csv(output, index=False)
    return {"rows": len(listed)}


if __name__ == "__main__":
    print(json.dumps({"train": train, "score": score}[sys.argv[1]](*sys.argv[2:])))
