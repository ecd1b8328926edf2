"""`recalibrate`: a new version of the champion, for a churn rate that has moved."""

from dataclasses import replace

from churnflow.commands.champion import champion_in, why_outdated
from churnflow.commands.past_list import PastList, load_past_list
from churnflow.commands.promote import record_outcome
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.deployable import Model
from churnflow.model.ensemble import shifted
from churnflow.monitoring.outcomes import TRAINING_ROWS, untreated_outcomes
from churnflow.monitoring.performance import recalibrated_metrics
from churnflow.monitoring.verdict import judge_list
from churnflow.options.monitor import RecalibrateOptions
from churnflow.progress import Progress
from churnflow.target import minority_rows
from churnflow.tasks import monitoring_of, task_of
from churnflow.tasks.recalibration import best_shift, calibration_test
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.models import log_model
from churnflow.tracking.registry import Registry, reporting_champion_changes, versions_of
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options
from churnflow.training.gate import Decision


def recalibrate_command(options: RecalibrateOptions, progress: Progress) -> CommandResult:
    progress.begin("Joining the list with the outcomes")
    past = load_past_list(options)
    author, followed = past.logged.model, past.followed
    if not task_of(author).recalibrates:
        raise InputError("Only a churn model can be recalibrated.")
    tracked = tracked_run("recalibrate", options.scores.name, options.experiment)
    with reporting_champion_changes() as watched, tracked as run:
        log_options(run, options)
        watched.append(registry := Registry(run.client, options.name or _name(run, past.logged)))
        number, champion = registry.check(run.id), champion_in(registry)
        reason = why_outdated(author, followed.period, champion)
        if options.force and champion and champion.ranks_like(author):
            reason = None
        if followed.is_mostly_trained_on:
            reason = TRAINING_ROWS
        if reason or champion is None:
            return _left_alone(registry, number, f"{reason}", past, run)

        task = monitoring_of(author)
        verdict = judge_list(task, author.test_metrics, untreated_outcomes(task, followed))
        if verdict.check.ranking_fell or verdict.is_unexplained:
            raise InputError(" ".join(["Recalibrating would not cure this.", *verdict.sentences]))
        rows = verdict.check.rows
        if minority_rows(rows.y) < FEWEST_TO_GATE:
            reason = (
                f"{rows.y.sum():,} of the {len(rows.y):,} customers churned, and the gate needs"
                f" {FEWEST_TO_GATE} who did and as many who did not. Follow a longer list."
            )
            return _left_alone(registry, number, reason, past, run)
        old = replace(rows, scores=shifted(rows.scores, _gap(champion, author)))
        model = _recalibrated(champion, old, followed.period)
        shift = _gap(model, champion)
        progress.begin("Logging the model")
        model_id = log_model(run, model, f"{registry.name} recalibrated")
        new = replace(old, scores=shifted(old.scores, shift))
        decision = Decision(*calibration_test(new, old.scores, fitted=True), past.notices)
        run.log({"shift": shift} | decision.figures, model_id=model_id)
        version = registry.register(model_id, run.id)
        registry.tag(version, {"recalibrates": number})
        result = record_outcome(registry, version, number, decision, options.force, "calibration")
        if result is None:
            raise InputError(f"The champion of {registry.name!r} has just changed. Try again.")
    more = {"run_id": run.id, "model_uri": f"models:/{model_id}", "shift": shift}
    return replace(result, fields=result.fields | more)


def _gap(model: Model, other: Model) -> float:
    """In log-odds. The list may be older than the champion's last recalibration."""
    return model.ensemble.shift - other.ensemble.shift


def _recalibrated(champion: Model, rows: ScoredRows, period: float | None) -> Model:
    shift, task = best_shift(rows), monitoring_of(champion)
    new = replace(rows, scores=shifted(rows.scores, shift))
    shift += champion.ensemble.shift
    return replace(
        champion,
        ensemble=replace(champion.ensemble, shift=shift, calibrated_on=period),
        policy=champion.policy.recalibrated(),
        test_metrics=recalibrated_metrics(task, champion.test_metrics, rows.scores, new),
        caveats=[caveat for caveat in champion.caveats if caveat.code != "miscalibrated"],
    )


def _left_alone(
    registry: Registry, champion: int | None, reason: str, past: PastList, run: Run
) -> CommandResult:
    """A refusal and no error, as an unattended job should go on to write its list."""
    fields = {"name": registry.name, "champion": champion, "promoted": False, "run_id": run.id}
    fields |= dict.fromkeys(("version", "model_uri", "shift"))
    gate = {"decision": "refused", "reason": reason}
    summary = f"{registry.name} was not recalibrated. {reason}"
    return CommandResult(fields | {"gate": gate}, summary, past.notices, refused=True)


def _name(run: Run, logged: LoggedModel) -> str:
    names = {each.name for each in versions_of(run.client, logged.id)} if logged.id else set()
    if len(names) != 1:
        raise InputError(f"Say in --name which registered model {logged.uri} is a version of.")
    return str(names.pop())
