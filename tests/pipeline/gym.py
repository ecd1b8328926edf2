"""A small gym whose pipeline takes a second or two a period."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

import churnflow

DAYS = pd.date_range("2024-01-01", "2025-06-30")

RECIPE = {
    "id": "member",
    "horizon": "1 month",
    "cutoffs": {"from": "2024-04-01", "every": "month"},
    "label": {"table": "contracts", "kind": "contract", "grace": 5},
    "tables": {
        "contracts": {"date": "starts", "cancelled": "ends", "keep": "distance"},
        "visits": {"date": "day"},
    },
}
RUN = {"value": 400, "offer_cost": 15, "contact_cost": 2, "acceptance": 0.3}
RUN |= {"families": "LR", "trials": 0, "jobs": 1}
SCORE = {"budget": 500, "control": 0.2}
CALLS = 28
"""The budget covers 29, and the controls among 36 are rounded up to 8."""


def tables(seed=0, members=2000, reversal="2030-01-01"):
    """The further away that members live, the sooner they leave. From `reversal` it is the near."""
    random = np.random.default_rng(seed)
    ids = np.array([f"M{number:05d}" for number in range(members)])
    joined, distance = random.integers(len(DAYS), size=members), random.normal(size=members)
    joined[: members // 3] //= 10
    slope = np.where(reversal <= DAYS, -1.4, 1.4)
    leaves = random.random((members, len(DAYS))) < expit(-6.2 + np.outer(distance, slope))
    leaves &= np.arange(len(DAYS)) > joined[:, None]
    left = np.where(leaves.any(axis=1), leaves.argmax(axis=1), len(DAYS))
    ends = pd.Series(DAYS).reindex(left).to_numpy()
    contracts = {"member": ids, "starts": DAYS[joined], "ends": ends, "distance": distance.round(2)}
    who = np.repeat(np.arange(members), random.poisson((left - joined) / 40))
    visits = {"member": ids[who], "day": DAYS[random.integers(joined[who], left[who])]}
    return {"contracts": pd.DataFrame(contracts), "visits": pd.DataFrame(visits)}


@dataclass
class Gym:
    folder: Path

    @classmethod
    def open(cls, folder, **company):
        gym = cls(folder)
        gym.export(tables(**company))
        gym.describe()
        gym.plan()
        return gym

    @property
    def file(self):
        return self.folder / "gym.yaml"

    def export(self, tables):
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet")

    def describe(self, **changes):
        (self.folder / "recipe.yaml").write_text(yaml.safe_dump(RECIPE | changes))

    def plan(self, run=RUN, score=SCORE, **changes):
        job = {"name": "gym", "recipe": "recipe.yaml", "run": run, "score": score}
        self.file.write_text(yaml.safe_dump(job | changes))

    def on(self, day, **options):
        return churnflow.pipeline(self.file, as_of=day, **options)

    def list_of(self, cutoff):
        """Without the model's id, which every store draws anew."""
        return pd.read_csv(self.folder / "lists" / f"{cutoff}.csv").drop(columns="model")

    def contacts(self):
        return churnflow.contacts(directory=self.folder).lists
