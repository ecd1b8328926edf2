"""`pipeline`: do what is due on a day, and tell the team."""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from churnflow.commands.pipeline.champion import current_champion
from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.journal import Journal, Record
from churnflow.commands.pipeline.listing import is_still_there
from churnflow.commands.pipeline.period import Period
from churnflow.commands.pipeline.report import PeriodReport, as_metrics
from churnflow.commands.pipeline.workplace import runs_of_their_own, working_in
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.options.pipeline import JobOptions, PipelineOptions
from churnflow.progress import Progress
from churnflow.redaction import without_secrets
from churnflow.tracking.reports import log_options, log_report
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.store import registry_uri
from churnflow.tracking.trends import save_trend

A_STEP_FAILED = 1


def pipeline_command(options: PipelineOptions, progress: Progress) -> CommandResult:
    job = read_job(options)
    options = options.model_copy(update=own_settings(job, options))
    day = options.as_of or date.today()
    cutoff = job.timetable.cutoff_of(day)
    # A scheduler's clock may be in another time zone, and so a day ahead.
    if cutoff > date.today() + timedelta(days=1):
        raise InputError(f"The period of {cutoff} has not begun. Give an earlier --as-of.")

    journal = Journal(job.folder, job.name)
    with working_in(job.folder):
        report_path("pipeline", options)
        with journal.opened():
            period = Period(job, journal, _record_of(journal, cutoff), day, progress)
            listing = period.record.listing
            is_listed = listing is not None and is_still_there(job, cutoff, listing.output)
            if (period.record.is_finished and is_listed) or _is_over(journal, period.record):
                return _result(period, PeriodReport.of(period), is_repeat=True)
            _require_the_same_store(job, journal)
            with runs_of_their_own():
                period.work(is_listed=is_listed)
            return _published(period, options)


def read_job(options: JobOptions) -> Job:
    """Read the file, and lay over it what the command itself was given."""
    job = Job.read(options.file)
    run = {"experiment": options.experiment or job.run.experiment}
    score = {"overwrite": options.overwrite or job.score.overwrite}
    return replace(
        job, run=job.run.model_copy(update=run), score=job.score.model_copy(update=score)
    )


def own_settings(job: Job, options: JobOptions) -> dict[str, Any]:
    """Return the command's options as they must be to hold in the file's folder."""
    return {
        "file": options.file.absolute(),
        "report": options.report and options.report.absolute(),
        "experiment": job.run.experiment,
    }


def _record_of(journal: Journal, cutoff: date) -> Record:
    return journal.records.get(cutoff) or Record(cutoff=cutoff, store=present_store())


def present_store() -> str:
    return without_secrets(registry_uri(), registry_uri())


def _is_over(journal: Journal, record: Record) -> bool:
    """Whether a later period has a list. Then this one can be looked at, and no more."""
    later = [day for day, each in journal.records.items() if day > record.cutoff and each.listing]
    if later and not record.listing:
        raise InputError(
            f"The period of {record.cutoff} is over: the pipeline has written the list of"
            f" {later[-1]}. `churnflow backtest` shows what past lists would have been."
        )
    return bool(later)


def _require_the_same_store(job: Job, journal: Journal) -> None:
    """cron does not have the shell's variables, and would start afresh in a store of its own."""
    stores = [record.store for record in journal.records.values() if record.listing]
    if stores and stores[-1] != present_store() and not current_champion(job.name):
        raise InputError(
            f"The models of {job.name!r} are in {stores[-1]}, and {present_store()} has no such"
            " champion. Set MLFLOW_TRACKING_URI where the job runs. To start afresh, delete"
            f" {journal.folder}."
        )


def _published(period: Period, options: PipelineOptions) -> CommandResult:
    """Write the report, and log it with the period's figures."""
    record, told = period.record, PeriodReport.of(period)
    period.progress.begin("Writing the report")
    subject = f"{period.job.name} {record.cutoff}"
    with tracked_run("pipeline", subject, options.experiment) as run:
        for follow_up in told.fresh.values():
            # The trend is drawn from `monitor`'s runs, which were told nothing of the arms.
            if follow_up.run_id:
                replace(run, id=follow_up.run_id).log(as_metrics("campaign", follow_up.campaign))
        record.link = save_trend(run, period.job.name).get("trend")
        report, path = write_report("pipeline", options, told.content)
        log_options(run, options)
        log_report(run, told.content, report, {})
        tags = {"period": record.cutoff, "steps": ",".join(period.steps)}
        run.log(told.metrics, tags=tags | {"failed": ",".join(period.failures)})
    record.report = str(path)
    record.is_finished = bool(record.listing) and not period.failures
    period.journal.save(record)
    return replace(_result(period, told), html=report.html)


def _result(period: Period, told: PeriodReport, *, is_repeat: bool = False) -> CommandResult:
    record, listing = period.record, period.record.listing
    fields: dict[str, Any] = {
        "as_of": str(record.cutoff),
        "steps": period.steps,
        "failed": list(period.failures),
        "advice": told.advice and told.advice.value,
        "champion": listing and listing.version,
        "calls": listing and listing.calls,
        "output": listing and listing.output,
        "report": record.report,
        "stop_offer": told.should_stop,
        "measured_acceptance": listing and listing.measured_acceptance,
        "campaigns": listing
        and listing.campaigns.all_offers
        and listing.campaigns.all_offers.figures,
        "link": record.link,
    }
    sentences = list(told.content.verdict)
    warnings = [Notice("step_failed", text) for text in period.failure_sentences()]
    if is_repeat:
        sentences.insert(0, f"Nothing is due: the list of {record.cutoff} has been written.")
    is_latest = record.cutoff == max(period.journal.records)
    if listing and is_latest and listing.digest != period.job.digest:
        text = (
            "The file or its recipe has changed since this list was written, which will count from"
            " the next period. For a new list now, delete this one and run the pipeline again."
        )
        warnings.append(Notice("file_changed", text))
    links = {"List": fields["output"], "Report": record.report, "Trend": record.link}
    return CommandResult(
        fields,
        "\n".join(sentences),
        [*warnings, *dict.fromkeys(period.warnings)],
        links={label: link for label, link in links.items() if link},
        refused=listing is None,
        exit_status=A_STEP_FAILED if period.failures else 0,
    )
