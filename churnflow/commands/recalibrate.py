"""`recalibrate`: a new version of the champion, for a churn rate that has moved."""

from dataclasses import replace

from churnflow.commands.followed import follow_list
from churnflow.commands.promote import record_outcome
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.evaluation.folds import second_class
from churnflow.model.deployable import Model
from churnflow.model.ensemble import shifted
from churnflow.model.gate import FEWEST_ROWS, Decision
from churnflow.model.recalibration import best_shift, calibration_test
from churnflow.monitoring.outcomes import untreated_outcomes
from churnflow.monitoring.performance import recalibrated_metrics
from churnflow.monitoring.verdict import Verdict, judge_list
from churnflow.options.registry import RecalibrateOptions
from churnflow.progress import Progress
from churnflow.tasks.calibration import MISCALIBRATED
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.models import log_model
from churnflow.tracking.registry import CHAMPION, Registry, telling_of_changes, versions_of
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options

OLDER_LIST = (
    "The champion was recalibrated after this list was written. If that was on a later period, this"
    " list's rate is the older one, and `rollback` brings the other back."
)


def recalibrate_command(options: RecalibrateOptions, progress: Progress) -> CommandResult:
    progress.begin("Joining the list with the outcomes")
    logged, followed, warnings = follow_list(options)
    author, task = logged.model, logged.model.task.untreated
    if author.task.risk_class is None:
        raise InputError("Only a churn model can be recalibrated.")
    verdict = judge_list(task, author.test_metrics, untreated_outcomes(task, followed))
    _require_a_cure(verdict)
    tracked = tracked_run("recalibrate", options.scores.name, options.experiment)
    with telling_of_changes() as watched, tracked as run:
        log_options(run, options)
        watched.append(registry := Registry(run.client, options.name or _name(run, logged)))
        number, champion = _champion(registry, author, run.id)
        if champion.ensemble.shift != author.ensemble.shift:
            warnings.append(OLDER_LIST)
        rows = verdict.check.rows
        old = shifted(rows.scores, champion.ensemble.shift - author.ensemble.shift)
        shift = best_shift(replace(rows, scores=old))
        new = replace(rows, scores=shifted(old, shift))
        model = replace(
            champion,
            ensemble=replace(champion.ensemble, shift=champion.ensemble.shift + shift),
            policy=champion.policy.recalibrated(),
            test_metrics=recalibrated_metrics(task, champion.test_metrics, old, new),
            doubts=[doubt for doubt in champion.doubts if not doubt.startswith(MISCALIBRATED)],
        )
        progress.begin("Logging the model")
        model_id = log_model(run, model, f"{registry.name} recalibrated")
        decision = Decision(*calibration_test(new, old, fitted=True), warnings)
        run.log({"shift": shift} | decision.figures, model_id=model_id)
        version = registry.register(model_id, run.id)
        registry.tag(version, {"recalibrates": number})
        result = record_outcome(registry, version, number, decision, options.force, "calibration")
        if result is None:
            raise InputError(f"The champion of {registry.name!r} has just changed. Try again.")
    more = {"run_id": run.id, "model_uri": f"models:/{model_id}", "shift": shift}
    return replace(result, fields=result.fields | more)


def _require_a_cure(verdict: Verdict) -> None:
    if verdict.check.ranking_fell or (verdict.check.rate_shift and not verdict.retrain):
        raise InputError(" ".join(["Recalibrating would not cure this.", *verdict.sentences]))
    y = verdict.check.rows.y
    if second_class(y) < FEWEST_ROWS:
        raise InputError(
            f"{y.sum():,} of the {len(y):,} customers churned, and the gate needs {FEWEST_ROWS}"
            " who did and as many who did not. Follow a longer list."
        )


def _name(run: Run, logged: LoggedModel) -> str:
    names = {each.name for each in versions_of(run.client, logged.id)} if logged.id else set()
    if len(names) != 1:
        raise InputError(f"Say in --name which registered model {logged.uri} is a version of.")
    return str(names.pop())


def _champion(registry: Registry, author: Model, run_id: str) -> tuple[int, Model]:
    """The list may be older than the last recalibration."""
    number = registry.check(run_id)
    if number is None or not (champion := registry.load(number)).ranks_like(author):
        raise InputError(
            f"The list was not written by {registry.name}@{CHAMPION}. Recalibrate on a list of the"
            " champion's own."
        )
    return number, champion
