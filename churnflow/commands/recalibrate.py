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
from churnflow.monitoring.joined_list import JoinedList
from churnflow.monitoring.outcomes import TRAINING_ROWS, untreated_outcomes
from churnflow.monitoring.performance import recalibrated_metrics
from churnflow.monitoring.verdict import ListCheck
from churnflow.options.monitor import RecalibrateOptions
from churnflow.progress import Progress
from churnflow.target import minority_rows
from churnflow.tasks import task_of
from churnflow.tasks.recalibration import best_shift, calibration_test
from churnflow.tracking.models import log_model
from churnflow.tracking.registry import Registry, reporting_champion_changes
from churnflow.tracking.reports import log_options
from churnflow.tracking.runs import Run, tracked_run
from churnflow.training.decisions import Decision


def recalibrate_command(options: RecalibrateOptions, progress: Progress) -> CommandResult:
    progress.begin("Joining the list with the outcomes")
    past = load_past_list(options)
    author, joined = past.logged.model, past.joined
    if not task_of(author).recalibrates:
        raise InputError("Only a churn model can be recalibrated.")
    tracked = tracked_run("recalibrate", options.scores.name, options.experiment)
    with reporting_champion_changes() as watched, tracked as run:
        log_options(run, options)
        name = options.name or past.registered_name(run)
        if name is None:
            raise InputError(
                f"Say in --name which registered model {past.logged.uri} is a version of."
            )
        registry = Registry(run.client, name)
        watched.append(registry)
        number, champion = registry.check(run.id), champion_in(registry)
        reason = why_outdated(author, joined.period, champion)
        if options.force and champion and champion.ranks_like(author):
            reason = None
        if joined.is_mostly_trained_on:
            reason = TRAINING_ROWS
        if reason or champion is None:
            return _left_alone(registry, number, f"{reason}", past, run)

        rows = _rows_to_learn_from(joined)
        if minority_rows(rows.y) < FEWEST_TO_GATE:
            reason = (
                f"{rows.y.sum():,} of the {len(rows.y):,} customers churned, and the gate needs"
                f" {FEWEST_TO_GATE} who did and as many who did not. Follow a longer list."
            )
            return _left_alone(registry, number, reason, past, run)
        # The list may be older than the champion's last recalibration.
        old = _shifted(rows, champion.ensemble.shift - author.ensemble.shift)
        model = _recalibrated(champion, old, joined)
        shift = model.ensemble.shift - champion.ensemble.shift
        progress.begin("Logging the model")
        model_id = log_model(run, model, f"{registry.name} recalibrated")
        test = calibration_test(_shifted(old, shift), old.scores, fitted=True)
        decision = Decision(*test, past.notices)
        run.log({"shift": shift} | decision.figures, model_id=model_id)
        version = registry.register(model_id, run.id)
        registry.tag(version, {"recalibrates": number})
        result = record_outcome(registry, version, number, decision, options.force, "calibration")
        if result is None:
            raise InputError(f"The champion of {registry.name!r} has just changed. Try again.")
    more = {"run_id": run.id, "model_uri": f"models:/{model_id}", "shift": shift}
    return replace(result, fields=result.fields | more)


def _rows_to_learn_from(joined: JoinedList) -> ScoredRows:
    """Return the list's outcomes, unless more than the churn rate is amiss with them."""
    check = ListCheck(joined.task, joined.model.test_metrics, untreated_outcomes(joined))
    if check.performance.ranking_fell or check.other_explanation:
        raise InputError(" ".join(["Recalibrating would not cure this.", *check.verdict.sentences]))
    return check.performance.rows


def _shifted(rows: ScoredRows, shift: float) -> ScoredRows:
    return replace(rows, scores=shifted(rows.scores, shift))


def _recalibrated(champion: Model, rows: ScoredRows, joined: JoinedList) -> Model:
    """Return the champion at the churn rate of these rows, which have its own scores."""
    shift = best_shift(rows)
    new, total = _shifted(rows, shift), shift + champion.ensemble.shift
    return replace(
        champion,
        ensemble=replace(champion.ensemble, shift=total, calibrated_on=joined.period),
        policy=champion.policy.recalibrated(),
        test_metrics=recalibrated_metrics(joined.task, champion.test_metrics, rows.scores, new),
        caveats=[caveat for caveat in champion.caveats if caveat.code != "miscalibrated"],
    )


def _left_alone(
    registry: Registry, champion: int | None, reason: str, past: PastList, run: Run
) -> CommandResult:
    """Refuse without an error, as an unattended job should go on to write its list."""
    fields = {"name": registry.name, "champion": champion, "promoted": False, "run_id": run.id}
    fields |= dict.fromkeys(("version", "model_uri", "shift"))
    gate = {"decision": "refused", "reason": reason}
    summary = f"{registry.name} was not recalibrated. {reason}"
    return CommandResult(fields | {"gate": gate}, summary, past.notices, refused=True)
