"""Typer commands made from the option models. Typer only collects text; the models check it."""

import os
from collections.abc import Callable
from datetime import date
from importlib import import_module
from inspect import Parameter, Signature
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from churnflow import __version__
from churnflow.cli import terminal
from churnflow.errors import ChurnflowError, InputError, interruptible
from churnflow.options.commands import COMMANDS, Command
from churnflow.options.config import flag, resolve
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.registry import GateOptions
from churnflow.options.search import MoneyOptions
from churnflow.options.studies import TrackingOptions

FAILED, BAD_INPUT, REFUSED, INTERRUPTED = 1, 2, 3, 130

OUTPUT = "Input and output"

PANELS = {
    FileOptions: "If the file is ambiguous",
    TableOptions: "Columns",
    MoneyOptions: "Money",
    GateOptions: "The gate",
    TrackingOptions: OUTPUT,
}

COMMON = {
    "config": (Path | None, "--config", "YAML file of options. Flags win over it."),
    "directory": (Path | None, "--directory", "Work as if started in this folder."),
    "json": (bool, "--json/--no-json", "Print one JSON object."),
}


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_churnflow)
    for command in COMMANDS:
        app.command(command.name, help=command.summary)(_callback(command))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


def _churnflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Churn and next-product models from a raw customer export, with the evidence in MLflow."""


def _callback(command: Command) -> Callable[..., None]:
    def callback(config: Path | None, directory: Path | None, json: bool, **given: Any) -> None:
        try:
            with interruptible():
                _execute(command, given, config, directory, json)
        except ChurnflowError as error:
            terminal.show_error(str(error))
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
        except KeyboardInterrupt:
            terminal.show_error("Interrupted. The same command resumes from the finished folds.")
            raise typer.Exit(INTERRUPTED) from None

    fields = command.options.model_fields
    names = [*command.arguments, *(name for name in fields if name not in command.arguments)]
    parameters = [_parameter(command, name, fields[name]) for name in names]
    for name, (kind, spelling, text) in COMMON.items():
        option = typer.Option(spelling, help=text, rich_help_panel=OUTPUT, show_default=False)
        default = False if kind is bool else None
        parameters.append(
            Parameter(
                name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
            )
        )
    vars(callback)["__signature__"] = Signature(parameters)
    callback.__annotations__ = {each.name: each.annotation for each in parameters}
    return callback


def _execute(
    command: Command, given: dict[str, Any], config: Path | None, directory: Path | None, json: bool
) -> None:
    if directory is not None:
        if not directory.is_dir():
            raise InputError(f"--directory: there is no folder {directory}.")
        os.chdir(directory)
    options = resolve(command.options, {k: v for k, v in given.items() if v != ""}, config)
    with terminal.progress_bar() as progress:
        job = getattr(import_module(f"churnflow.commands.{command.module}"), f"{command.name}_job")
        answer = job(options, progress)
    terminal.show_answer(answer, as_json=json)
    if answer.then:
        answer.then()
    raise typer.Exit(REFUSED if answer.refused else 0)


def _parameter(command: Command, name: str, field: FieldInfo) -> Parameter:
    """None stands for "not given", so that a config file's value can show through."""
    kind: Any = bool if field.annotation is bool else str
    if name in command.arguments:
        info = typer.Argument(metavar=name.upper(), help=field.description, show_default=False)
    else:
        panels = (
            title
            for model, title in PANELS.items()
            if issubclass(command.options, model) and name in model.model_fields
        )
        info = typer.Option(
            f"{flag(name)}/--no-{flag(name)[2:]}" if kind is bool else flag(name),
            help=_help(field),
            metavar=None if kind is bool else _metavar(field.annotation),
            rich_help_panel=next(panels, None),
        )
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info]
    )


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is tuple:
        return "LIST"
    if inner := [each for each in get_args(annotation) if each is not NoneType]:
        return _metavar(inner[0])
    return {int: "N", float: "X", Path: "FILE", date: "DAY"}.get(annotation, "TEXT")


def _help(field: FieldInfo) -> str:
    text, default = field.description or "", field.default
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            text += f" One of: {', '.join(get_args(kind))}."
    if field.is_required() or default in (None, ()) or default is False:
        return text
    shown = ", ".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{text} Default: {shown}."
