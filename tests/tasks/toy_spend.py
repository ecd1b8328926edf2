"""A whole task from outside the package, as CONTRIBUTING.md describes it: predict an amount."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.data.targets import read_amounts
from churnflow.evaluation.scoring import Metric
from churnflow.families.base import Family, Range, SearchSpace
from churnflow.learners.base import Learner
from churnflow.model.blends import Blend
from churnflow.model.outputs import Output
from churnflow.model.policies.base import Policy
from churnflow.report.content import Line, LineChart, Section
from churnflow.stats.influence import Measured, Statistic
from churnflow.tasks.base import Baseline, FittedBlend, SegmentFigures, Summary, Task


class Ridge(Learner):
    def __init__(self, penalty=1.0):
        self.penalty = penalty

    def fit(self, X, y):
        table = np.nan_to_num(self._learn_table(X))
        centred = table - table.mean(axis=0)
        gram = centred.T @ centred + self.penalty * np.eye(table.shape[1])
        self.slopes_ = np.linalg.solve(gram, centred.T @ y)
        self.level_ = float(y.mean() - table.mean(axis=0) @ self.slopes_)
        return self

    def predictions(self, X):
        return np.nan_to_num(self._read_table(X)) @ self.slopes_ + self.level_

    def _without_each(self, table, typical):
        own, usual = (np.nan_to_num(each) * self.slopes_ for each in (table, typical))
        return self.level_ + own.sum(axis=1) - (own - usual.mean(axis=0)).T

    def _fitted_state(self):
        return {"slopes": self.slopes_, "level": self.level_}

    def _restore_fitted(self, state):
        self.slopes_, self.level_ = state["slopes"], state["level"]


class Mean(Blend):
    def apply(self, scores):
        return self.weights @ np.array(scores)


class BySpend(Policy):
    order = ("expected_spend",)


@dataclass(frozen=True)
class Amounts(Output):
    key = "toy_spend"

    def no_scores(self, classes):
        return np.empty(0)

    def to_explained(self, scores):
        return scores[:, None]

    def tabulate(self, scores, classes):
        return pd.DataFrame({"expected_spend": scores})

    def restore_blend(self, weights, offsets):
        return Mean(weights, offsets)

    def restore_policy(self, state, classes):
        return BySpend()


def explained_variance(target, scores):
    terms = 1 - np.square(target.values - scores) / target.values.var()
    return Measured(terms.mean(), (terms - terms.mean()) / len(terms))


R2 = Metric(
    "r2",
    "R²",
    lambda rows: explained_variance(rows.target, rows.scores).value,
    statistic=Statistic("r2", explained_variance),
)


def search_space(problem):
    return SearchSpace(Ridge, {"penalty": Range(0.1, 1000.0)}, {"ridge": {"penalty": 1.0}})


class Spend(Task):
    name, output = "spend", Amounts()
    metrics, headlines = (R2,), {"r2": "{:.2f}"}
    families = (Family("ridge", search_space),)
    baseline = Baseline("ridge", "ridge regression")
    margin = 0.01

    def read_target(self, raw, spec):
        return read_amounts(raw, spec)

    def describe_target(self, dataset, base_rate):
        return f"a mean {dataset.schema.target} of {dataset.y.mean():.0f}"

    def fit_blend(self, scores, target, base_rate=None):
        count = len(scores)
        return FittedBlend(np.arange(count), Mean(np.full(count, 1 / count), np.zeros(0)))

    def fit_policy(self, train, out_of_fold, options):
        return BySpend()

    def summary(self, name, test, split, policy, options):
        rising = np.sort(test.rows.scores)
        line = Line("predicted", np.linspace(0, 1, len(rising)), rising)
        chart = LineChart("spend", "Predicted spend", "Customers", "Spend", [line], "percent")
        sentence = f"The model explains {test.metrics['r2']:.0%} of what customers spend."
        return Summary("Who spends most", [sentence], chart, policy)

    def segments(self, model, split, test):
        misses = pd.Series(test.rows.y - test.rows.scores)
        means = {name: misses.groupby(each).mean() for name, each in split.test.segments.items()}
        table = pd.concat(means, names=["column", "value"]).reset_index(name="mean_miss")
        return SegmentFigures(table, Section("By segment", "See the mean miss in each."))
