"""The commands that are one study each, and nothing more."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from churnflow.commands.result import CommandResult
from churnflow.commands.study import Study
from churnflow.evaluation.holdout import holdout_split
from churnflow.options.run import TuneOptions
from churnflow.options.studies import ChurnStudyOptions, MulticlassOptions
from churnflow.progress import Progress
from churnflow.studies import cube, learners, multiclass, undersampling
from churnflow.studies.plan import Plan, plan_study
from churnflow.studies.result import StudyResult
from churnflow.tasks import CHURN, NEXT_PRODUCT, Task, task_named
from churnflow.training import tune

Given = TypeVar("Given", bound=ChurnStudyOptions | MulticlassOptions)


def _paper_command(
    command: str,
    task: Task,
    compare: Callable[[Plan, Given], StudyResult],
    options: Given,
    progress: Progress,
) -> CommandResult:
    study = Study.read(command, options, progress, wanted=task)
    plan = plan_study(study.task, study.dataset, options, study.resources, study.test)
    with study.tracked() as run:
        with study.watched(run) as resources:
            result = compare(replace(plan, resources=resources), options)
        return study.publish(run, result)


undersampling_command = partial(_paper_command, "undersampling", CHURN, undersampling.study)
cube_command = partial(_paper_command, "cube", CHURN, cube.study)
learners_command = partial(_paper_command, "learners", CHURN, learners.study)
multiclass_command = partial(_paper_command, "multiclass", NEXT_PRODUCT, multiclass.study)


def tune_command(options: TuneOptions, progress: Progress) -> CommandResult:
    study = Study.read("tune", options, progress, options.value_columns, task_named(options.task))
    split = holdout_split(study.dataset, study.test, options.seed, options.test_periods)
    with study.tracked() as run:
        with study.watched(run) as resources:
            result = tune.study(study.task, split, options, resources)
        return study.publish(run, result)
