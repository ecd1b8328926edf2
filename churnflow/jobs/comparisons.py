"""The commands that are one study each, and nothing more."""

from functools import partial

from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.jobs.study import StudyJob, comparison_job
from churnflow.options.search import TuneOptions
from churnflow.studies import cube, learners, multiclass, tuning, undersampling
from churnflow.studies.aside import set_aside

undersampling_job = partial(comparison_job, "undersampling", undersampling.study)
cube_job = partial(comparison_job, "cube", cube.study)
learners_job = partial(comparison_job, "learners", learners.study)
multiclass_job = partial(comparison_job, "multiclass", multiclass.study)


def tune_job(options: TuneOptions, progress: Progress) -> Answer:
    job = StudyJob.read("tune", options, progress, options.value_columns)
    split = set_aside(job.dataset, job.test, options.seed)
    with job.tracked() as run:
        return job.publish(run, tuning.study(split, options, job.resources))
