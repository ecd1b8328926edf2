"""A study's rows and folds, and what it may use to work on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from churnflow.data.dataset import Dataset
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.folds import Folds, cross_validation, holdout, one_shot
from churnflow.evaluation.holdout import HoldoutSplit, against_file
from churnflow.evaluation.runner import Resources
from churnflow.notices import Notice
from churnflow.options.studies import ChurnStudyOptions, MulticlassOptions
from churnflow.tasks import Task, infer_task


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a study needs but its candidates."""

    task: Task
    dataset: Dataset
    folds: Folds
    resources: Resources
    seed: int = 0
    base_rate: float | None = None

    def compare(self, candidates: Sequence[Candidate]) -> Comparison:
        """Fit every candidate on every fold."""
        self.resources.progress.begin("Fitting", len(candidates) * len(self.folds))
        with self.resources.runner(self.task, self.dataset, self.seed) as runner:
            predictions = runner.predict(candidates, self.folds)
        self.resources.progress.begin("Testing the differences")
        return Comparison(self.task, self.dataset, self.folds, predictions, self.base_rate)


def plan_study(
    task: Task,
    dataset: Dataset,
    options: ChurnStudyOptions | MulticlassOptions,
    resources: Resources,
    test: Dataset | None = None,
) -> Plan:
    """Plan to test on `test` if it is given, and otherwise as `options.validation` says."""
    if test is not None:
        split = against_file(dataset, test)
        dataset = _stacked(split)
        folds = holdout(dataset, np.arange(len(dataset)) >= len(split.train), split.description)
    elif options.validation == "one-shot":
        # The split follows from the table alone, so that every study of it has the same one.
        risk = infer_task(dataset.schema.classes).rough_risk(dataset)
        folds = one_shot(dataset, options.seed, risk)
    else:
        folds = cross_validation(dataset, 5, 2, options.seed)
    return Plan(task, dataset, folds, resources, options.seed, options.base_rate)


def _stacked(split: HoldoutSplit) -> Dataset:
    """Return the training rows and then the test rows, as one table for the runner."""
    train, test = split.train, split.test
    stacked = train.followed_by(test)
    own, others = (np.arange(len(d)) if d.groups is None else d.groups for d in (train, test))
    is_grouped = train.groups is not None or test.groups is not None
    notes = [Notice("test_rows", note) for note in split.notes]
    # Each file numbers its own groups from 0, so the training file's are made negative.
    return replace(
        stacked,
        audit=replace(train.audit, warnings=[*train.audit.warnings, *split.warnings, *notes]),
        groups=np.concatenate([-1 - own, others]) if is_grouped else None,
    )
