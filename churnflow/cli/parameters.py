"""A command's options as Typer's parameters. Typer only collects text; the models check it."""

from datetime import date
from inspect import Parameter
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from typer.models import ParameterInfo

from churnflow.options.base import Heading, flag
from churnflow.options.commands import COMMON, Command
from churnflow.options.config import describe
from churnflow.options.source import Sources

JSON_HELP = "Print one JSON object."


def parameters_of(command: Command) -> list[Parameter]:
    """Return the signature from which Typer makes a command's flags and its help."""
    parameters = [_of_field(command, name, field) for name, field in command.fields.items()]
    for name, text in COMMON.items():
        option = typer.Option(flag(name), help=text, rich_help_panel=Heading.RUNNING)
        parameters.append(_parameter(name, Path, option))
    as_json = typer.Option(_switch("json"), help=JSON_HELP, rich_help_panel=Heading.OUTPUT)
    return [*parameters, _parameter("json", bool, as_json)]


def _of_field(command: Command, name: str, field: FieldInfo) -> Parameter:
    if name in command.arguments:
        return _parameter(name, str, typer.Argument(metavar=name.upper(), help=field.description))
    # Typer shows the options that have no panel first.
    panel = None if name in command.options.everyday else command.options.heading_of(name)
    text = describe(field)
    if field.annotation is bool:
        return _parameter(name, bool, typer.Option(_switch(name), help=text, rich_help_panel=panel))
    option = typer.Option(
        flag(name), help=text, metavar=metavar(field.annotation), rich_help_panel=panel
    )
    return _parameter(name, list[str] if field.annotation == Sources else str, option)


def _parameter(name: str, kind: Any, info: ParameterInfo) -> Parameter:
    # None stands for "not given", so that a config file's value can show through.
    annotation = Annotated[kind | None, info]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _switch(name: str) -> str:
    return f"{flag(name)}/{flag(f'no_{name}')}"


def metavar(annotation: Any) -> str:
    """Return the word that stands for an option's value in the help.

    >>> metavar(int | None), metavar(tuple[str, ...])
    ('N', 'LIST')
    """
    if get_origin(annotation) is tuple:
        return "PATH" if annotation == Sources else "LIST"
    members = [each for each in get_args(annotation) if each is not NoneType]
    if members:
        return metavar(members[0])
    return {int: "N", float: "X", Path: "PATH", date: "DAY"}.get(annotation, "TEXT")
