"""Everybody's prediction for a period, kept so that its list can be followed up.

The list itself will not do: it may be cut short by `top`, and agents edit, move and replace it.
"""

from pathlib import Path

from churnflow.commands.pipeline.job import Job
from churnflow.commands.score import score_command
from churnflow.io.write import write_table
from churnflow.lists.columns import CALL, WHY_NOT
from churnflow.options.source import Source
from churnflow.progress import Progress

NO_HISTORY = Path("none")


def keep_predictions(job: Job, model: str, data: Source, path: Path, progress: Progress) -> None:
    """Write them without a word on calls, since the contact history knows who got an offer."""
    whole = {"top": None, "exclude": (), "carry": (), "reasons": 0, "control": None}
    places = {"data": data, "model": model, "contacts": NO_HISTORY, "output": None}
    scored = score_command(job.score.model_copy(update=whole | places), progress).table
    write_table([scored.drop(columns=[CALL, WHY_NOT], errors="ignore")], path)
