"""Following up the lists whose outcomes have become known."""

from datetime import date

from churnflow.commands.monitor import monitor_command
from churnflow.commands.pipeline.journal import FollowUp, Journal, Record
from churnflow.commands.pipeline.offers import PastCampaigns
from churnflow.commands.pipeline.predictions import keep_predictions
from churnflow.errors import InputError
from churnflow.monitoring.advice import Advice
from churnflow.monitoring.outcomes import TooFewOutcomesError
from churnflow.notices import Notice
from churnflow.options.monitor import MonitorOptions
from churnflow.options.source import Frame
from churnflow.progress import Progress


def lists_due(journal: Journal, past: PastCampaigns, store: str) -> list[Record]:
    """Return the records of the lists to follow up, oldest first."""
    known = past.history.cutoffs
    due = {
        cutoff: record
        for cutoff, record in journal.records.items()
        if cutoff in known and journal.predictions_of(cutoff).exists() and not record.follow_up
    }
    # The journal lacks a list that was made by hand, or on a machine whose disk is gone.
    latest = max((cutoff for cutoff in known if past.author_of(cutoff)), default=None)
    if latest and not any(cutoff >= latest for cutoff in (*due, *journal.follow_ups)):
        due[latest] = journal.records.get(latest) or Record(cutoff=latest, store=store)
    return list(due.values())


def follow_up(
    journal: Journal, record: Record, past: PastCampaigns, today: date, progress: Progress
) -> list[Notice]:
    """Fill in the record's `follow_up`, and return the warnings."""
    job, cutoff = past.job, record.cutoff
    found, warnings = FollowUp(made_in=today), []
    try:
        campaign = past.of_period(cutoff)
    except InputError as error:
        campaign = None
        warnings.append(Notice("not_measured", f"The campaign of {cutoff} has no figures. {error}"))
    if campaign:
        found.campaign = campaign.figures

    try:
        if not journal.predictions_of(cutoff).exists():
            _predict_again(journal, cutoff, past, progress)
        options = MonitorOptions(
            scores=journal.predictions_of(cutoff),
            outcomes=past.history.path,
            by=job.run.by,
            contacts=job.run.contacts,
            experiment=job.run.experiment,
            report=journal.file_of(cutoff, "monitor.html"),
            overwrite=True,
        )
        result = monitor_command(options, progress).fields
    except TooFewOutcomesError:
        pass  # which is ordinary in a small company, and leaves the follow-up inconclusive
    except InputError as error:
        # Trying again would not help, as when the list's model has been deleted.
        warnings.append(Notice("not_followed", f"The list of {cutoff} cannot be judged. {error}"))
    else:
        found.advice, found.conclusive = Advice(result["advice"]), result["conclusive"]
        found.expected, found.realised = result["promised"], result["realised"]
        found.is_outdated = found.advice is Advice.KEEP and result["verdict"] != "keep"
        found.run_id = result["run_id"]
    record.follow_up = found
    return warnings


def _predict_again(journal: Journal, cutoff: date, past: PastCampaigns, progress: Progress) -> None:
    """The history has a past period's features as they then were, or very nearly."""
    history, author = past.history, past.author_of(cutoff)
    assert author is not None
    rows = history.rows_of(cutoff).drop(columns=history.label_columns)
    data = Frame(rows, f"the snapshot of {cutoff}")
    keep_predictions(past.job, author, data, journal.predictions_of(cutoff), progress)
