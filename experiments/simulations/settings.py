"""The table's columns, and the customers that each one draws."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit, ndtri, softmax

from churnflow.arrays import Floats, Ints
from churnflow.data.dataset import Dataset
from churnflow.data.loading import dataset_from
from churnflow.io.table import RawTable
from churnflow.options.files import TableOptions
from churnflow.target import Target

POPULATION = 1_000_000
"""The rows on which a true value is measured."""

PRODUCTS = 5
ALIKE = 0.8
"""The correlation between two rows of one customer."""


@dataclass(frozen=True)
class Setting:
    name: str
    rows: int
    rate: float
    """The share of churners among the rows."""
    auc: float = 0.8
    copies: int = 1
    """Rows for each customer, all with one outcome."""
    base_rate: float | None = None
    earlier_rate: float | None = None
    """The churn rate of the periods that trained the model, if it has moved since."""

    @property
    def real_rate(self) -> float:
        return self.base_rate or self.rate

    @property
    def separation(self) -> float:
        """How far churners are from stayers, in standard deviations."""
        return float(np.sqrt(2) * ndtri(self.auc))

    @property
    def product_shares(self) -> Floats:
        """The rarest product is as rare as churn, and at most a tenth."""
        rarest = min(self.rate, 0.1)
        return np.r_[np.array([0.5, 0.25, 0.15, 0.1]) * (1 - rarest), rarest]


SETTINGS = [
    Setting("300, 2%", 300, 0.02),
    Setting("1,000, 2%", 1000, 0.02),
    Setting("10,000, 2%", 10_000, 0.02),
    Setting("200, 30%", 200, 0.3),
    Setting("3,000, 30%", 3000, 0.3),
    Setting("AUC 0.95", 600, 0.15, auc=0.95),
    Setting("Repeated ids", 900, 0.15, copies=3),
    Setting("--base-rate", 600, 0.5, base_rate=0.05),
    Setting("--time", 1000, 0.13, earlier_rate=0.1),
]


@dataclass(frozen=True, eq=False)
class Sample:
    setting: Setting
    y: Ints
    customer: Ints
    rng: Generator

    @classmethod
    def of(
        cls, setting: Setting, rng: Generator, *, products: bool = False, least: int = 2
    ) -> Self:
        """New customers, drawn again while a class has fewer than the `least` that is accepted."""
        shares = setting.product_shares if products else [1 - setting.rate, setting.rate]
        customer = np.arange(setting.rows) // setting.copies
        while True:
            y = rng.choice(len(shares), customer[-1] + 1, p=shares)
            if np.bincount(y, minlength=len(shares)).min() >= least:
                return cls(setting, y[customer], customer, rng)

    @classmethod
    def population(cls, setting: Setting, *, products: bool = False) -> Self:
        return cls.of(
            replace(setting, rows=POPULATION), np.random.default_rng(0), products=products
        )

    @property
    def groups(self) -> Ints | None:
        return self.customer if self.setting.copies > 1 else None

    def noise(self, *shape: int) -> Floats:
        """Standard normal values, (rows, *shape), which are alike within a customer."""
        own = self.rng.normal(size=(len(self.y), *shape))
        if self.groups is None:
            return own
        lasting = self.rng.normal(size=(self.customer[-1] + 1, *shape))[self.customer]
        return np.sqrt(ALIKE) * lasting + np.sqrt(1 - ALIKE) * own

    def rival_noises(self, count: int, *shape: int) -> list[Floats]:
        """For models that see different measurements of the same traits, correlated 0.5."""
        traits = self.noise(*shape)
        return [(traits + self.noise(*shape)) / np.sqrt(2) for _ in range(count)]

    def risks(self, noise: Floats, signal: float = 1) -> Floats:
        """The probabilities of a model that was calibrated on the training period."""
        setting, gap = self.setting, self.setting.separation
        evidence = gap * (noise + signal * gap * self.y - gap / 2)
        return expit(logit(setting.earlier_rate or setting.real_rate) + evidence)

    def product_chances(self, noise: Floats, signal: float = 1) -> Floats:
        gap = self.setting.separation
        evidence = gap * (noise + signal * gap * np.eye(PRODUCTS)[self.y])
        return softmax(np.log(self.setting.product_shares) + evidence, axis=1)

    def dataset(self, **changes: Any) -> Dataset:
        """The labels and groups as the product holds them. Features are added only if needed."""
        classes = int(self.y.max()) + 1
        ids = self.customer.astype(np.uint64)
        target = Target(self.y, _template(classes).schema.classes)
        rows = {"target": target, "groups": self.groups, "id_hashes": ids, "value_hashes": ids}
        return replace(
            _template(classes), prefix_hashes=None, lines=np.arange(len(ids)), **rows | changes
        )


@cache
def _template(classes: int) -> Dataset:
    features = np.random.default_rng(0).normal(size=(200, 5))
    frame = pd.DataFrame(features).add_prefix("x").assign(y=np.arange(200) % classes)
    return dataset_from(RawTable.from_frame(frame), TableOptions(target="y"))
