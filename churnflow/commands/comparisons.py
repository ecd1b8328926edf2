"""The commands that are one study each, and nothing more."""

from functools import partial

from churnflow.commands.result import CommandResult
from churnflow.commands.study import Study, comparison_command
from churnflow.evaluation.holdout import holdout_split
from churnflow.options.run import TuneOptions
from churnflow.progress import Progress
from churnflow.studies import cube, learners, multiclass, undersampling
from churnflow.tasks import task_named
from churnflow.training import tune

undersampling_command = partial(comparison_command, "undersampling", undersampling.study)
cube_command = partial(comparison_command, "cube", cube.study)
learners_command = partial(comparison_command, "learners", learners.study)
multiclass_command = partial(comparison_command, "multiclass", multiclass.study)


def tune_command(options: TuneOptions, progress: Progress) -> CommandResult:
    study = Study.read("tune", options, progress, options.value_columns, task_named(options.task))
    split = holdout_split(study.dataset, study.test, options.seed, options.test_periods)
    with study.tracked() as run:
        return study.publish(run, tune.study(study.task, split, options, study.watched(run)))
