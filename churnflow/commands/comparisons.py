"""The commands that are one study each, and nothing more."""

from functools import partial

from churnflow.commands.result import CommandResult
from churnflow.commands.study import StudyJob, comparison_job
from churnflow.evaluation.holdout import holdout_split
from churnflow.options.search import TuneOptions
from churnflow.progress import Progress
from churnflow.studies import cube, learners, multiclass, undersampling
from churnflow.training import tune

undersampling_job = partial(comparison_job, "undersampling", undersampling.study)
cube_job = partial(comparison_job, "cube", cube.study)
learners_job = partial(comparison_job, "learners", learners.study)
multiclass_job = partial(comparison_job, "multiclass", multiclass.study)


def tune_job(options: TuneOptions, progress: Progress) -> CommandResult:
    job = StudyJob.read("tune", options, progress, options.value_columns)
    split = holdout_split(job.dataset, job.test, options.seed)
    with job.tracked() as run:
        return job.publish(run, tune.study(job.task, split, options, job.resources))
