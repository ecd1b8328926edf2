"""What churn and next product share: their scores are the probabilities of what is observed."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats
from churnflow.data.dataset import Dataset
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.families import CLASSIFIERS
from churnflow.inspection.plausibility import leak_caveats, study_leak_caveats
from churnflow.inspection.segments import Segments
from churnflow.metrics.ranking import implied_auc
from churnflow.metrics.weights import class_weights
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.outputs import Probabilities
from churnflow.notices import Notice
from churnflow.target import Target
from churnflow.tasks.base import Baseline, FittedBlend, SegmentFigures, Task
from churnflow.tasks.blending import fit_useful_members
from churnflow.tasks.monitored import MonitoredTask

LOGISTIC = Baseline("lr", "logistic regression")


class Classification(Task, MonitoredTask):
    output: Probabilities
    families = CLASSIFIERS
    baseline = LOGISTIC
    margin = 0.01
    is_classifier = True

    @property
    def ranking_metric(self) -> str:
        return "auc"

    @property
    def monitoring(self) -> Self:
        return self

    def rough_risk(self, dataset: Dataset) -> Floats | None:
        """One figure a row on which to balance a single split, if the task has such a figure."""
        return None

    def predict(self, fitted: Any, X: Any) -> Floats:
        # `compare` takes any scikit-learn classifier, and some of those have only a margin.
        if hasattr(fitted, "predict_proba"):
            return self.output.to_scores(np.asarray(fitted.predict_proba(X), dtype=float))
        return np.asarray(fitted.decision_function(X), dtype=float)

    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        return fit_useful_members(self.output, scores, target.values)

    def leak_caveats(
        self,
        ensemble: Ensemble,
        split: HoldoutSplit,
        scores: Floats,
        out_of_fold: Floats,
        seed: int,
    ) -> list[Notice]:
        probabilities = self.output.to_probabilities
        return leak_caveats(ensemble, probabilities, split, scores, out_of_fold, seed)

    def leader_caveats(self, comparison: Comparison) -> list[Notice]:
        return study_leak_caveats(self.output.to_probabilities, comparison)

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        rows = test.rows
        weights = class_weights(rows.y, rows.base_rate) if rows.base_rate else None
        return test.figures | {"implied_auc": implied_auc(rows.scores, weights)}

    def segments(
        self, model: Model, split: HoldoutSplit, test: HoldoutEvaluation
    ) -> SegmentFigures:
        called = model.policy.called(split.test.extra_columns, test.rows.scores, split.customers)
        segments = Segments(self, test.rows, split.test.segments, called)
        return SegmentFigures(segments.table, segments.section)
