"""The chosen members, fitted again with the holdout's rows."""

from dataclasses import replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.data.dataset import Dataset
from churnflow.data.seen_rows import fingerprints_of
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.deployable import Model
from churnflow.options.run import RunOptions
from churnflow.tasks import task_of
from churnflow.tasks.recalibration import best_shift
from churnflow.training.profiling import profile_columns
from churnflow.training.selection import blended
from churnflow.training.tune import FOLDS


def refitted(
    tested: Model,
    candidates: list[Candidate],
    holdout: Dataset,
    rows: Dataset,
    options: RunOptions,
    resources: Resources,
) -> Model:
    """Its members, blend and cut are new. Its test figures stay those of the tested model."""
    task, base_rate = task_of(tested), options.base_rate
    folds = cross_validation(rows, 1, FOLDS, options.seed)
    resources.progress.begin("Refitting", len(candidates) * FOLDS)
    with resources.runner(task, rows, options.seed) as runner:
        scores = [each.by_row()[0] for each in runner.fitted(candidates, folds, extras=False)]
        ensemble, out_of_fold = blended(task, candidates, scores, runner, list(folds), base_rate)
    policy = task.fit_policy(rows, out_of_fold, options)
    if tested.ensemble.shift:
        # The holdout's rows are few among the others, so the new fit is near the old rate again.
        shift = _shift_to(holdout, rows, out_of_fold, base_rate)
        ensemble = replace(ensemble, shift=shift, calibrated_on=tested.ensemble.calibrated_on)
        policy = policy.recalibrated()
    if tested.policy == tested.policy.idle():
        policy = policy.idle()  # no call paid in the test
    return replace(
        tested,
        ensemble=ensemble,
        fingerprints=fingerprints_of(rows),
        profiles=profile_columns(rows, base_rate),
        policy=policy,
    )


def _shift_to(
    holdout: Dataset, rows: Dataset, out_of_fold: Floats, base_rate: float | None
) -> float:
    # Each of the holdout's rows is the last of `rows` to have its line, as a test file comes last.
    position = np.zeros(rows.lines.max() + 1, int)
    np.maximum.at(position, rows.lines, np.arange(len(rows)))
    scores = out_of_fold[position[holdout.lines]]
    return best_shift(ScoredRows(holdout.target, scores, holdout.y.mean(), base_rate=base_rate))
