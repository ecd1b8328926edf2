"""Whether `run`, from its search to its report, finds a small planted group and invents none.

python -m experiments.simulations.planted_groups [--seeds 10]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from churnflow.data.loading import dataset_from
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.io.table import RawTable
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.tasks import CHURN
from churnflow.training.train import train_model

ROWS = 5000
RISK, PLANTED_RISK = 0.1, 0.5

PLANTED: list[Callable[[pd.DataFrame], pd.Series]] = [
    lambda X: (X["plan"] == "basic") & (X["age"] < 30),
    lambda X: (X["region"] == "north") & (X["paper"] == "yes") & (X["spend"] > 55),
    lambda X: (X["calls"] >= 3) & (X["tenure"] <= 15),
]
"""Each holds of about 5% of the customers. The seeds take turns."""


def customers(rng: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame(rng.normal(size=(ROWS, 5)).round(3)).add_prefix("noise_")
    return table.assign(
        plan=rng.choice(["basic", "gold", "plus", "trial"], ROWS),
        region=rng.choice(["north", "east", "south", "west", "centre"], ROWS),
        paper=rng.choice(["no", "yes"], ROWS),
        age=rng.integers(18, 78, ROWS),
        tenure=rng.integers(1, 61, ROWS),
        calls=rng.poisson(1.5, ROWS),
        spend=rng.lognormal(4, 0.5, ROWS).round(2),
    )


def groups_of(table: pd.DataFrame, cache: Path) -> pd.DataFrame:
    given = {"data": "", "target": "churn", "families": ["LR", "GBM"], "trials": 0, "jobs": 1}
    options = resolve(RunOptions, given)
    split = holdout_split(dataset_from(RawTable.from_frame(table), options), None, options.seed)
    resources = Resources(cache=PredictionCache(cache, 1e9))
    return train_model(CHURN, split, options, resources).tables["groups"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    for seed in range(parser.parse_args().seeds):
        rng = np.random.default_rng(seed)
        table = customers(rng)
        planted = np.where(PLANTED[seed % len(PLANTED)](table), PLANTED_RISK, RISK)
        for name, risk in ("planted", planted), ("noise", RISK):
            with TemporaryDirectory() as cache:
                groups = groups_of(table.assign(churn=rng.random(ROWS) < risk), Path(cache))
            print(seed, name, list(groups.get("rule", [])), flush=True)


if __name__ == "__main__":
    main()
