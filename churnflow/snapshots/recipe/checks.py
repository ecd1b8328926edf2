"""Whether a recipe's keys fit together, before any table is read."""

import re
from graphlib import CycleError, TopologicalSorter

from churnflow.errors import InputError, did_you_mean
from churnflow.options.snapshot import LabelOptions
from churnflow.snapshots.recipe.model import Recipe, TableRecipe

UNIT_PRICE = re.compile(r"(?i)unit.?price|price.?(per|each)")

LABEL_KEYS = {
    "contract": {"grace", "due", "where", "revenue", "durations"},
    "event": {"active", "where", "durations"},
}
"""The keys that each kind of label takes. A label of purchases takes those of `LabelOptions`."""


def check_recipe(recipe: Recipe) -> None:
    for name, table in recipe.tables.items():
        _check_table(name, table)
    _check_links(recipe.tables)
    _check_keys(recipe.tables)
    _check_label(recipe)


def _check_table(name: str, table: TableRecipe) -> None:
    if table.is_contract and not table.date:
        raise InputError(f"Table {name!r} holds contracts. Give it `date`, the day each starts.")
    if (table.notice or table.trial_end) and not table.is_contract:
        raise InputError(
            f"Table {name!r} has a `notice` or a `trial_end`, so it needs the day on which each "
            "contract ends, as `cancelled` or `term_end`."
        )
    if table.version and not table.key and (table.date or table.parent):
        raise InputError(
            f"Table {name!r} has a `version`, so it needs a `key`, the column that the versions of "
            "a row share."
        )
    if table.describes and (table.parent or table.is_contract or not table.key):
        raise InputError(
            f"Table {name!r} describes another, so it needs a `key`, the column that the two "
            "share, and cannot have `parent`, `term_end` or `cancelled`."
        )


def _check_links(tables: dict[str, TableRecipe]) -> None:
    needs: dict[str, set[str]] = {name: set() for name in tables}
    for name, table in tables.items():
        for other in filter(None, [table.parent, *table.describes]):
            if other not in tables:
                found = f"Table {name!r} names a table {other!r} that is not there."
                raise InputError(found + (did_you_mean(other, tables) or " Add it to `tables`."))
        for other in table.describes:
            needs[other].add(name)
        if table.parent:
            needs[name].add(table.parent)
            if not tables[table.parent].key or tables[table.parent].describes:
                raise InputError(
                    f"Table {table.parent!r} is the parent of {name!r}, so it needs a `key`, the "
                    "column that the two share, and cannot be a lookup."
                )
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise InputError(f"The tables lead in a circle: {circle}. Remove one link.") from None


def _check_keys(tables: dict[str, TableRecipe]) -> None:
    for name, table in tables.items():
        key = tables[table.parent].key if table.parent else table.describes and table.key
        if str(key).lower() == "id" and not table.foreign_key:
            raise InputError(
                f"Table {name!r} is joined by a `key` named {key!r}, which would match one table's "
                "own ids with another's. Name the column that refers to it in `foreign_key`."
            )


def _check_label(recipe: Recipe) -> None:
    label, table = recipe.label, recipe.tables.get(recipe.label.table)
    if table is None or table.describes:
        raise InputError(
            f"The label's table {label.table!r} must be one of the recipe's contracts or events."
            + (did_you_mean(label.table, recipe.tables) if table is None else "")
        )
    if label.durations and label.is_of_purchases:
        raise InputError(
            "The label 'duration' needs a recipe with contracts, or with events such as"
            " cancellations: a log does not say on which day a customer left. For a shop, use"
            " --label spend."
        )
    if (label.kind == "contract") != table.is_contract:
        raise InputError(
            f"The label {label.kind!r} does not fit table {label.table!r}. A table with `term_end` "
            "or `cancelled` in a recipe takes `contract`, and a log takes churn, partial, spend, "
            "next or event."
        )
    if label.due and not table.term_end:
        raise InputError(f"--due needs contracts with a `term_end`, and {label.table!r} has none.")
    allowed = {"table", "kind", *LABEL_KEYS.get(label.kind, LabelOptions.model_fields)}
    if unused := sorted(label.model_dump(exclude_defaults=True).keys() - allowed):
        raise InputError(f"`{unused[0]}` has no meaning for the label {label.kind!r}. Remove it.")
    if label.kind == "spend" and label.amount is None:
        raise InputError("The label 'spend' needs each line's amount: name its column in `amount`.")
    if label.kind == "spend" and UNIT_PRICE.search(label.amount or ""):
        raise InputError(
            f"{label.amount!r} is the price of one item, and spend needs what each line came to."
            " Add a column of the price times the quantity, and give that as the amount."
        )
    if label.category is None and (label.kind == "next" or label.category_digits):
        raise InputError("--label next and --category-digits need a column: set --category.")
