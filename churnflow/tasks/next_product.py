"""Next product: many classes. A row's scores are its probability of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.evaluation.sections import confusion_chart
from churnflow.families.remedies import Remedies, multiclass_remedies
from churnflow.metrics.multiclass import mean_auc, pcc, top_k_hits, wpcc
from churnflow.model.policies.base import Policy
from churnflow.model.policies.top_three import TopThree
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.report.content import Chart, Headline
from churnflow.stats.estimates import wpcc_estimate
from churnflow.stats.intervals import Estimate, share_of
from churnflow.tasks.base import Classification, Explained, Objective, Summary
from churnflow.tasks.blend import Blend, fit_useful_members


def _top_three(rows: ScoredRows) -> Estimate:
    """Three classes or fewer are always hit, so that leaves no doubt."""
    hits = share_of(top_k_hits(rows.y, rows.scores, 3))
    return hits if rows.scores.shape[1] > 3 else replace(hits, steps=(0, 0))


WPCC = Metric(
    "wpcc",
    "wPCC",
    lambda rows: wpcc(rows.y, rows.scores.argmax(axis=1)),
    lambda rows: wpcc_estimate(rows.y, rows.scores),
    tested_as="wpcc",
)
PCC = Metric(
    "pcc",
    "PCC",
    lambda rows: pcc(rows.y, rows.scores.argmax(axis=1)),
    lambda rows: share_of(rows.scores.argmax(axis=1) == rows.y),
)
MEAN_AUC = Metric("auc", "AUC", lambda rows: mean_auc(rows.y, rows.scores), tested_as="mean_auc")
TOP_THREE = Metric("top3", "Top-3 hit rate", lambda rows: _top_three(rows).value, _top_three)


class NextProduct(Classification):
    key, name = "next_product", "next product"
    metrics, error_metric = (WPCC, PCC, MEAN_AUC, TOP_THREE), PCC.key
    headlines: ClassVar[Mapping[str, str]] = {
        "pcc": "{:.1%}",
        "top3": "{:.1%}",
        "wpcc": "{:.1%}",
        "auc": "{:.3f}",
    }
    risk_class, explained = None, Explained(None, "probability")

    def to_scores(self, probabilities: Floats) -> Floats:
        return probabilities

    def to_probabilities(self, scores: Floats) -> Floats:
        return scores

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

    def remedies(self, y: Ints) -> Remedies:
        return multiclass_remedies(y)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        for metric in WPCC, MEAN_AUC:
            if metric.key == options.metric:
                return Objective.of(metric, train.y, None)
        classes = len(train.schema.classes)
        raise InputError(f"--metric {options.metric} needs two classes, and there are {classes}.")

    def fit_blend(
        self, scores: Sequence[Floats], y: Ints, base_rate: float | None = None
    ) -> tuple[Ints, Blend]:
        return fit_useful_members(self, scores, y)

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return TopThree(train.schema.classes)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return TopThree(classes)

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(scores, columns=[f"probability_{label}" for label in classes])
        likeliest = np.array(classes)[scores.argmax(axis=1)]
        table.insert(0, "prediction", np.where(scores.any(axis=1), likeliest, ""))
        return table

    def read_scores(self, column: Callable[[str], Floats], classes: Sequence[str]) -> Floats:
        return np.column_stack([column(f"probability_{label}") for label in classes])

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        return {}

    def segment_calibration(self, rows: ScoredRows, own: Mask) -> dict[str, float]:
        return {}

    def curves(
        self, tests: Mapping[str, Sequence[tuple[Ints, Floats]]], base_rate: float | None
    ) -> list[Chart]:
        return []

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
        return Summary(
            "What to offer next",
            [f"The model names the next product of {test.metrics['pcc']:.1%} of customers."],
            self.diagnostics(name, test.rows, split.train.schema.classes),
            policy,
        )

    def rate_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
        return 0

    def outcome_headlines(self, rows: ScoredRows) -> list[Headline]:
        return []

    def implied_metrics(self, scores: Floats) -> dict[str, float]:
        return {}

    def with_unlisted(self, scores: Floats, count: int) -> Floats:
        return scores  # --top keeps the surest, who are no harder to rank than the rest
