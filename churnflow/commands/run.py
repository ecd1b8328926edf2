"""`run`: from an export to a tested, logged and perhaps promoted model."""

import re
import shlex
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa

from churnflow.commands.champion import (
    GUESS,
    RECALIBRATION_KEPT,
    at_champions_rate,
    champion_named,
    inheritance_sentences,
    inherited_base_rate,
    inherited_options,
)
from churnflow.commands.past_campaigns import audience_of, corrected_acceptance
from churnflow.commands.promote import champion_of, put_to_gate
from churnflow.commands.result import CommandResult
from churnflow.commands.study import Study
from churnflow.data.later_tables import read_labelled
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit, holdout_split
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.notices import Notice
from churnflow.options.base import flag
from churnflow.options.files import FileOptions
from churnflow.options.run import RunOptions
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.redaction import with_password_variable, without_secrets
from churnflow.schema.columns import times_of
from churnflow.studies.result import StudyResult
from churnflow.tasks import task_named
from churnflow.terms import MARGIN
from churnflow.tracking.compatibility import require_logged_models
from churnflow.tracking.foreign import load_any_model
from churnflow.tracking.models import log_model
from churnflow.tracking.registry import Registry, refuse_unity_catalog, reporting_champion_changes
from churnflow.training.foreign import UNKNOWN_ROWS, ForeignModel
from churnflow.training.gate import NEEDS_NEW_ROWS
from churnflow.training.refit import refitted
from churnflow.training.report import REFITTED
from churnflow.training.rivals import Rival
from churnflow.training.train import Trained, train_model

SYNTHETIC = Notice(
    "synthetic",
    "These customers are synthetic: the figures show how churnflow works, and nothing else.",
)

KEEP_THE_CHAMPION = Notice(
    "not_promoted", "This report is of a version that was refused, so go on using the champion."
)


@dataclass(frozen=True, eq=False)
class Setup:
    """A study, with its options as the champion and past campaigns complete them."""

    study: Study
    options: RunOptions
    remarks: list[str]
    """Sentences for the verdict that say so."""
    figures: dict[str, float]
    """What the model must remember of that."""


def run_command(options: RunOptions, progress: Progress, command: str = "run") -> CommandResult:
    if options.force and not options.name:
        raise InputError("--force promotes a registered model, so it needs --name.")
    if options.name:
        refuse_unity_catalog()
    predecessor = champion_named(options.name)
    setup = _read(command, options, progress, predecessor)
    study, options, remarks = setup.study, setup.options, setup.remarks
    split = holdout_split(study.dataset, study.test, options.seed, options.test_periods)
    if not options.refit:
        # The split has its own copy of the features, and a large table should not be held twice.
        study = replace(study, dataset=study.dataset.without_features())
        setup = replace(setup, study=study)
        pa.default_memory_pool().release_unused()
    # Only rivals and the gate need the table's text, so it is read again if there are any.
    labelled = cache(partial(_rows_to_judge_on, split, options))
    with reporting_champion_changes() as watched, study.tracked() as run:
        require_logged_models(run.client, run.experiment_id)
        registry = Registry(run.client, options.name) if options.name else None
        if registry:
            # Whatever would stop the gate shows now, before the search.
            watched.append(registry)
            champion = registry.check(run.id)
            rival = None if options.force else champion_of(registry, champion, options)
            if isinstance(rival, ForeignModel):
                _check_foreign_champion(rival, study, split, labelled())
        rivals = [
            Rival.of(
                without_secrets(uri, uri),
                load_any_model(run.client, uri),
                *(study.task, split, labelled(), options),
            )
            for uri in options.against
        ]
        with study.watched(run) as resources:
            trained = train_model(study.task, split, options, resources, rivals)
        tested, model = trained.model, _final_model(trained, setup, split)
        remarks += [REFITTED] if options.refit else []
        if predecessor and predecessor.ensemble.shift:
            kept = partial(at_champions_rate, predecessor, split.test, labelled(), options)
            shift, tested, model = model.ensemble.shift, kept(tested), kept(model)
            remarks += [] if model.ensemble.shift == shift else [RECALIBRATION_KEPT]
        result = reduce(StudyResult.adding, remarks, trained.result)
        result = result.cautioning(SYNTHETIC) if command == "demo" else result
        progress.begin("Logging the model")
        model_id = log_model(
            run, model, f"{options.name or Path(study.dataset.name).stem} {result.winner}"
        )
        refit = {"refit": "true"} if options.refit else {}
        figures = {f"test/{name}": value for name, value in result.test.items()}
        run.log(figures, tags={"winner": result.winner} | refit, model_id=model_id)
        uri = f"models:/{model_id}"
        fields: dict[str, Any] = {"winner": result.winner, "test": result.test, "model_uri": uri}
        fields |= trained.tables
        scoring = _score_command_line(options, uri) if result.usable else ""
        result = result.advising(scoring)
        published = study.publish(run, result)

        if registry:
            progress.begin("Applying the gate")
            # --as-of is the day of DATA, and a test file has a day of its own.
            judging = options.model_copy(update={"as_of": None}) if options.test else options
            version = registry.register(model_id, run.id)
            registry.tag(version, refit)
            # A refitted model has seen the holdout, so the gate judges the one that was tested.
            gate = put_to_gate(registry, version, tested, labelled(), judging)
            result, scoring = _with_decision(result, gate), ""
            keeps_foreign_champion = gate.refused and isinstance(rival, ForeignModel)
            if gate.fields["champion"] and not keeps_foreign_champion:
                scoring = _score_command_line(options, f"models:/{options.name}@champion")
            published = study.amend(run, result.advising(scoring), published)
            fields |= gate.fields
    links = {"Model": uri} | ({"To write the list": scoring} if scoring else {})
    return replace(published, fields=published.fields | fields, links=published.links | links)


def _rows_to_judge_on(split: HoldoutSplit, options: RunOptions) -> RawTable:
    """The table that has the holdout, less a panel's training periods, where no row is fresh."""
    schema, trained = split.train.schema, split.train.times
    raw = read_labelled(options.test or options.data, schema, options)
    if options.test or split.random or trained is None or schema.time is None:
        return raw
    return raw.take(times_of(raw, schema.time, options, schema.period).values > trained.max())


def _with_decision(result: StudyResult, gate: CommandResult) -> StudyResult:
    """Add what the gate decided. A promotion's reason would only repeat the verdict's AUC."""
    if gate.refused:
        result = result.adding(gate.summary)
        return result.cautioning(KEEP_THE_CHAMPION) if gate.fields["champion"] else result
    reason = gate.fields["gate"]["reason"]
    decision = gate.summary.removesuffix(reason).strip()
    return result.adding(decision).explaining("Why it became champion", reason)


def _read(command: str, options: RunOptions, progress: Progress, champion: Model | None) -> Setup:
    inherited = inherited_options(options, champion)
    reading = options.model_copy(update=inherited)
    study = Study.read(command, reading, progress, reading.value_columns, task_named(options.task))
    if not study.task.uses_acceptance:
        inherited.pop("acceptance", None)
    # A champion's value or margin means nothing to a model that goes by the other.
    inherited.pop("value" if study.task.terms(options).is_predicted else MARGIN, None)
    inherited |= inherited_base_rate(options, champion, study.task, study.dataset)
    usual = study.task.usual_options(study.dataset)
    usual = {name: usual[name] for name in usual.keys() - options.model_fields_set}
    options = options.model_copy(update=usual | inherited)
    corrected, figures = corrected_acceptance(options, study.task, study.dataset), {}
    if corrected.options:
        figures[GUESS], options = options.acceptance, options.model_copy(update=corrected.options)
    remarks = [*inheritance_sentences(inherited), *corrected.sentences]
    return Setup(replace(study, options=options), options, remarks, figures)


def _final_model(trained: Trained, setup: Setup, split: HoldoutSplit) -> Model:
    study, options = setup.study, setup.options
    model = replace(trained.model, test_metrics={**trained.model.test_metrics, **setup.figures})
    if options.refit:
        rows = study.dataset.followed_by(study.test) if study.test else study.dataset
        model = refitted(model, trained.members, split.test, rows, options, study.resources)
    if model.has_caveat("selective"):
        model = replace(model, audience=audience_of(study.dataset, options))
    return model


def _check_foreign_champion(
    champion: ForeignModel, study: Study, split: HoldoutSplit, raw: RawTable
) -> None:
    if not study.task.is_classifier:
        raise InputError(
            f"The champion is a classifier, and this a model of {study.task.name}."
            " Use another name."
        )
    if split.random:
        raise InputError(f"{UNKNOWN_ROWS.format(champion.name)} {NEEDS_NEW_ROWS}")
    champion.scores(study.task, raw.at(split.test.lines), split.test, study.options)


def _score_command_line(options: RunOptions, uri: str) -> str:
    """Today's file is taken to be written as the training file was."""
    reading = options.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True)
    flags = [f"{flag(name)}={value}" for name, value in reading.items()]
    if isinstance(options.data, Database):
        url = with_password_variable(options.data.url)
        tables = ["--table=today", "--output-table=calls"]
        return shlex.join(
            ["churnflow", "score", url, "--model", uri, *flags, "--output", url, *tables]
        )
    ending = re.search(r"(\.csv)?\.[a-z]+$", options.data.name)
    name = f"today{ending[0] if ending else '.csv'}"
    return shlex.join(["churnflow", "score", name, "--model", uri, *flags, "--output", "list.csv"])
