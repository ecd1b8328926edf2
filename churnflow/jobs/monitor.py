"""`monitor`: join a past list with what happened, and hold the model to its promise."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.cells import Cells
from churnflow.data.columns import id_keys, ids_of, numbers_of
from churnflow.data.labels import class_codes
from churnflow.data.reading import Export, read_file
from churnflow.errors import InputError
from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.jobs.study import report_path, write_report
from churnflow.model.deployable import Model
from churnflow.options.files import FileOptions
from churnflow.options.registry import MonitorOptions
from churnflow.studies.monitoring import monitor
from churnflow.tracking.models import load_model
from churnflow.tracking.registry import tag_versions
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.store import open_store
from churnflow.tracking.studies import log_findings, log_options

FEWEST_ROWS = 5
"""Of each of two classes."""

NEARLY_ALL = 0.95


@dataclass(frozen=True, eq=False)
class Joined:
    y: Ints
    scores: Floats
    counts: dict[str, int]
    whole: bool


def monitor_job(options: MonitorOptions, progress: Progress) -> Answer:
    report_path("monitor", options)
    progress.begin("Joining the list with the outcomes")
    with open_store() as client:
        logged = load_model(client, options.model)
    joined = _join(logged.model, options)
    counts = joined.counts
    subject = f"{counts['matched']:,} customers of {options.scores.name}, by {options.model}."
    notes = {
        "without_outcome": "customers of the list have no outcome",
        "not_listed": "outcomes are of customers who are not on the list",
        "offered": "customers got an offer, and were left out",
    }
    warnings = [f"{counts[key]:,} {note}." for key, note in notes.items() if counts[key]]
    found = monitor(
        logged.model,
        joined.y,
        joined.scores,
        whole=joined.whole,
        subject=subject,
        warnings=warnings,
    )

    verdict = "retrain" if found.retrain else "keep"
    with tracked_run("monitor", options.scores.name, options.experiment) as run:
        report, path = write_report("monitor", options, found.findings)
        log_options(run, options)
        log_findings(run, found.findings, report, {})
        groups: dict[str, Mapping[str, float]] = {
            "promised": found.promised,
            "realised": found.realised,
            "ids": counts,
        }
        metrics = {
            f"{group}/{key}": value for group, each in groups.items() for key, value in each.items()
        }
        known = logged.id if logged.id and run.knows_model(logged.id) else None
        run.log(metrics, tags={"verdict": verdict}, model_id=known)
        if known:
            tags = {"monitor.verdict": verdict, "monitor.auc": f"{found.realised['auc']:.4f}"}
            tag_versions(run.client, known, tags | {"monitor.run_id": run.id})

    fields = {"run_id": run.id, "verdict": verdict, "report": str(path)} | groups
    table = found.findings.sections[0].tables[0].frame
    return Answer(fields, "\n".join(found.findings.verdict), warnings, table, {"Report": str(path)})


def _join(model: Model, options: MonitorOptions) -> Joined:
    id, target = options.id or model.schema.id, options.target or model.schema.target
    if id is None:
        raise InputError("The model was trained without an id: name the column to join on in --id.")
    listed = read_file(options.scores, FileOptions(), [id, *model.probability_columns])
    outcomes = read_file(options.outcomes, options, [id, target])
    labels = class_codes(Cells(outcomes, target), model.schema.classes)
    outcomes, labels = outcomes.take(labels >= 0), labels[labels >= 0]

    found = _keys(outcomes, id).get_indexer(_keys(listed, id))
    matched = found >= 0
    offered = _offered(listed, outcomes, found, options.offered) & matched
    used = matched & ~offered
    counts = {
        "matched": int(used.sum()),
        "without_outcome": int((~matched).sum()),
        "not_listed": len(outcomes) - int(matched.sum()),
        "offered": int(offered.sum()),
    }
    y = labels[found[used]]
    if np.sort(np.bincount(y, minlength=2))[-2] < FEWEST_ROWS:
        raise InputError(
            f"Only {len(y):,} customers of {listed.name} have an outcome in {outcomes.name}"
            f" ({counts['offered']:,} more got an offer), with fewer than {FEWEST_ROWS} in a second"
            f" class. Check that both files write {id!r} alike, leading zeros included."
        )
    whole = not counts["offered"] and matched.sum() >= NEARLY_ALL * len(outcomes)
    return Joined(y, _scores(listed, model)[used], counts, bool(whole))


def _keys(export: Export, id: str) -> pd.Index:
    keys = pd.Index(id_keys(ids_of(export, id)))
    if (unusable := keys.duplicated() | (keys == "")).any():
        raise InputError(
            f"{export.name}, {export.place(int(unusable.argmax()))}: {id!r} is blank or repeats an"
            " earlier row's, so the files cannot be joined. Keep one row a customer."
        )
    return keys


def _scores(listed: Export, model: Model) -> Floats:
    as_written = FileOptions()
    scores = np.column_stack(
        [numbers_of(listed, name, as_written) for name in model.probability_columns]
    )
    if (wrong := ~((scores >= 0) & (scores <= 1)).all(axis=1)).any():
        raise InputError(
            f"{listed.name}, {listed.place(int(wrong.argmax()))}: a probability is blank, or is"
            " not from 0 to 1. Give the list as `score` wrote it."
        )
    return scores[:, 0] if model.churn else scores


def _offered(listed: Export, outcomes: Export, found: Ints, column: str | None) -> Mask:
    """For each listed customer. The outcomes' column goes before the list's, and blank is no."""
    if column is None:
        return np.zeros(len(listed), bool)
    source = listed if listed.find(column) and not outcomes.find(column) else outcomes
    flags: Mask = class_codes(Cells(source, source.require([column])[0]), ("no", "yes")) == 1
    return flags if source is listed else np.append(flags, False)[found]
