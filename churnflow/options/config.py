"""Options from a YAML file and from flags, checked together. Flags win."""

from collections.abc import Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from textwrap import shorten
from typing import Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from churnflow.errors import InputError, did_you_mean
from churnflow.options.base import Options, flag
from churnflow.options.databases import with_databases
from churnflow.options.source import Database, Frame, S3Path, Source, Sources, relative_to
from churnflow.redaction import without_secrets

Resolved = TypeVar("Resolved", bound=Options)


def resolve(
    model: type[Resolved], given: Mapping[str, Any], config: Path | None = None
) -> Resolved:
    """Build `model` from the `given` values over those of `config`. None means not given."""
    values = written_options(read_yaml(config, "config file"), model, config) if config else {}
    for name, value in given.items():
        if name not in model.model_fields:
            nearest = did_you_mean(name, model.model_fields)
            raise InputError(f"There is no option {name!r}.{nearest}")
        if value is not None:
            values[name] = _plain(name, value, model.model_fields[name])
    try:
        return model(**with_databases(values, model))
    except ValidationError as error:
        raise InputError(without_secrets(_explain(error))) from None


def folder(directory: str | PathLike[str]) -> Path:
    """Return the folder that --directory names, which must exist."""
    if not Path(directory).is_dir():
        raise InputError(f"--directory: there is no folder {directory}.")
    return Path(directory)


def describe(field: FieldInfo) -> str:
    """Return an option's help, with its choices and its default."""
    text, default = field.description or "", field.default
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            text += f" One of: {', '.join(get_args(kind))}."
    if field.is_required() or default in (None, ()) or default is False:
        return text
    shown = ", ".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{text} Default: {shown}."


def _plain(name: str, value: Any, field: FieldInfo) -> Any:
    """Turn what a Python caller gave (a DataFrame, a NumPy value, a date) into a flag's form."""
    if hasattr(value, "render_as_string"):  # SQLAlchemy's URL
        return value.render_as_string(hide_password=False)
    if field.annotation == Sources:
        one = FieldInfo.from_annotation(Source)  # type: ignore[arg-type]
        return [_plain(name, item, one) for item in _as_list(value) if not _is_blank(item)]
    is_located = isinstance(value, str | PathLike | S3Path | Frame | Database)
    if Frame in get_args(field.annotation) and not is_located:
        return Frame(value, "the table" if name == "data" else f"the {name} table")
    # NumPy and pandas are known by their attributes, so that `--help` need not import them.
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind == "M" and not hasattr(value, "to_numpy"):
        value = value.astype("datetime64[D]")  # NumPy's nanoseconds would become whole numbers
    if hasattr(value, "tolist") and kind != "m":  # so would a timedelta's
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [_plain(name, item, field) for item in value]
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    # In `positive=True`, True is a label of the table and no switch.
    return str(value) if isinstance(value, bool) and field.annotation is not bool else value


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value


def read_yaml(path: Path, kind: str) -> dict[str, Any]:
    """Read a YAML mapping whose values are all text. `kind` is what errors call the file."""
    try:
        # From a stream, an error does not quote its line, which may hold a password.
        with path.open("rb") as stream:
            # BaseLoader keeps every value as text: YAML itself would read `positive: Yes` as True.
            content = yaml.load(stream, yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the {kind} {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one 'option: value' a line.")
    return content


def written_options(written: Mapping[str, Any], model: type[Options], path: Path) -> dict[str, Any]:
    """Check the options that are written in the file `path`, and resolve paths against it."""
    values = {}
    for key, value in written.items():
        name = key.replace("-", "_")
        if name not in model.model_fields:
            nearest = did_you_mean(name, model.model_fields)
            raise InputError(f"{path}: this command has no option {key!r}.{nearest}")
        if value in ("", "null", "~"):  # YAML's ways to say nothing
            continue
        annotation = model.model_fields[name].annotation
        is_path = Path in (annotation, *get_args(annotation)) and isinstance(value, str)
        values[name] = relative_to(path.parent, value) if is_path else value
        if annotation == Sources:
            values[name] = [relative_to(path.parent, str(item)) for item in _as_list(value)]
    return values


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "missing":
        return f"{name!r} is required. Give it directly (see --help) or in --config."
    given = shorten(repr(problem["input"]), 200)
    return f"{flag(name)} cannot be {given}: {expectation(problem)}."


def expectation(problem: ErrorDetails) -> str:
    """Return pydantic's message, worded as the end of a sentence."""
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
