"""From YAML, a dict or the flags for a single log, to a checked `Recipe`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from churnflow.errors import InputError, did_you_mean
from churnflow.io.lake.catalog import is_folder, is_one_table, table_name, tables_in
from churnflow.options.base import flag
from churnflow.options.config import expectation, read_yaml
from churnflow.options.files import FileOptions
from churnflow.options.snapshot import LabelOptions, SnapshotOptions
from churnflow.options.source import Database, Frame, Place, S3Path, Source, at_url, relative_to
from churnflow.redaction import without_secrets
from churnflow.snapshots.recipe.checks import check_recipe
from churnflow.snapshots.recipe.model import Label, Recipe, SingleLog, TableRecipe


def read_recipe(source: Source | None, options: SnapshotOptions) -> Recipe:
    """The recipe that the options name, or that of a single log. `source` replaces a recipe's.

    >>> log = {"id": "customer", "date": "day", "amount": "price"}
    >>> read_recipe(Path("sales.csv"), SnapshotOptions(**log)).label.kind
    'churn'
    """
    given = {name: getattr(options, name) for name in options.model_fields_set}
    if options.recipe is None:
        written, folder = _of_single_log(source, options), Path()
    elif options.date:
        raise InputError("--date is for a single log. In a recipe, give each table its date.")
    elif isinstance(options.recipe, Path):
        written, folder = read_yaml(options.recipe, "recipe"), options.recipe.parent
    else:
        written, folder = options.recipe, Path()
    model = SingleLog if options.recipe is None else Recipe
    try:
        recipe = model(**_completed(_without_blanks(written), given, source, folder))
    except ValidationError as error:
        raise InputError(without_secrets(_explain(error))) from None
    check_recipe(recipe)
    return recipe


def in_recipe_words(message: str) -> str:
    """A reader's message, with the keys of a table in place of the flags that it names.

    >>> in_recipe_words("Set --date-order dmy.")
    'Set `date_order` dmy.'
    """
    for name in FileOptions.model_fields:
        message = message.replace(flag(name), f"`{name}`")
    return message


def _of_single_log(source: Source | None, options: SnapshotOptions) -> dict[str, Any]:
    needed = {"log": source, "id": options.id, "date": options.date, "amount": options.amount}
    for name, value in needed.items():
        if value is None:
            raise InputError(
                f"{name!r} is required. Give it directly (see --help) or in --config, or describe "
                "several tables in a --recipe."
            )
    name = getattr(source, "name", "")
    return {"tables": {name: {"source": source, "date": options.date}}, "label": {"table": name}}


def _without_blanks(value: Any) -> Any:
    """YAML is read as text, so that 007 stays an id. This gives its spellings of nothing back."""
    if isinstance(value, Mapping):
        return {name: _without_blanks(item) for name, item in value.items()}
    return None if isinstance(value, str) and value in ("", "null", "~") else value


def _mapping(value: object, what: str, example: str) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"In the recipe, write {what} as {example}.")
    items = (value or {}).items()
    return {str(key).replace("-", "_"): item for key, item in items if item is not None}


def _completed(
    written: Mapping[str, Any], given: dict[str, Any], source: Source | None, folder: Path
) -> dict[str, Any]:
    """The written recipe under the flags, with each table given what all have in common."""
    recipe = _mapping(written, "the keys", "key: value")
    flags = ("id", "horizon", *FileOptions.model_fields)
    recipe |= {name: given[name] for name in flags if name in given}
    shared = {name: recipe.pop(name) for name in FileOptions.model_fields if name in recipe}
    default = recipe.pop("source", None)
    default = source or (_located(default, "source", folder) if default else folder)
    if "id" not in recipe:
        raise InputError("The recipe needs `id`, the name of the customer's id column.")
    if not isinstance(recipe.get("tables"), Mapping) or not recipe["tables"]:
        raise InputError("The recipe needs `tables`, each on a line as `orders: {date: day}`.")
    tables = {}
    for name, keys in recipe["tables"].items():
        table = {"id": recipe["id"]} | shared | _mapping(keys, f"table {name!r}", "{date: day}")
        own = _located(table["source"], name, folder) if "source" in table else default
        choice = table.pop("table", None), table.pop("query", None)
        tables[name] = table | {"source": _table_at(own, name, *choice, is_own="source" in table)}
    if isinstance(recipe.get("cutoffs"), Mapping):
        recipe["schedule"] = _mapping(recipe.pop("cutoffs"), "cutoffs", "")
    elif isinstance(recipe.get("cutoffs"), list | tuple):
        recipe["cutoffs"] = list(map(str, recipe["cutoffs"]))
    return recipe | {"tables": tables, "label": _label(recipe.get("label"), tables, given)}


def _label(written: object, tables: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The written label under the flags. A recipe's only table of contracts is its default."""
    label = _mapping(written, "the label", "{table: subscriptions, kind: contract, grace: 30}")
    label |= {name: given[name] for name in LabelOptions.model_fields if name in given}
    if given.get("label") == "duration":
        label["durations"] = True
    elif given.get("label", "none") != "none":
        label |= {"kind": given["label"], "durations": False}
    if label.get("kind") == "duration":
        # It is a form of the label that the table has anyway.
        label["durations"] = True
        del label["kind"]
    contracts = [name for name, keys in tables.items() if {"term_end", "cancelled"} & set(keys)]
    if len(contracts) == 1:
        label.setdefault("table", contracts[0])
    return {"kind": "contract" if label.get("table") in contracts else "churn"} | label


def _located(value: Any, name: str, folder: Path) -> Source:
    if isinstance(value, str | PathLike):
        place = relative_to(folder, str(value))
        return place if isinstance(place, Path) else at_url(place)
    return value if isinstance(value, S3Path | Frame | Database) else Frame(value, name)


def _table_at(
    place: Source, name: str, table: str | None, query: str | None, *, is_own: bool
) -> Source:
    """The table of this name in a database or a folder. Any other place is the table itself."""
    if table and query:
        raise InputError(f"Table {name!r} has both `table` and `query`. Keep one.")
    if isinstance(place, Database) and not (place.table or place.query):
        return Database(place.url, None if query else table or name, query)
    if isinstance(place, Place) and not query and is_folder(place):
        return _in_folder(place, name, table, is_own)
    if table or query:
        raise InputError(f"Table {name!r} has a `table` or `query`, so its `source` must be a URL.")
    return place


def _in_folder(folder: Place, name: str, table: str | None, is_own: bool) -> Place:
    """The table of this name in a folder, or the folder itself if that is the table.

    `is_own` says that the folder is this table's `source`, and not the whole recipe's.
    """
    # In orders/, the file orders.parquet is only a part if orders_2.parquet lies beside it.
    if (
        not table
        and table_name(folder.absolute().name) == table_name(name)
        and is_one_table(folder)
    ):
        return folder
    name = table or name
    if found := tables_in(folder, name):
        return found[name]
    if not table and is_own:
        return folder
    raise InputError(
        f"Table {name!r} is not in the folder {folder}.{did_you_mean(name, tables_in(folder))} "
        "Give it, or the recipe, a `source`: a file, a folder of Parquet files or a database's URL."
    )


def _explain(error: ValidationError) -> str:
    """One of pydantic's findings in the recipe's words."""
    # A misspelt key comes first, since it also explains why the right one is missing.
    problem = max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")
    path = [str(step) for step in problem["loc"]]
    where, key, keys = "The recipe", path[0], ["source", *Recipe.model_fields]
    if path[0] == "tables" and len(path) > 2:
        where, key = f"Table {path[1]!r}", path[2]
        keys = ["table", "query", *TableRecipe.model_fields]
    elif path[0] == "label" and len(path) > 1:
        where, key, keys = "The recipe's `label`", path[1], list(Label.model_fields)
    elif path[0] == "schedule" and len(path) > 1:
        where, key, keys = "The recipe's `cutoffs`", path[1], ["from", "to", "every"]
    if problem["type"] == "missing":
        return f"{where} needs `{key}`."
    if problem["type"] == "extra_forbidden":
        elsewhere = " It belongs in `label`." if key in Label.model_fields else ""
        advice = elsewhere or did_you_mean(key, keys) or f" Its keys are {', '.join(keys)}."
        return f"{where} has no key `{key}`.{advice}"
    return f"{where}: `{key}` cannot be {problem['input']!r}: {expectation(problem)}."
