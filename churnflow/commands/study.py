"""The steps that every study's command takes: read, track, report."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from churnflow.commands.reports import report_path, rewrite_report, write_report
from churnflow.commands.result import CommandResult
from churnflow.data.amounts import read_evident_target
from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import load_like
from churnflow.data.loading import load_dataset
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.runner import Resources
from churnflow.learners.warm_up import compile_kernels
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.studies import MulticlassOptions, StudyOptions
from churnflow.progress import Progress
from churnflow.studies.result import StudyResult
from churnflow.tasks import Task, choose_task
from churnflow.tracking.reports import log_options, log_verdict
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_dataset, log_study, trial_log
from churnflow.tracking.study_views import StudyViews
from churnflow.tracking.ui import labelled_links
from churnflow.tracking.views import run_link, set_main_view


@dataclass(frozen=True, eq=False)
class Study:
    """A study's input once it has been read, and the steps from there to its result."""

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
    ) -> Self:
        """Read the input, so that whatever is wrong with it shows before training or logging.

        The task is the table's, unless the command is about a `wanted` one.
        """
        report_path(command, options)
        cache = PredictionCache.from_environment()
        resources = Resources(options.jobs, options.cluster, cache, progress)
        progress.begin(f"Reading {options.data.name}")
        read_target = wanted.read_target if wanted else read_evident_target
        dataset = load_dataset(options.data, options, extra, read_target)
        task = choose_task(dataset, wanted)
        test = load_like(options.test, dataset.schema, options, extra) if options.test else None
        task.check_tables(dataset, test, options.base_rate, options.seed)
        return cls(command, options, task, dataset, test, resources)

    @contextmanager
    def tracked(self) -> Iterator[Run]:
        """Yield the study's run, with its options and its tables' lineage."""
        self.resources.progress.begin("Opening the MLflow store")
        with tracked_run(self.command, self.dataset.name, self.options.experiment) as run:
            log_options(run, self.options)  # which also shows that artifacts can be written
            run.log(tags={"task": self.task.key})
            tested = log_dataset(run, self.dataset, "training")
            if self.test is not None:
                tested = log_dataset(run, self.test, "testing")
            yield tested

    @contextmanager
    def watched(self, run: Run) -> Iterator[Resources]:
        """Yield resources that log each trial as it finishes, under a link that is printed now."""
        resources, objective = self.resources, self._objective()
        with ExitStack() as stack:
            if objective:
                link = StudyViews(run, self.task.ranking_metric).trials(objective)
                set_main_view(run, link)
                (label,) = labelled_links({"watch the trials": link})
                resources.progress.note(f"{label}: {link}")
                log = stack.enter_context(trial_log(run, objective))
                resources = replace(resources, log_trial=log)
            if resources.threads > 1:
                compile_kernels(resources.progress)
            yield resources

    def publish(self, run: Run, result: StudyResult) -> CommandResult:
        """Write the report, log the result and save its views."""
        self.resources.progress.begin("Writing the report and logging")
        report, path = write_report(self.command, self.options, result.content)
        log_study(run, result, report, fold_runs=self.options.fold_runs)
        shown = ["name", *list(result.comparison.means)[:3], "p_value", "as_good_as_best"]
        if isinstance(self.options, RunOptions):
            shown = []  # the search's figures would stand beside the holdout's, which count
        views = self._save_views(run, result)
        link = next(iter(views.values()))
        set_main_view(run, link)
        fields = {
            "run_id": run.id,
            "verdict": result.verdict,
            "leaderboard": result.leaderboard,
            "failed": result.failed,
            "report": str(path),
            "link": link,
            "views": views,
        }
        return CommandResult(
            fields,
            "\n".join(result.content.sentences),
            result.warnings,
            result.leaderboard,
            shown,
            {"Task": self.task.name, "Report": str(path)} | labelled_links(views),
            report.html,
        )

    def amend(self, run: Run, result: StudyResult, published: CommandResult) -> CommandResult:
        """Bring what was published up to date, when the verdict has gained a sentence."""
        path = Path(published.fields["report"])
        report = rewrite_report(self.command, self.options, result.content, path)
        log_verdict(run, result.content, report)
        fields = published.fields | {"verdict": result.verdict}
        summary = "\n".join(result.content.sentences)
        return replace(published, fields=fields, summary=summary, html=report.html)

    def _objective(self) -> str | None:
        """Return the metric that the command's search maximises, or None if it has no search."""
        if isinstance(self.options, TuneOptions):
            return self.task.objective(self.dataset, self.options).key
        return "wpcc" if isinstance(self.options, MulticlassOptions) else None

    def _save_views(self, run: Run, result: StudyResult) -> dict[str, str]:
        """Return each view's link by its name, the main one first."""
        views, metrics = StudyViews(run, self.task.ranking_metric), list(result.comparison.means)
        links = {"leaderboard": views.leaderboard(metrics)}
        if objective := self._objective():
            trials = {"trials": views.trials(objective)}
            links = trials | links if self.command == "tune" else links | trials
            links["charts"] = views.charts(objective)
        return links | {"run": run_link(run)}
