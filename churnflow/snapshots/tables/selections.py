"""What a source need not send of a recipe's table, because no snapshot could depend on it."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from churnflow.io.headers import fold
from churnflow.io.selection import Days, OneOf, Selection
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.expressions import Comparison
from churnflow.snapshots.tables.fields import CURRENCY_COLUMNS
from churnflow.snapshots.tables.versions import ENDS

LABEL_ROLES = ("amount", "quantity", "category", "revenue")
MARGIN = timedelta(days=1)
"""The source may count days in another time zone."""
ISO_DAY = re.compile(r"(19|20)\d\d-\d\d-\d\d\b")
WORD = re.compile(r"(?!(t|f|y|n|true|false|yes|no)$)[a-z][\w -]*", re.ASCII | re.IGNORECASE)
"""A text that can only equal a cell that is spelled so, as a number or a truth need not."""


def selection_of(
    recipe: Recipe, name: str, until: float, event_columns: Collection[str] | None
) -> Selection:
    """The columns and rows of a table that are used. The last two arguments are `Limits`."""
    table, named = recipe.tables[name], _named_columns(recipe, name)
    selection = Selection(without=frozenset(each for each in table.drop if fold(each) not in named))
    is_of_events = table.date and not (table.is_contract or table.describes)
    if recipe.is_single_log or (is_of_events and event_columns is not None):
        only = frozenset([*named, *CURRENCY_COLUMNS, *(event_columns or ())])
        selection = replace(selection, only=only)
    computed = set(map(fold, table.columns))
    tests = [each for each in _filters(recipe, name) if fold(each.column) not in computed]
    if table.date and fold(table.date) not in computed:
        selection = replace(selection, days=_days(table.date, tests, until))
    filters = [
        OneOf(each.column, each.values)
        for each in tests
        if each.operator == "in" and all(map(WORD.fullmatch, each.values))
    ]
    return replace(selection, filters=tuple(filters))


def either(selections: list[Selection]) -> Selection:
    """A selection that leaves out only what each of these does."""
    first = selections[0]
    if all(each == first for each in selections):
        return first
    days = first.days if all(each.days == first.days for each in selections) else None
    return Selection(
        without=first.without.intersection(*(s.without for s in selections)), days=days
    )


def _named_columns(recipe: Recipe, name: str) -> set[str]:
    """The folded names of the columns that may have a role, or that some SQL reads."""
    table, computed = recipe.tables[name], Computed(recipe, name)
    names = [table.id, table.date, table.version, *(getattr(table, role) for role in ENDS)]
    names += [key for each in recipe.tables.values() for key in (each.key, each.foreign_key)]
    names += [getattr(recipe.label, role) for role in LABEL_ROLES]
    for expression in filter(None, [computed.where, computed.counts, *computed.columns.values()]):
        names += expression.inputs
    return {fold(each) for each in names if each}


def _filters(recipe: Recipe, name: str) -> list[Comparison]:
    """The tests of a table's `where`, if nothing needs the rows that it rejects.

    Mostly something does. They show when the data ends, which version of a key is the latest,
    and whether a filter or a table of customers has picked its rows by their outcome.
    """
    table, where = recipe.tables[name], Computed(recipe, name).where
    if not (where and name == recipe.label.table and recipe.label.is_of_purchases):
        return []
    others = [each for other, each in recipe.tables.items() if other != name]
    is_checked = any(each.where or not (each.date or each.describes) for each in others)
    if is_checked or table.key or table.version or table.parent:
        return []
    fixed = {fold(column) for column in (table.date, *table.keep) if column}
    return where.comparisons if set(map(fold, where.inputs)) <= fixed else []


def _days(column: str, tests: list[Comparison], until: float) -> Days | None:
    bounds: dict[str, list[date]] = {"from": [], "to": []}
    if np.isfinite(until):
        bounds["to"].append(date(1970, 1, 1) + timedelta(days=until))
    for test in tests:
        is_bound = test.operator in bounds and fold(test.column) == fold(column)
        if is_bound and (day := ISO_DAY.match(test.values[0])):
            with suppress(ValueError):  # Evaluating the `where` will say that it is no day.
                bounds[test.operator].append(date.fromisoformat(day[0]))
    first = max(bounds["from"]) - MARGIN if bounds["from"] else None
    last = min(bounds["to"]) + MARGIN if bounds["to"] else None
    return Days(column, first, last) if first or last else None
