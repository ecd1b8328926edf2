"""`run`: from an export to a tested, logged and perhaps promoted model."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from churnflow.commands.promote import champion_of, put_to_gate
from churnflow.commands.result import CommandResult
from churnflow.commands.study import Study
from churnflow.errors import InputError
from churnflow.evaluation.holdout import holdout_split
from churnflow.io.read import read_file
from churnflow.options.base import flag
from churnflow.options.files import FileOptions
from churnflow.options.search import RunOptions
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.redaction import with_password_variable
from churnflow.tracking.models import log_model
from churnflow.tracking.registry import Registry, refuse_unity_catalog, telling_of_changes
from churnflow.training.train import train_model

SYNTHETIC = "These customers are synthetic: the figures show how churnflow works, and nothing else."

KEEP_THE_CHAMPION = "So go on using the champion. This report is of the version that was refused."


def run_command(options: RunOptions, progress: Progress, command: str = "run") -> CommandResult:
    if options.force and not options.name:
        raise InputError("--force promotes a registered model, so it needs --name.")
    if options.name:
        refuse_unity_catalog()
    study = Study.read(command, options, progress, options.value_columns)
    split = holdout_split(study.dataset, study.test, options.seed)
    with telling_of_changes() as watched, study.tracked() as run:
        registry = Registry(run.client, options.name) if options.name else None
        if registry:
            watched.append(registry)
            champion = registry.check(run.id)
            if not options.force:
                champion_of(registry, champion)
        result, model = train_model(study.task, split, options, study.watched(run))
        if command == "demo":
            result = result.adding(SYNTHETIC)
        progress.begin("Logging the model")
        model_id = log_model(
            run, model, f"{options.name or Path(study.dataset.name).stem} {result.winner}"
        )
        figures = {f"test/{name}": value for name, value in result.test.items()}
        run.log(figures, tags={"winner": result.winner}, model_id=model_id)
        uri = f"models:/{model_id}"
        fields: dict[str, Any] = {"winner": result.winner, "test": result.test, "model_uri": uri}
        scoring = _score_command_line(options, uri) if result.usable else ""
        result = result.advising(scoring)
        published = study.publish(run, result)

        if registry:
            progress.begin("Applying the gate")
            raw = read_file(options.test or options.data, options, [model.schema.target])
            # --as-of is the day of DATA, and a test file has a day of its own.
            judging = options.model_copy(update={"as_of": None}) if options.test else options
            version = registry.register(model_id, run.id)
            gate = put_to_gate(registry, version, model, raw, judging)
            result, scoring = result.adding(gate.summary), ""
            if gate.fields["champion"]:
                scoring = _score_command_line(options, f"models:/{options.name}@champion")
                result = result if gate.fields["promoted"] else result.adding(KEEP_THE_CHAMPION)
            published = study.amend(run, result.advising(scoring), published)
            fields |= gate.fields
    links = {"Model": uri} | ({"To write the list": scoring} if scoring else {})
    return replace(published, fields=published.fields | fields, links=published.links | links)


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
