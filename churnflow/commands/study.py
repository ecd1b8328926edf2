"""The steps that every study's command takes: read, track, report."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import load_like
from churnflow.data.loading import load_dataset
from churnflow.data.targets import read_classes
from churnflow.errors import ChurnflowError
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.runner import Resources
from churnflow.learners.warm_up import compile_kernels
from churnflow.options.run import TuneOptions
from churnflow.options.studies import (
    ChurnStudyOptions,
    MulticlassOptions,
    StudyOptions,
)
from churnflow.progress import Progress
from churnflow.redaction import without_secrets
from churnflow.studies.plan import Plan, plan_study
from churnflow.studies.result import StudyResult
from churnflow.tasks import CHURN, NEXT_PRODUCT, Task, choose_task
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_dataset, log_options, log_study, log_trial, log_verdict
from churnflow.tracking.ui import DEFAULT_PORT, has_own_ui, last_port
from churnflow.tracking.views import StudyViews

Planned = TypeVar("Planned", bound=ChurnStudyOptions | MulticlassOptions)

PAPER_TASKS = {"undersampling": CHURN, "cube": CHURN, "learners": CHURN, "multiclass": NEXT_PRODUCT}
"""The papers' studies are each about one task. The other commands take the table's."""


@dataclass(frozen=True, eq=False)
class Study:
    command: str
    options: StudyOptions
    task: Task
    dataset: Dataset
    test: Dataset | None
    resources: Resources

    @classmethod
    def read(
        cls,
        command: str,
        options: StudyOptions,
        progress: Progress,
        extra: Collection[str] = (),
        wanted: Task | None = None,
    ) -> "Study":
        """Whatever is wrong with the input shows here, before anything is trained or logged."""
        report_path(command, options)
        resources = Resources(
            options.jobs, options.cluster, PredictionCache.from_environment(), progress
        )
        progress.begin(f"Reading {options.data.name}")
        read_target = wanted.read_target if wanted else read_classes
        dataset = load_dataset(options.data, options, extra, read_target)
        task = choose_task(dataset, wanted)
        test = load_like(options.test, dataset.schema, options, extra) if options.test else None
        task.check_tables(dataset, test, options.base_rate, options.seed)
        return cls(command, options, task, dataset, test, resources)

    @contextmanager
    def tracked(self) -> Iterator[Run]:
        """The options are logged first, which shows whether artifacts can be written."""
        self.resources.progress.begin("Opening the MLflow store")
        with tracked_run(self.command, self.dataset.name, self.options.experiment) as run:
            log_options(run, self.options)
            run.log(tags={"task": self.task.key})
            log_dataset(run, self.dataset, "training")
            if self.test is not None:
                log_dataset(run, self.test, "testing")
            try:
                yield run
            except ChurnflowError as error:
                raise type(error)(without_secrets(str(error), self.options.cluster)) from error

    def watched(self, run: Run) -> Resources:
        """Resources that log each trial as it finishes, under a link that is printed now."""
        if search := self._search():
            link = self._views(run).trials(*search)
            self.resources.progress.note(f"{_in_the_ui('Watch the trials')}: {link}")
        if self.resources.threads > 1:
            compile_kernels(self.resources.progress)
        return replace(self.resources, log_trial=partial(log_trial, run))

    def publish(self, run: Run, result: StudyResult) -> CommandResult:
        self.resources.progress.begin("Writing the report and logging")
        report, path = write_report(self.command, self.options, result.content)
        log_study(run, result, report, fold_runs=self.options.fold_runs)
        metrics = list(result.comparison.means)
        views = self._save_views(run, result)
        kind, link = next(iter(views.items()))
        fields: dict[str, Any] = {
            "run_id": run.id,
            "verdict": result.verdict,
            "leaderboard": result.leaderboard,
            "failed": result.failed,
            "report": str(path),
            "link": link,
            "views": views,
        }
        links = {_in_the_ui(kind.capitalize()): link}
        links |= {other.capitalize(): views[other] for other in views if other != kind}
        return CommandResult(
            fields,
            "\n".join(result.content.verdict),
            result.warnings,
            result.leaderboard,
            ["name", *metrics[:3], "p_value", "as_good_as_best"],
            {"Task": self.task.name, "Report": str(path)} | links,
            report.html,
        )

    def amend(self, run: Run, result: StudyResult, published: CommandResult) -> CommandResult:
        """Bring what was published up to date, when the verdict has gained a sentence."""
        report, _ = write_report(self.command, self.options, result.content)
        log_verdict(run, result.content, report)
        fields = published.fields | {"verdict": result.verdict}
        summary = "\n".join(result.content.verdict)
        return replace(published, fields=fields, summary=summary, html=report.html)

    def _search(self) -> tuple[str, list[str]] | None:
        """What the command's search maximises, and the papers' settings that it varies."""
        if not isinstance(self.options, TuneOptions | MulticlassOptions):
            return None
        objective = "wpcc"
        if isinstance(self.options, TuneOptions):
            objective = self.task.objective(self.dataset, self.options).key
        return objective, [*self.task.remedies(self.dataset.target).none, "mtry", "m"]

    def _views(self, run: Run) -> StudyViews:
        return StudyViews(run, f"{self.command}: {self.dataset.name}", self.task.ranking_metric)

    def _save_views(self, run: Run, result: StudyResult) -> dict[str, str]:
        """Links, the main one first. That view is saved last, which is how `ui` finds it."""
        views, metrics = self._views(run), list(result.comparison.means)
        savers = {"leaderboard": partial(views.leaderboard, metrics, chosen=bool(result.winner))}
        if search := self._search():
            trials = {"trials": partial(views.trials, *search)}
            savers = trials | savers if self.command == "tune" else savers | trials
            savers["charts"] = partial(views.charts, *search)
        links = {kind: savers[kind]() for kind in reversed(savers)}
        return dict(reversed(links.items()))


def _in_the_ui(label: str) -> str:
    port = "" if last_port() == DEFAULT_PORT else f" --port {last_port()}"
    return label if has_own_ui() else f"{label}, once `churnflow ui{port}` runs"


def comparison_command(
    command: str,
    compare: Callable[[Plan, Planned], StudyResult],
    options: Planned,
    progress: Progress,
) -> CommandResult:
    study = Study.read(command, options, progress, wanted=PAPER_TASKS[command])
    plan = plan_study(study.task, study.dataset, options, study.resources, study.test)
    with study.tracked() as run:
        return study.publish(run, compare(replace(plan, resources=study.watched(run)), options))
