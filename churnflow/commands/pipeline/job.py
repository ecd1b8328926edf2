"""A pipeline's file, read and checked before any work is done."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self, TypeVar

from churnflow.commands.pipeline.timetable import Timetable
from churnflow.errors import InputError, did_you_mean
from churnflow.io.lake.folders import WILDCARD
from churnflow.io.lake.opening import is_file_there
from churnflow.io.write import check_output
from churnflow.options.base import Options
from churnflow.options.config import read_yaml, resolve, written_options
from churnflow.options.promote import RollbackOptions
from churnflow.options.run import RunOptions
from churnflow.options.score import ScoreOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Database, Destination, Place, S3Path
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.recipe.read import read_recipe
from churnflow.terms import TERMS

KEYS = ("name", "recipe", "run", "score")

SET_BY_THE_PIPELINE = ("data", "table", "query", "as_of", "name", "model")

NO_BEARING_ON_THE_MODEL = (
    *TERMS,  # these go straight to `score`
    *("jobs", "cluster", "contacts", "experiment", "report", "overwrite", "fold_runs", "by"),
)

AS_OF = "{as_of}"
DEFAULT_OUTPUT = f"lists/{AS_OF}.csv"

Section = TypeVar("Section", bound=Options)


@dataclass(frozen=True, eq=False)
class Job:
    """What a pipeline's file asks for. Every path is absolute."""

    name: str
    folder: Path
    """The file's folder, which holds the store, the contact history and the journal."""
    recipe_file: Path
    recipe: Recipe
    timetable: Timetable
    run: RunOptions
    score: ScoreOptions
    training_digest: str
    """It changes with the recipe, and with any option of `run` that bears on the model."""
    digest: str
    """It changes with anything in the file or the recipe."""

    @classmethod
    def read(cls, file: Path) -> Self:
        file = file.absolute()
        written = read_yaml(file, "pipeline file")
        _check_keys(written, file)
        name = resolve(RollbackOptions, {"name": written["name"]}).name
        recipe_file = file.parent / Path(written["recipe"]).expanduser()
        recipe = read_recipe(None, SnapshotOptions(recipe=recipe_file))

        run = _section(written, "run", RunOptions, file)
        score = _section(written, "score", ScoreOptions, file)
        contacts = _shared_history(run, score, file)
        # The champion may be older than the file, so the file's terms go with every list.
        terms = {key: run[key] for key in TERMS if key in run}
        score = {"output": file.parent / DEFAULT_OUTPUT} | terms | score
        _check_placeholders([score["output"], score.get("output_table"), run.get("report")], file)

        # The journal has the tables, and each period puts their paths in place of this one.
        common = {"data": file, "contacts": contacts}
        run_options = _checked(RunOptions, run | common | {"name": name}, file, "run")
        score_options = _checked(ScoreOptions, score | common | {"model": name}, file, "score")
        _check_files(run_options, score_options, file)
        if score_options.horizon or (run_options.horizon and recipe.label.durations):
            raise InputError(
                f"{file.name}: take `horizon` out. Lists are followed up after the recipe's."
            )

        written_recipe = read_yaml(recipe_file, "recipe")
        training = {
            key: value
            for key, value in (written.get("run") or {}).items()
            if key.replace("-", "_") not in NO_BEARING_ON_THE_MODEL
        }
        return cls(
            name,
            file.parent,
            recipe_file,
            recipe,
            Timetable.of(recipe),
            run_options,
            score_options,
            training_digest=_digest([written_recipe, training]),
            digest=_digest([written_recipe, written]),
        )

    def output_of(self, cutoff: date) -> Destination:
        """Return where the list of a period goes."""
        output = self.score.output
        if isinstance(output, Database):
            return Database(output.url, output.table and output.table.replace(AS_OF, str(cutoff)))
        if isinstance(output, S3Path):
            return S3Path(output.url.replace(AS_OF, str(cutoff)))
        assert output is not None
        return dated(output, cutoff)


def dated(path: Path, cutoff: date) -> Path:
    """Fill in a path's placeholder.

    >>> dated(Path("lists/{as_of}.xlsx"), date(2025, 10, 1)).name
    '2025-10-01.xlsx'
    """
    return Path(str(path).replace(AS_OF, str(cutoff)))


def _check_keys(written: Mapping[str, Any], file: Path) -> None:
    for key in written:
        if key in KEYS:
            continue
        advice = did_you_mean(key, KEYS) or f" Its keys are {', '.join(KEYS)}."
        for section, model in ("run", RunOptions), ("score", ScoreOptions):
            if key.replace("-", "_") in model.model_fields:
                advice = f" It belongs under `{section}`."
        if "tables" in written:
            advice = " It looks like a recipe: name it under `recipe` in a file of its own."
        raise InputError(f"{file.name} has no key `{key}`.{advice}")
    needed = {"name": "the name to register the model under", "recipe": "the recipe's file"}
    for key, meaning in needed.items():
        if not (written.get(key) and isinstance(written[key], str)):
            raise InputError(f"{file.name} needs `{key}`: {meaning}.")


def _section(
    written: Mapping[str, Any], key: str, model: type[Options], file: Path
) -> dict[str, Any]:
    """Return the options under `key`, with their paths made absolute."""
    section = written.get(key) or {}
    if not isinstance(section, Mapping):
        raise InputError(f"{file.name}: write `{key}` as {{option: value, option: value}}.")
    try:
        options = written_options(section, model, file)
    except InputError as error:
        raise InputError(f"Under `{key}` in {error}") from None
    for name in SET_BY_THE_PIPELINE:
        if name in options:
            raise InputError(f"{file.name}: take `{name}` out of `{key}`. The pipeline sets it.")
    return options


def _checked(model: type[Section], options: Mapping[str, Any], file: Path, key: str) -> Section:
    try:
        return resolve(model, options)
    except InputError as error:
        raise InputError(f"Under `{key}` in {file.name}, {error}") from None


def _shared_history(run: Mapping[str, Any], score: Mapping[str, Any], file: Path) -> Path | str:
    """Return the one contact history of all steps. Either section may name it."""
    places = {section["contacts"] for section in (run, score) if "contacts" in section}
    if len(places) > 1:
        raise InputError(f"{file.name} names two contact histories. Give `contacts` only once.")
    place: Path | str = places.pop() if places else file.parent / "churnflow-contacts"
    if isinstance(place, Path) and place.name == "none":
        raise InputError(
            f"{file.name}: a pipeline needs the contact history, or it would call its own controls"
            " and learn from those whom it saved. Take `contacts: none` out."
        )
    return place


def _check_placeholders(paths: list[object], file: Path) -> None:
    for path in paths:
        own = str(path).removeprefix(str(file.parent))
        # ${NAME} in a URL is an environment variable.
        for placeholder in re.findall(r"(?<!\$)\{[^{}]*\}", own):
            if placeholder != AS_OF:
                raise InputError(
                    f"{file.name} has the placeholder {placeholder}. The only one is {AS_OF}."
                )


def _check_files(run: RunOptions, score: ScoreOptions, file: Path) -> None:
    if isinstance(score.output, Path) and not score.output.is_dir():
        check_output(file.parent / score.output.name)  # its own folder may not exist yet
    inputs = {"exclude": score.exclude, "lists": run.lists, "test": [run.test]}
    for name, sources in inputs.items():
        for source in sources:
            is_one_path = isinstance(source, Place) and not WILDCARD.search(str(source))
            if is_one_path and not is_file_there(str(source)):
                raise InputError(f"{file.name}: `{name}` names {source}, which does not exist.")


def _digest(content: object) -> str:
    return blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=8).hexdigest()
