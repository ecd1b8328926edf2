"""One period's work: follow up, challenge the champion if that is due, and write the list.

Each step looks in the journal before it acts and saves to it afterwards, so a run that was killed
is finished by the next. Only the list is essential: if a step before it fails, the failure is
noted and the champion writes the list all the same.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from churnflow.commands.pipeline import snapshots
from churnflow.commands.pipeline.champion import Champion, barring_caveats, current_champion
from churnflow.commands.pipeline.due import Due, change_due, is_trained_otherwise
from churnflow.commands.pipeline.follow_up import follow_up, lists_due
from churnflow.commands.pipeline.job import Job, dated
from churnflow.commands.pipeline.journal import Campaigns, Change, Journal, Listing, Record
from churnflow.commands.pipeline.listing import check_output, why_not_called, write_list
from churnflow.commands.pipeline.offers import PastCampaigns, measured_acceptance
from churnflow.commands.pipeline.predictions import keep_predictions
from churnflow.commands.pipeline.snapshots import SnapshotFile
from churnflow.commands.promote import promote_command
from churnflow.commands.recalibrate import recalibrate_command
from churnflow.commands.result import CommandResult
from churnflow.commands.run import run_command
from churnflow.data.arms import OFFERED_LEFT_OUT
from churnflow.errors import ChurnflowError
from churnflow.io import headers
from churnflow.model.terms_in_words import costs_sentence
from churnflow.notices import Notice
from churnflow.options.money import ACCEPTANCE
from churnflow.options.monitor import RecalibrateOptions
from churnflow.options.promote import PromoteOptions
from churnflow.progress import Progress
from churnflow.redaction import without_secrets
from churnflow.schema.label import CUTOFF
from churnflow.tasks.facts import outcome_fact, positive_label

ROUTINE = {"history_used", "offered", OFFERED_LEFT_OUT}
"""The codes of notices that tell only of what a pipeline always does."""

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Period:
    job: Job
    journal: Journal
    record: Record
    day: date
    """The day of the run, which may be later than the cutoff."""
    progress: Progress
    champion: Champion | None = None
    steps: list[str] = field(default_factory=list)
    """The commands that this run has finished."""
    failures: dict[str, Exception] = field(default_factory=dict)
    """By the command that failed."""
    warnings: list[Notice] = field(default_factory=list)

    @property
    def cutoff(self) -> date:
        return self.record.cutoff

    def work(self, *, is_listed: bool = False) -> None:
        """Do what is due. A list that `is_listed` is in the agents' hands, and is left alone."""
        job = self.job
        today = snapshots.unlabelled(job, self.cutoff, self.journal.today, self.progress)
        if not is_listed:
            self.journal.refuse_others_list(self.cutoff, str(job.output_of(self.cutoff)))
            check_output(job, self.cutoff, today.path)
        self.warnings += today.warnings
        wanted = [*job.score.carry, *job.run.by]
        wanted += [each for each in (job.run.value, job.score.value) if isinstance(each, str)]
        headers.require(wanted, today.columns, "The recipe's snapshot")
        champion = current_champion(job.name)
        if champion:
            champion.require_label_of(today)
        self.journal.save(self.record)

        history = None
        with self._attempt("snapshot"):
            history = SnapshotFile.take(job, self.journal.history, self.progress, until=self.cutoff)
            self.warnings += history.warnings
        if history and champion:
            self._follow_up(PastCampaigns(job, champion.model, history))
        if history:
            champion = self._challenge(champion, history, today)
        self.champion = champion
        if champion is None and self.failures:
            raise next(iter(self.failures.values()))
        if champion and not is_listed:
            try:
                self._list(champion, history, today)
            except ChurnflowError as error:
                # An earlier failure may be the cause, and would otherwise go untold.
                earlier = [f"Before that, {text}" for text in self.failure_sentences()]
                raise type(error)(" ".join([str(error), *earlier])) from error

    def _follow_up(self, past: PastCampaigns) -> None:
        for record in lists_due(self.journal, past, self.record.store):
            with self._attempt("monitor"):
                self.warnings += follow_up(self.journal, record, past, self.cutoff, self.progress)
                self._finished("monitor", record)

    def _challenge(
        self, champion: Champion | None, history: SnapshotFile, today: SnapshotFile
    ) -> Champion | None:
        """Retrain or recalibrate, if that is due. Return the champion after that."""
        job, begun = self.job, self.record.change
        if begun and not begun.outcome and champion and champion.version != begun.against:
            # The last run was killed just after its promotion.
            begun.outcome = f"Version {champion.version} of {job.name} is the new champion."
            self.journal.save(self.record)
        due = change_due(
            self.journal, self.cutoff, job.training_digest, has_champion=bool(champion)
        )
        if due is None:
            return champion

        is_obsolete = champion is not None and (
            is_trained_otherwise(self.journal, job.training_digest)
            and not champion.can_score(today)
        )
        change = self.record.change = Change(
            step=due.step,
            why=due.why,
            list_of=due.list_of,
            against=champion.version if champion else None,
            training_digest=job.training_digest,
        )
        self.journal.save(self.record)
        with self._attempt(due.step):
            result = self._train(history) if due.step == "run" else self._recalibrate(due, history)
            self.warnings += [each for each in result.warnings if each.code not in ROUTINE]
            change.version, change.outcome = result.fields["version"], _outcome(result)
            if is_obsolete and not result.fields["promoted"]:
                change.outcome = self._replace_obsolete(result.fields["version"]) or change.outcome
            self._finished(due.step, self.record)
        return current_champion(job.name)

    def _train(self, history: SnapshotFile) -> CommandResult:
        job = self.job
        defaults: dict[str, Any] = {"target": history.target, "id": job.recipe.id, "time": CUTOFF}
        if not job.run.test:
            defaults["test_periods"] = snapshots.holdout_periods(job, history)
        given = job.run.model_fields_set
        options = {name: value for name, value in defaults.items() if name not in given}
        options |= {"data": history.path, "report": self._training_report()}
        return run_command(job.run.model_copy(update=options), self.progress)

    def _training_report(self) -> Path:
        if self.job.run.report is None:
            return self.journal.file_of(self.cutoff, "run.html")
        path = dated(self.job.run.report, self.cutoff)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _recalibrate(self, due: Due, history: SnapshotFile) -> CommandResult:
        assert due.list_of is not None
        options = RecalibrateOptions(
            scores=self.journal.predictions_of(due.list_of),
            outcomes=history.path,
            name=self.job.name,
            contacts=self.job.run.contacts,
            experiment=self.job.run.experiment,
        )
        return recalibrate_command(options, self.progress)

    def _replace_obsolete(self, version: int) -> str | None:
        """Promote a sound challenger untested, as the new recipe lacks the champion's columns.

        The gate cannot compare the two, and the champion could write no list.
        """
        if barring_caveats(self.job.name, version):
            return None
        options = PromoteOptions(name=self.job.name, version=version, force=True)
        promote_command(options, self.progress)
        return (
            f"Version {version} of {self.job.name} is the new champion, since the old one needs"
            " columns that the recipe no longer makes."
        )

    def _list(self, champion: Champion, history: SnapshotFile | None, today: SnapshotFile) -> None:
        job, cutoff, progress = self.job, self.cutoff, self.progress
        campaigns = self._campaigns(champion, history)
        guess = job.score.acceptance or champion.guess
        measured = measured_acceptance(campaigns.this_offer, guess or ACCEPTANCE)
        gone = snapshots.gone_since(job, today, self.day, progress)
        # The predictions come first, so that no list exists which could not be followed up.
        predictions = self.journal.predictions_of(cutoff)
        keep_predictions(job, champion.uri, today.path, predictions, progress)
        result = write_list(
            job, cutoff, champion.uri, today.path, progress, acceptance=measured or guess, gone=gone
        )
        self.warnings += result.warnings
        self.record.listing = Listing(
            version=champion.version,
            output=result.fields["output"],
            facts=_facts(job, champion, guess, measured),
            customers=result.fields["customers"],
            calls=result.fields.get("calls"),
            controls=result.fields.get("controls"),
            expected_profit=result.fields.get("expected_profit"),
            why_not_called=why_not_called(result.table),
            guess=job.score.acceptance,
            measured_acceptance=measured,
            campaigns=campaigns,
            digest=job.digest,
            training_digest=job.training_digest,
        )
        self._finished("score", self.record)

    def _campaigns(self, champion: Champion, history: SnapshotFile | None) -> Campaigns:
        if history:
            with self._attempt("campaign"):
                return PastCampaigns(self.job, champion.model, history).so_far(self.journal)
        # What was known before still holds. Without it, a stopped offer would be made again.
        listings = [each.listing for each in self.journal.records.values() if each.listing]
        return listings[-1].campaigns if listings else Campaigns()

    def failure_sentences(self) -> list[str]:
        """These may quote a customer's data, so they are for the log and not for the report."""
        return [
            without_secrets(f"`{step}` failed: {error or type(error).__name__}")
            for step, error in self.failures.items()
        ]

    def _finished(self, step: str, record: Record) -> None:
        self.journal.save(record)
        if step not in self.steps:
            self.steps.append(step)

    @contextmanager
    def _attempt(self, step: str) -> Iterator[None]:
        try:
            yield
        except ChurnflowError as error:
            self.failures[step] = error
        except Exception as error:  # whatever went wrong, the team still needs its list
            logger.exception("`%s` failed.", step)
            self.failures[step] = error


def _outcome(result: CommandResult) -> str:
    """Say what the gate made of a challenger."""
    name, version, reason = (result.fields[key] for key in ("name", "version", "gate"))
    if result.fields["promoted"]:
        return f"Version {version} of {name} is the new champion. {reason['reason']}"
    if version is None:
        return f"Nothing was changed. {reason['reason']}"
    return f"Version {version} of {name} was not promoted. {reason['reason']}"


def _facts(
    job: Job, champion: Champion, guess: float | None, measured: float | None
) -> dict[str, str]:
    """Return what a list rests on, as a report's first screen states it."""
    policy = champion.model.call_policy
    if policy is None:
        return {}
    terms = policy.terms.overridden(dict(job.score)).overridden({"acceptance": measured or guess})
    source = "Campaigns so far have replaced the guess" if measured else "That is a guess"
    kept = f"The list assumes that the offer keeps {terms.acceptance:.0%} of the churners called."
    return {
        "Outcome": outcome_fact(champion.model.schema, positive_label(champion.model.schema)),
        "Costs": costs_sentence(terms),
        "Acceptance": f"{kept} {source}.",
    }
