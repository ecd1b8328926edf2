"""Next product: many classes. A row's scores are its probability of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from churnflow.arrays import Array, Floats
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn, read_classes
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.evaluation.sections import confusion_chart
from churnflow.families.remedies import Remedies, multiclass_remedies
from churnflow.inspection.outcomes import HIGH, Mean, Outcome, Words, share_in_words
from churnflow.io.table import RawTable
from churnflow.metrics.multiclass import mean_auc, pcc, top_k_hits, wpcc
from churnflow.model.outputs import CHOICES
from churnflow.model.policies.base import Policy
from churnflow.model.policies.top_three import TopThree
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.table_spec import TableSpec
from churnflow.report.content import Chart, Headline
from churnflow.stats import influence
from churnflow.stats.estimates import wpcc_estimate
from churnflow.stats.intervals import Estimate, share_of
from churnflow.target import Target
from churnflow.tasks.base import Objective, Summary
from churnflow.tasks.classification import Classification
from churnflow.tasks.facts import outcome_fact


def _top_three(rows: ScoredRows) -> Estimate:
    hits = share_of(top_k_hits(rows.y, rows.scores, 3))
    # Three classes or fewer are always hit, so no further row could move the figure.
    return hits if rows.scores.shape[1] > 3 else replace(hits, steps=(0, 0))


WPCC = Metric(
    "wpcc",
    "wPCC",
    lambda rows: wpcc(rows.y, rows.scores.argmax(axis=1)),
    lambda rows: wpcc_estimate(rows.y, rows.scores),
    statistic=influence.WPCC,
)
PCC = Metric(
    "pcc",
    "PCC",
    lambda rows: pcc(rows.y, rows.scores.argmax(axis=1)),
    lambda rows: share_of(rows.scores.argmax(axis=1) == rows.y),
)
MEAN_AUC = Metric(
    "auc", "AUC", lambda rows: mean_auc(rows.y, rows.scores), statistic=influence.MEAN_AUC
)
TOP_THREE = Metric("top3", "Top-3 hit rate", lambda rows: _top_three(rows).value, _top_three)


class NextProduct(Classification):
    name, output = "next product", CHOICES
    metrics, error_metric = (WPCC, PCC, MEAN_AUC, TOP_THREE), PCC.key
    headlines: ClassVar[Mapping[str, str]] = {
        "pcc": "{:.1%}",
        "top3": "{:.1%}",
        "wpcc": "{:.1%}",
        "auc": "{:.3f}",
    }

    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn:
        return read_classes(raw, spec, any_positive=True)  # of two products, neither is "churn"

    def predicted(self, rows: ScoredRows) -> Array:
        return np.asarray(rows.scores.argmax(axis=1))

    def chance(self, rows: ScoredRows) -> float:
        """The wPCC of naming each class at random, as often as the model does."""
        bought, named = (
            np.bincount(each, minlength=rows.scores.shape[1]) / len(rows.y)
            for each in (rows.y, self.predicted(rows))
        )
        present = bought > 0
        return float(((1 - bought) * named)[present].sum() / (present.sum() - 1))

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        return f"{len(dataset.schema.classes)} classes of {dataset.schema.target}"

    def remedies(self, target: Target) -> Remedies:
        return multiclass_remedies(target.values)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        for metric in WPCC, MEAN_AUC:
            if metric.key == options.metric:
                return Objective.of(metric, train.target)
        classes = len(train.schema.classes)
        raise InputError(f"--metric {options.metric} needs two classes, and there are {classes}.")

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return TopThree(train.schema.classes)

    def facts(self, dataset: Dataset) -> dict[str, str]:
        schema = dataset.schema
        outcome = f"One of {len(schema.classes)} products in {schema.target}"
        return {"Outcome": outcome_fact(schema, outcome)}

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        return [
            Mean(
                rows=rows,
                values=(rows.y == place).astype(np.int8),  # a byte a row, for each product
                predicted=rows.scores[:, place],
                words=Words(
                    "Buy it",
                    f"Likeliest to buy {product}",
                    f"Least likely to buy {product}",
                    "{} of them buy it",
                    "the product's buyers",
                    axis=f"Buy {product}",
                ),
                most_groups={HIGH: 1},
                labels={"product": product},
            )
            for place, product in enumerate(rows.target.classes)
        ]

    def diagnostics(self, name: str, rows: ScoredRows, classes: Sequence[str]) -> Chart:
        return confusion_chart(name, rows.y, rows.scores, classes)

    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary:
        products, best_seller = split.train.schema.classes, np.bincount(split.train.y).argmax()
        first, top_three = (share_in_words(test.metrics[key]) for key in (PCC.key, TOP_THREE.key))
        plain = share_in_words(np.mean(test.rows.y == best_seller))
        advice = f"Offer each customer their likeliest product: {first} of them buy that one next"
        headlines = [Headline("The likeliest product", first, "buy it next")]
        if len(products) > 3:
            advice += f", and {top_three} one of their likeliest three"
            headlines.append(Headline("The likeliest three", top_three, "buy one of them next"))
        return Summary(
            "What to offer next",
            [f"{advice}."],
            self.diagnostics(name, test.rows, products),
            policy,
            observations=[f"The best seller, {products[best_seller]}, is bought next by {plain}."],
            headlines=[*headlines, Headline("The best seller", plain, "buy it next")],
        )
