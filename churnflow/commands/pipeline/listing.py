"""Writing a period's list, and seeing to it beforehand that it can be written."""

from collections.abc import Collection
from datetime import date
from pathlib import Path

import pandas as pd

from churnflow.commands.output import Output, list_output
from churnflow.commands.pipeline.job import Job
from churnflow.commands.result import CommandResult
from churnflow.commands.score import score_command
from churnflow.errors import InputError
from churnflow.io.lake.opening import is_file_there
from churnflow.lists.columns import WHY_NOT
from churnflow.lists.history import ContactHistory
from churnflow.options.score import ScoreOptions
from churnflow.options.source import S3Path, at_url, is_url
from churnflow.progress import Progress
from churnflow.schema.label import CUTOFF


def check_output(job: Job, cutoff: date, today: Path) -> None:
    """Stop now, and not after the training, if the list could not be written."""
    options = _options(job, cutoff)
    if isinstance(options.output, Path):
        try:
            options.output.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write {options.output}: {error.strerror}.") from error
    carried = [job.recipe.id, CUTOFF, *options.carry]
    history = ContactHistory(options.contacts)
    list_output(options, (today, options), options.exclude, carried, history.has_controls_of)


def is_still_there(job: Job, cutoff: date, written_to: str) -> bool:
    """Whether a list is still where it was written, which the file may no longer name."""
    options = _options(job, cutoff)
    if not is_url(written_to):
        path = Path(written_to)
        # If its folder is gone, the whole project may have moved, and the list with it.
        return (path if path.parent.exists() else Path(str(options.output))).exists()
    if isinstance(at_url(written_to), S3Path):
        return is_file_there(written_to)
    return Output(options, "list", lambda existing: None).existing() is not None


def write_list(
    job: Job,
    cutoff: date,
    model: str,
    today: Path,
    progress: Progress,
    *,
    acceptance: float | None = None,
    gone: Collection[str] = (),
) -> CommandResult:
    """Score the snapshot `today`, and record the list's calls even if it has no controls."""
    update = {"data": today, "model": model, "acceptance": acceptance or job.score.acceptance}
    options = _options(job, cutoff).model_copy(update=update)
    return score_command(options, progress, always_record=True, gone=gone)


def why_not_called(listed: pd.DataFrame) -> dict[str, int]:
    """Count the reasons that a list gives for not calling somebody, the commonest first."""
    reasons = listed[WHY_NOT] if WHY_NOT in listed else pd.Series()
    return {str(reason): count for reason, count in reasons.value_counts().items()}


def _options(job: Job, cutoff: date) -> ScoreOptions:
    return job.score.model_copy(update={"output": job.output_of(cutoff)})
