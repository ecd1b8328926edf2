"""`backtest`: choose the periods, replay and judge each, and report their sum."""

from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import pandas as pd

from churnflow.commands.backtest.earnings import profit_of
from churnflow.commands.backtest.judging import Judged, judged
from churnflow.commands.backtest.replay import Replay, Replayed
from churnflow.commands.backtest.report import backtest_report
from churnflow.commands.pipeline.command import own_settings, read_job
from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.snapshots import SnapshotFile
from churnflow.commands.pipeline.workplace import apart_in, working_in
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.io.atomic import scratch_folder
from churnflow.notices import Notice
from churnflow.options.pipeline import BacktestOptions
from churnflow.options.running import WorkerOptions
from churnflow.progress import Progress
from churnflow.tracking.reports import log_options, log_report
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.trends import log_backtest
from churnflow.tracking.ui import labelled_links

ALWAYS_SHOWN = ["cutoff", "version", "auc", "lift", "calls", "profit"]


class ReplayedPeriods(NamedTuple):
    periods: list[Judged]
    warnings: list[Notice]
    facts: dict[str, str]
    """Those of the latest list."""


def backtest_command(options: BacktestOptions, progress: Progress) -> CommandResult:
    job = _with_workers(read_job(options), options)
    options = options.model_copy(update=own_settings(job, options))
    # The run is opened first, so that a store that cannot be used shows before the work.
    with working_in(job.folder):
        report_path("backtest", options)
        with tracked_run("backtest", job.name, options.experiment) as run:
            log_options(run, options)
            replayed = _replayed(job, options, progress)
            table, totals = _table(replayed.periods), _totals(replayed.periods)
            warnings = replayed.warnings
            content = backtest_report(job, table, totals, warnings)
            content = replace(content, facts=replayed.facts)
            report, path = write_report("backtest", options, content)
            log_report(run, content, report, {})
            run.log(totals)
            views = log_backtest(run, table.drop(columns=["steps", "rule"], errors="ignore"))

    money = ("profit", "profit_low", "profit_high", "baseline_profit", "frozen_profit")
    fields: dict[str, Any] = {"periods": table} | dict.fromkeys(money) | totals
    fields |= {"report": str(path), "run_id": run.id, "link": views["trend"], "views": views}
    shown = [name for name in (*ALWAYS_SHOWN, "baseline_profit") if table.get(name) is not None]
    links = {"Report": str(path)} | labelled_links(views)
    return CommandResult(
        fields, "\n".join(content.verdict), warnings, table, shown, links, report.html
    )


def _with_workers(job: Job, options: BacktestOptions) -> Job:
    given = options.model_dump(include=set(WorkerOptions.model_fields), exclude_unset=True)
    return replace(job, run=job.run.model_copy(update=given))


def _replayed(job: Job, options: BacktestOptions, progress: Progress) -> ReplayedPeriods:
    periods: list[Judged] = []
    replays: list[Replayed] = []
    with scratch_folder(job.folder) as scratch, apart_in(scratch):
        everything = SnapshotFile.take(job, scratch / "outcomes.parquet", progress)
        labels = [job.recipe.id, *everything.label_columns]
        replay = Replay.in_folder(job, scratch, progress)
        cutoffs = _cutoffs(job, everything.cutoffs, options)
        with replay.journal.opened():
            for number, cutoff in enumerate(cutoffs, start=1):
                progress.note(f"Replaying {cutoff}, period {number} of {len(cutoffs)}")
                replayed = replay.period(cutoff)
                periods.append(judged(job, replayed, everything.rows_of(cutoff, labels)))
                replays.append(replace(replayed, lists=None))  # which may be large
    if all(each.problem for each in replays):
        raise InputError(f"No period would have had a list. In the last: {replays[-1].problem}")
    warnings = [*everything.warnings, *(notice for each in replays for notice in each.warnings)]
    for each in replays:
        if each.problem:
            warnings.append(Notice("no_list", f"{each.cutoff} has no list. {each.problem}"))
    facts = next(each.facts for each in reversed(replays) if not each.problem)
    return ReplayedPeriods(periods, list(dict.fromkeys(warnings)), facts)


def _cutoffs(job: Job, known: list[date], options: BacktestOptions) -> list[date]:
    """Return the latest periods that have outcomes, and enough before them to train on."""
    known_on = job.timetable.known_on
    # The first model needs a period to learn from, and one to be tested on after that has closed.
    tested = next((cutoff for cutoff in known if cutoff >= known_on(known[0])), None)
    possible = [cutoff for cutoff in known if tested and cutoff >= known_on(tested)]
    is_asked = "periods" in options.model_fields_set
    if not possible or (is_asked and options.periods > len(possible)):
        fewer = f"Give --periods {len(possible)} or fewer, or start" if possible else "Start"
        raise InputError(
            f"The recipe has {len(known)} cutoffs with outcomes, {known[0]} to {known[-1]}, and the"
            f" first model needs {len(known) - len(possible)} or more of them. {fewer} the recipe's"
            " `cutoffs` earlier."
        )
    return possible[-options.periods :]


def _table(periods: list[Judged]) -> pd.DataFrame:
    table = pd.DataFrame([each.row for each in periods])
    if "calls" in table:  # a period without a list called nobody, and earned nothing
        money = table.filter(regex="calls$|profit$").fillna(0)
        table = table.assign(**money).astype(dict.fromkeys(money.filter(regex="calls$"), int))
    table = table.reindex(columns=list(dict.fromkeys([*ALWAYS_SHOWN, *table])))
    # Whole numbers with gaps, as JSON can hold them.
    return table.assign(version=pd.Series([each.row["version"] for each in periods], dtype=object))


def _totals(periods: list[Judged]) -> dict[str, float]:
    """Return the profits of all periods, and the pipeline's lead over each rival."""
    tables = [each.calls for each in periods if each.calls is not None]
    if not tables:
        return {}
    calls = pd.concat(tables, ignore_index=True)
    rows, customers = calls[["earned", "if_stayer", "if_churner"]], calls["customer"].to_numpy()
    own = calls["pipeline"].to_numpy(int)
    totals = profit_of(rows, own, customers).figures("profit")
    for rival in "baseline", "frozen":
        its = calls[rival].to_numpy(int)
        totals[f"{rival}_profit"] = profit_of(rows, its, customers).value
        totals |= profit_of(rows, own - its, customers).figures(f"lead_over_{rival}")
    return totals
