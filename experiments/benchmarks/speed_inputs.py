"""What speed.py scores, made in its folder from the panel and the default model.

    python speed_inputs.py customers ROWS
    python speed_inputs.py slowest_blend

This has a process of its own, as a child would be charged with its parent's peak memory.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from churnflow.io.table import RawTable
from churnflow.io.write import write_table
from churnflow.learners import MultinomialLogit, RandomForest
from churnflow.learners.boosting import Boosting
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Member
from churnflow.tracking.folders import DATA

PANEL, ROWS_A_GROUP = "all.parquet", 1_000_000

FEW_VALUES = 1000
"""A column with no more, such as a price, would have hardly any others in a larger company."""

MEMBERS = {
    "LR": MultinomialLogit(),
    "LR on ranks": MultinomialLogit(ranks=True),
    "GBM, 4 leaves": Boosting(num_leaves=4),
    "GBM, 16 leaves": Boosting(num_leaves=16),
    "RF": RandomForest(100),
    "wRF": RandomForest(100, class_weight="balanced"),
    "RF, leaves of 10": RandomForest(100, min_samples_leaf=10),
    "RF, leaves of 40": RandomForest(100, min_samples_leaf=40),
}
TRAINING_ROWS, FOLDS = 10_000, 5


def customers(rows):
    """Draw so many rows from the latest cutoff, each with an id of its own and no outcome."""
    table = pd.read_parquet(PANEL)
    latest = table[table["cutoff"] == table["cutoff"].max()].drop(columns=["churn", "label_end"])
    ids = pd.RangeIndex(int(rows)).astype("str")
    groups = (ids[first : first + ROWS_A_GROUP] for first in range(0, len(ids), ROWS_A_GROUP))
    drawn = (
        varied(latest.sample(len(group), replace=True, random_state=seed).assign(customer_id=group))
        for seed, group in enumerate(groups)
    )
    write_table(drawn, f"{rows}.parquet")
    return {"rows": len(ids)}


def varied(copies):
    """Move the continuous figures by about 1%, as copies are quicker to read, score and sort."""
    figures = copies.select_dtypes("float")
    figures = figures.loc[:, (figures.nunique() > FEW_VALUES) & (figures % 1 > 0).any()]
    return copies.assign(**figures * np.random.default_rng(0).normal(1, 0.01, figures.shape))


def slowest_blend():
    """Blend all the `MEMBERS`. `run` would leave out those that add nothing."""
    model = Model.load(Path("default", DATA))
    table = pd.read_parquet(PANEL).sample(TRAINING_ROWS, random_state=0)
    X, y = model.schema.features_of(RawTable.from_frame(table)), table["churn"].to_numpy()
    folds = [np.arange(len(X)) % FOLDS != fold for fold in range(FOLDS)]
    members = [
        Member(name, [clone(learner).fit(X[rows], y[rows]) for rows in folds])
        for name, learner in MEMBERS.items()
    ]
    blend = replace(model.ensemble.blend, weights=np.full(len(members), 1 / len(members)))
    shutil.copytree("default", "slowest", ignore=shutil.ignore_patterns(Path(DATA).name))
    ensemble = replace(model.ensemble, members=members, blend=blend)
    replace(model, ensemble=ensemble).save(Path("slowest", DATA))
    return {"members": len(members)}


if __name__ == "__main__":
    make = {"customers": customers, "slowest_blend": slowest_blend}[sys.argv[1]]
    print(json.dumps(make(*sys.argv[2:])))
