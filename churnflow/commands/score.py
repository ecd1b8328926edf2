"""`score`: a ranked list from a raw file.

Features are held one chunk at a time, so the file is read up to four times: for the reference day
of its dates, for the scores, for the periods of repeated customers, and for the reasons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats
from churnflow.commands.exclusions import excluded
from churnflow.commands.output import check_destination, own_ids, write_output
from churnflow.commands.result import CommandResult
from churnflow.data.dataset import read_extra_columns
from churnflow.errors import InputError
from churnflow.inspection.reasons import CAUTION, effects, reasons
from churnflow.io import headers
from churnflow.io.read import read_chunks
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.model.listing import MODEL, ROW, SCORED_ON, in_order
from churnflow.model.profile import ColumnProfile
from churnflow.monitoring.drift import DriftDetector
from churnflow.options.registry import ScoreOptions
from churnflow.options.source import Database
from churnflow.policy.control import control_outlook, with_controls
from churnflow.policy.targeting import WHY_NOT, CallPolicy
from churnflow.progress import Progress
from churnflow.schema.columns import id_keys, ids_of, times_of
from churnflow.schema.reference_day import ReferenceDays
from churnflow.tracking.models import open_model


@dataclass(frozen=True, eq=False)
class ScoredFile:
    """The file to score, as one model reads it."""

    model: Model
    options: ScoreOptions

    @cached_property
    def reference(self) -> ReferenceDays | None:
        schema = self.model.schema
        if schema.relative_dates is None:
            return None
        dates = [schema.dates_of(chunk, self.options) for chunk in self._chunks()]
        return schema.reference_days(pd.concat(dates, ignore_index=True), self.options.as_of)

    def features(self) -> Iterator[tuple[RawTable, pd.DataFrame]]:
        """Each chunk and its features, indexed by their places in the file."""
        schema, reference, first = self.model.schema, self.reference, 0
        for chunk in self._chunks():
            X = schema.features_of(chunk, self.options)
            X.index += first
            first += len(X)
            yield chunk, schema.count_dates(X, reference.days[X.index]) if reference else X

    def periods(self) -> Floats | None:
        period, parts = self.model.schema.period, []
        for chunk in self._chunks():
            if period is None or not chunk.find(period.name):
                return None
            parts.append(times_of(chunk, period.name, self.options, period)[1])
        return np.concatenate(parts)

    def _chunks(self) -> Iterator[RawTable]:
        schema, policy, options = self.model.schema, self.model.policy, self.options
        wanted = [*schema.features, *policy.value_columns, *filter(None, [options.id])]
        wanted += options.carry
        return read_chunks(options.data, options, wanted, schema.day_columns)


def score_command(options: ScoreOptions, progress: Progress) -> CommandResult:
    check_destination(options.output, options.data, *options.exclude)
    progress.begin("Loading the model")
    logged = open_model(options.model)
    policy = logged.model.policy.with_terms(dict(options))
    policy = policy.holding_out(options.control) if options.control else policy
    model = replace(logged.model, policy=policy)
    options = options.model_copy(update={"id": options.id or model.schema.id})
    if (options.exclude or options.control) and not options.id:
        flag = "--exclude" if options.exclude else "--control"
        raise InputError(f"{flag} goes by id, and the model has none. Name the column in --id.")

    progress.begin(f"Scoring {options.data.name}")
    file = ScoredFile(model, options)
    counts, everyone, warnings = _score_everyone(file)
    listed = everyone.iloc[: options.top]
    if options.reasons and len(listed):
        progress.begin("Finding reasons")
        listed = listed.join(_reasons(file, listed.index))
    listed = listed[sorted(listed, key=lambda name: name == WHY_NOT)]
    origin = {MODEL: logged.uri, SCORED_ON: date.today().isoformat()}
    listed = listed.assign(**origin)
    table = listed.reset_index(drop=True)
    if options.id:
        table[table.columns[0]] = own_ids(table.iloc[:, 0], options.data, options.id)
    output = write_output(
        [table if isinstance(options.output, Database) else listed], options.output
    )

    fields: dict[str, Any] = counts | {"customers": len(everyone), "listed": len(listed)}
    fields |= {"output": output} | origin
    figures, sentences = model.policy.outlook(everyone, len(listed))
    fields |= figures
    if options.control and isinstance(policy, CallPolicy):
        sizes, said = control_outlook(policy, listed, model.sign)
        fields, sentences = fields | sizes, [*sentences[:2], *said, *sentences[2:]]
    summary = " ".join(
        [f"Scored {len(everyone):,} customers, and listed {len(listed):,}.", *sentences]
    )
    if model.schema.other_classes:
        summary += " The probabilities assume that one of the classes of --classes is bought."
    if options.exclude:
        summary += f" {counts['excluded']:,} more are left off by --exclude."
    warnings += model.policy.warnings
    if reference := file.reference:
        fields["as_of"] = reference.latest
        summary += f" Dates are counted from {reference.latest}, by {reference.source}."
    if options.reasons:
        summary += f" {CAUTION}"
    links = {"List": output} if output else {}
    return CommandResult(fields, summary, [*model.doubts, *warnings], table, links=links)


def _score_everyone(file: ScoredFile) -> tuple[dict[str, int], pd.DataFrame, list[str]]:
    """The numbers of rows and of excluded customers, the whole ranked list, and the warnings."""
    model, options = file.model, file.options
    detector, parts, values = DriftDetector(_watched(model, options)), [], []
    warnings: list[str] = []
    for chunk, X in file.features():
        detector.see(X)
        warnings += chunk.notes
        values.append(read_extra_columns(chunk, X, model.policy.value_columns, options))
        parts.append(_scored(model, chunk, X, values[-1], options))
    warnings += model.policy.blank_warnings(*values)
    table = pd.concat(parts, ignore_index=True)
    keys = id_keys(table[options.id].tolist()) if options.id else None
    periods = file.periods() if keys is not None and _repeats(keys) else None
    customers = everyone = in_order(table, keys, periods, model.policy)
    if keys is None:
        everyone.insert(0, ROW, everyone.index + 1)
    else:
        warnings += _id_warnings(keys, len(customers), periods is not None)
        barred, notes = excluded(keys[customers.index], options.exclude, options.id or "")
        everyone, warnings = customers[~barred], warnings + notes
    everyone = model.policy.decide(everyone.assign(rank=np.arange(1, len(everyone) + 1)))
    if options.control:
        seed = f"{options.seed} {options.as_of}"
        everyone = with_controls(everyone, options.top, options.control, seed)

    drift = detector.warnings(len(table) / len(customers))
    warnings += _day_warnings(file)
    if drift and options.strict:
        heading = f"{options.data.name} has drifted, so no list was written:"
        advice = "Columns that may move can be named in --allow-drift."
        raise InputError("\n".join([heading, *drift, *_day_warnings(file), advice]))
    counts = {"rows": len(table), "excluded": len(customers) - len(everyone)}
    return counts, everyone, [*warnings, *drift]


def _watched(model: Model, options: ScoreOptions) -> list[ColumnProfile]:
    features = model.schema.features
    allowed = headers.require(options.allow_drift, features, "--allow-drift: the model")
    return [profile for profile in model.profiles if profile.name not in allowed]


def _scored(
    model: Model, chunk: RawTable, X: pd.DataFrame, values: dict[str, Floats], options: ScoreOptions
) -> pd.DataFrame:
    predictions = model.task.tabulate(model.ensemble.scores(X), model.schema.classes)
    table = model.policy.annotate(predictions, values)
    if options.id in (*table, MODEL, SCORED_ON):
        raise InputError(f"The list has a column {options.id!r} of its own. Rename the id column.")
    own = {*table, ROW, MODEL, SCORED_ON, *(f"reason_{n + 1}" for n in range(options.reasons))}
    # A campaign is joined to its outcomes by the period too.
    period = [name for name in [model.schema.time] if options.control and name and chunk.find(name)]
    for name in reversed(dict.fromkeys(chunk.require([*options.carry, *period]))):
        if headers.find(name, list(own)):
            raise InputError(f"The list has a column {name!r} of its own. Rename it to --carry it.")
        if not (options.id and chunk.find(options.id) == name):
            table.insert(0, name, chunk.cells[name].array)
    if options.id:
        table.insert(0, options.id, pd.array(ids_of(chunk, options.id), dtype="str"))
    return table


def _repeats(keys: Array) -> int:
    return int(pd.Index(keys[keys != ""]).duplicated().sum())


def _id_warnings(keys: Array, listed: int, by_period: bool) -> list[str]:
    warnings = []
    if repeats := _repeats(keys):
        which = "their latest period" if by_period else "the row that is worth most"
        warnings.append(f"{repeats:,} rows repeat an id. Each customer is listed once, by {which}.")
    if gone := len(keys) - repeats - listed:
        warnings.append(
            f"{gone:,} customers have no row in the latest period, and are left off the list. To"
            " list them, score the rows of their own period."
        )
    if blanks := int((keys == "").sum()):
        warnings.append(f"{blanks:,} rows have no id. Each is listed as a customer of its own.")
    return warnings


def _day_warnings(file: ScoredFile) -> list[str]:
    if file.reference:
        return list(file.reference.warnings)
    if dates := [name for name, kind in file.model.schema.kinds.items() if kind == "date"]:
        return [
            f"This model takes {dates[0]!r} as an absolute date, so it decays as time passes, and"
            " --as-of has no effect. Train it again to count dates from the day of scoring."
        ]
    return []


def _reasons(file: ScoredFile, listed: pd.Index) -> pd.DataFrame:
    model, parts = file.model, []
    for _, X in file.features():
        if len(wanted := X[X.index.isin(listed)]):
            column = model.task.explained.column
            found = effects(model.ensemble.explained, wanted, model.profiles, column)
            parts.append(reasons(found, wanted, model.schema, model.profiles, file.options.reasons))
    return pd.concat(parts)
