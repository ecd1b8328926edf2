"""`score`: a ranked list from a raw file.

Features are held one chunk at a time. The file is read once for the scores, and once more for the
reasons, since who is listed is known only at the end.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.data.columns import ids_of
from churnflow.data.dataset import carried_columns
from churnflow.data.reading import Export, read_chunks
from churnflow.data.writing import check_output, write_table
from churnflow.errors import InputError
from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.model.calling import CallPolicy
from churnflow.model.deployable import Model
from churnflow.model.drift import DriftWatch
from churnflow.model.reasons import CAUTION, effects, reasons
from churnflow.options.registry import ScoreOptions
from churnflow.studies.money import placeholder_warnings
from churnflow.tracking.models import load_model
from churnflow.tracking.store import open_store

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""


def score_job(options: ScoreOptions, progress: Progress) -> Answer:
    check_output(options.output)
    if options.output.resolve() == options.data.resolve():
        raise InputError(f"--output would overwrite {options.data}. Name another file.")
    progress.begin("Loading the model")
    with open_store() as client:
        model = load_model(client, options.model).model
    options = options.model_copy(update={"id": options.id or model.schema.id})
    if model.policy and options.budget is not None:
        model = replace(model, policy=replace(model.policy, budget=options.budget))

    progress.begin(f"Scoring {options.data.name}")
    watch, parts = DriftWatch(model.profiles), []
    warnings: list[str] = []
    for chunk, X in _chunks(model, options):
        watch.see(X)
        warnings += chunk.notes
        parts.append(_scored(model, chunk, X, options))
    drift = watch.warnings()
    if drift and options.strict:
        raise InputError(
            "\n".join([f"{options.data.name} has drifted, so no list was written:", *drift])
        )

    everyone = _ranked(pd.concat(parts, ignore_index=True), model.policy)
    if not options.id:
        everyone.insert(0, ROW, everyone.index + 1)
    listed = everyone.iloc[: options.top]
    if options.reasons:
        progress.begin("Finding reasons")
        listed = listed.join(_reasons(model, listed.index, options))
    write_table([listed], options.output)
    return _answer(model, len(everyone), listed, [*warnings, *drift], options)


def _chunks(model: Model, options: ScoreOptions) -> Iterator[tuple[Export, pd.DataFrame]]:
    value = model.policy.value_columns if model.policy else ()
    wanted = [*model.schema.features, *value, *filter(None, [options.id])]
    for chunk in read_chunks(options.data, options, wanted):
        yield chunk, model.schema.features_of(chunk, options)


def _scored(model: Model, chunk: Export, X: pd.DataFrame, options: ScoreOptions) -> pd.DataFrame:
    scores = model.ensemble.scores(X)
    table = model.tabulate(scores)
    if model.policy:
        values = carried_columns(chunk, X, model.policy.value_columns, options)
        table["expected_profit"] = model.policy.expected_profit(scores, values)
    else:
        _add_runners_up(table, scores, model.schema.classes)
    if options.id in (*table, "call"):
        raise InputError(f"The list has a column {options.id!r} of its own. Rename the id column.")
    if options.id:
        table.insert(0, options.id, pd.array(ids_of(chunk, options.id), dtype="str"))
    return table


def _add_runners_up(table: pd.DataFrame, scores: Floats, classes: tuple[str, ...]) -> None:
    order = np.argsort(-scores, axis=1, kind="stable")
    for place, name in enumerate(["second", "third"], start=1):
        table.insert(place, name, np.array(classes)[order[:, place]])
    table.insert(3, "probability", scores.max(axis=1))
    table.insert(4, "rank", 0)


def _ranked(table: pd.DataFrame, policy: CallPolicy | None) -> pd.DataFrame:
    """Most probable first. The index keeps each row's place in the file."""
    table = table.sort_values("probability", ascending=False, kind="stable")
    table["rank"] = np.arange(1, len(table) + 1)
    if policy:
        table["call"] = policy.calls(table["expected_profit"].to_numpy())
    return table


def _reasons(model: Model, listed: pd.Index, options: ScoreOptions) -> pd.DataFrame:
    parts, first = [], 0
    for _, X in _chunks(model, options):
        X.index += first
        first += len(X)
        if len(wanted := X[X.index.isin(listed)]):
            found = effects(model.ensemble.scores, wanted, model.profiles)
            parts.append(reasons(found, wanted, model.schema.spell, options.reasons))
    return pd.concat(parts)


def _answer(
    model: Model, rows: int, listed: pd.DataFrame, warnings: list[str], options: ScoreOptions
) -> Answer:
    fields = {"rows": rows, "listed": len(listed), "output": str(options.output.absolute())}
    summary = f"Scored {rows:,} customers, and listed {len(listed):,}."
    if model.policy:
        called = listed[listed["call"]]
        profit = float(called["expected_profit"].sum())
        fields |= {"calls": len(called), "expected_profit": profit}
        summary += f" Call {len(called):,} of them, for an expected profit of {profit:,.0f}."
        warnings = [*warnings, *placeholder_warnings(model.policy)]
    if options.reasons:
        summary += f" {CAUTION}"
    return Answer(fields, summary, warnings, pointers={"List": str(fields["output"])})
