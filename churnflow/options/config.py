"""Options from a YAML file and from flags, checked together. Flags win."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError

from churnflow.errors import InputError, did_you_mean
from churnflow.options.base import Options

Resolved = TypeVar("Resolved", bound=Options)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def resolve(
    model: type[Resolved], given: Mapping[str, Any], config: Path | None = None
) -> Resolved:
    """Build `model` from the `given` values over those of `config`. None means not given."""
    values = _read_config(config, model) if config else {}
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        return model(**values)
    except ValidationError as error:
        raise InputError(_explain(error)) from error


def _read_config(path: Path, model: type[Options]) -> dict[str, Any]:
    try:
        # BaseLoader keeps every value as text: YAML itself would read `positive: Yes` as True.
        content = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config file {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one 'option: value' a line.")

    values = {}
    for key, value in content.items():
        name = key.replace("-", "_")
        if name not in model.model_fields:
            nearest = did_you_mean(name, model.model_fields)
            raise InputError(f"{path}: this command has no option {key!r}.{nearest}")
        if value in ("", "null", "~"):
            continue
        annotation = model.model_fields[name].annotation
        is_path = Path in (annotation, *get_args(annotation)) and isinstance(value, str)
        values[name] = path.parent / Path(value).expanduser() if is_path else value
    return values


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "missing":
        return f"{name!r} is required. Give it on the command line (see --help) or in --config."
    expected = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{flag(name)} cannot be {problem['input']!r}: {expected}."
