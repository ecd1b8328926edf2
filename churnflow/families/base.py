"""Where the search starts, and where it may go: families of learners and their settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from churnflow.data.dataset import Dataset
from churnflow.evaluation.candidates import Candidate
from churnflow.families.conditional_logit import conditional_logit
from churnflow.learners import MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.resampled import Resampled
from churnflow.model.ensemble import stored
from churnflow.options.search import TuneOptions
from churnflow.options.studies import PAPER_RATES
from churnflow.sampling import UnderSampler

Settings = dict[str, Any]

BASELINE = "LR"

MEMBERS = 30
"""Of each fold's Random MNL and Random NB. The model averages five folds."""

WIDEST = 64
"""The largest m that is searched. A fit's cost grows with m, and its diversity falls."""


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    build: Callable[..., Any]
    """Makes an estimator from settings, of which "rate" is not passed on."""
    space: dict[str, BaseDistribution]
    starts: dict[str, Settings]
    """Named points of the space that are always tried, and never pruned."""

    def candidate(self, name: str, settings: Settings) -> Candidate:
        estimator = self.build(**{key: value for key, value in settings.items() if key != "rate"})
        if rate := settings.get("rate"):
            estimator = Resampled(UnderSampler(rate, random_state=None), estimator)
        return Candidate(name, estimator, {"family": self.name} | settings, extract=stored)


def families(dataset: Dataset, options: TuneOptions) -> list[Family]:
    """The families for this table, simplest first."""
    features = dataset.X.shape[1]
    churn_rate = dataset.y.mean() if len(dataset.schema.classes) == 2 else 1
    rates = CategoricalDistribution([None, *(r for r in PAPER_RATES if churn_rate < r <= 0.5)])
    m = IntDistribution(1, min(features, WIDEST), log=True)
    return [
        _logistic(rates),
        *_conditional(dataset, options),
        _bagged("RNB", RandomNB, m, features),
        _bagged("RMNL", RandomMNL, m, features),
        _boosting(rates),
        _forest(rates, m, features, options.trees),
    ]


def _logistic(rates: CategoricalDistribution) -> Family:
    space = {
        "ridge": FloatDistribution(0.1, 10_000, log=True),
        "ranks": CategoricalDistribution([False, True]),
        "rate": rates,
    }
    starts = {
        BASELINE: {"ridge": 1.0, "ranks": False, "rate": None},
        "ridge LR": {"ridge": 30.0, "ranks": True, "rate": None},
    }
    return Family("logistic", MultinomialLogit, space, starts)


def _conditional(dataset: Dataset, options: TuneOptions) -> list[Family]:
    model = conditional_logit(dataset.schema, options)
    if model is None:
        return []
    space: dict[str, BaseDistribution] = {"ridge": FloatDistribution(0.1, 1000, log=True)}

    def build(ridge: float) -> Any:
        return type(model)(**model.get_params() | {"ridge": ridge})

    return [Family("conditional", build, space, {"conditional logit": {"ridge": 1.0}})]


def _bagged(name: str, ensemble: Any, m: IntDistribution, features: int) -> Family:
    def build(max_features: int) -> Any:
        return ensemble(MEMBERS, max_features, random_state=None)

    start = {"max_features": min(round(features**0.5), m.high)}
    return Family(name, build, {"max_features": m}, {name: start})


def _boosting(rates: CategoricalDistribution) -> Family:
    space = {
        "num_leaves": IntDistribution(2, 64, log=True),
        "min_child_samples": IntDistribution(3, 200, log=True),
        "colsample": FloatDistribution(0.1, 1.0),
        "reg_lambda": FloatDistribution(0.01, 100, log=True),
        "extra_trees": CategoricalDistribution([False, True]),
        "rate": rates,
    }

    def start(*values: Any) -> Settings:
        return dict(zip(space, (*values, None), strict=True))

    # From noisy and nearly additive to sharp and full of interactions.
    starts = {
        "GBM, 4 leaves": start(4, 20, 0.5, 5.0, False),
        "GBM, extra trees": start(16, 10, 0.8, 1.0, True),
        "GBM, 24 leaves": start(24, 5, 0.5, 0.1, False),
    }

    def build(num_leaves: int, **settings: Any) -> Any:
        rate = max(0.05, 0.2 / num_leaves**0.5)  # small trees bear longer steps
        return Boosting(num_leaves=num_leaves, learning_rate=rate, random_state=None, **settings)

    return Family("boosting", build, space, starts)


def _forest(
    rates: CategoricalDistribution, m: IntDistribution, features: int, trees: int
) -> Family:
    space = {
        "max_features": m,
        "min_samples_leaf": IntDistribution(1, 100, log=True),
        "class_weight": CategoricalDistribution([None, "balanced"]),
        "rate": rates,
    }
    mtry = min((features - 1).bit_length() + 1, features)
    paper: Settings = {
        "max_features": mtry,
        "min_samples_leaf": 1,
        "class_weight": None,
        "rate": None,
    }
    starts = {
        "RF": paper,
        "wRF": paper | {"class_weight": "balanced"},
        "RF, leaves of 10": paper | {"min_samples_leaf": 10},
        "RF, leaves of 40": paper | {"min_samples_leaf": 40},
    }
    if 0.5 in rates.choices:
        starts["RF 50%"] = paper | {"rate": 0.5}

    def build(**settings: Any) -> Any:
        return RandomForest(trees, random_state=None, **settings)

    return Family("forest", build, space, starts)
