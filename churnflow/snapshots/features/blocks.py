"""A recipe's table as a block of the snapshot's columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa

from churnflow.feature_names import Feature
from churnflow.io.headers import listing
from churnflow.snapshots.cover import paid_contracts
from churnflow.snapshots.features.contracts import OF_TERMS, contract_features
from churnflow.snapshots.features.events import Features, customer_features, event_features
from churnflow.snapshots.features.levels import MOST_LEVELS, Level, frequent_levels
from churnflow.snapshots.features.undated import has_undated_terms, undated_fields
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Field, Store, Table
from churnflow.snapshots.timeline import Rows

MOST_FIELDS = {"number": 10, "date": 5, "category": 10, "id": 5}
"""So many columns of each kind are used of a table with a date. Each makes up to ten features."""


class Block:
    """A table's columns in the snapshot. Only its rows before `anchor` choose which there are."""

    def __init__(self, customers: Customers, table: Table, anchor: int) -> None:
        store, self.name = customers.store, table.name
        self._levels: list[Level] = []
        if table.dated:
            past = store.view(f"FROM {table.relation} WHERE id IS NOT NULL AND time < {anchor}")
            levels = frequent_levels(store, table, past, anchor)
            usable = _fields_by_age(store, table, past, anchor)
            table = replace(table, fields=_chosen_fields(store, table, usable, levels))
            self._levels = [each for each in levels if each.field in table.fields][:MOST_LEVELS]
        self._table, self._undated = table, undated_fields(store, table)
        self._has_undated_terms = has_undated_terms(store, table)

        # Rows are sorted by these columns. What may be filled in later comes last, where it cannot
        # change the order of the cells that were there at a cutoff.
        fixed = [each.column for each in (*table.of_kind("number"), *table.of_kind("category"))]
        later = [each.column for each in (*table.of_kind("date"), *table.of_kind("id"))]
        relation = table.relation
        if table.recipe.is_contract:
            relation = paid_contracts(store, table)
            later = ["term_end", "cancelled", *later, "notice", "superseded"]
        time = ["time"] if table.dated else []
        self.cells_of = customers.arrange(relation, [*time, *fixed, *later])

    @property
    def features(self) -> Callable[[pa.Table, Rows], Features]:
        """The function from a batch's cells to its features. It may be sent to a worker."""
        # The source may be a whole DataFrame, or a URL with a password.
        table = replace(self._table, recipe=self._table.recipe.model_copy(update={"source": None}))
        if table.recipe.is_contract:
            return partial(contract_features, table)
        if table.dated:
            return partial(event_features, table, self._levels)
        return partial(customer_features, table)

    def undated_pattern(self, feature: Feature) -> str | None:
        """None, unless the feature is made of a column that may have been rewritten.

        It is then the pattern, with one *, that its like share, or "" if they share none.
        """
        if feature.aggregate in OF_TERMS and self._has_undated_terms:
            return ""
        if field := self._undated.get(feature.column):
            has_many = self._table.dated and field.kind != "date"
            return f"{self.name}_{field.name}_*" if has_many else ""
        # A level's amount is made of two columns, and has no aggregate in its name.
        for name in self._undated:
            if feature.level.endswith(f"_{name}") and not feature.aggregate:
                return replace(feature, column="*", level=name).name
        return None


def _fields_by_age(store: Store, table: Table, events: str, anchor: int) -> list[Field]:
    """The fields that have a value before `anchor`, in the order in which they first had one."""
    filled = [
        f"{field.column} < {anchor}" if field.kind == "date" else f"{field.column} IS NOT NULL"
        for field in table.fields
    ]
    firsts = "".join(f", floor(min(time) FILTER ({test}))" for test in filled)
    _, *days = store.row(f"SELECT count(*){firsts} FROM {events}")
    found = {field: day for field, day in zip(table.fields, days, strict=True) if day is not None}
    return sorted(found, key=found.__getitem__)


def _chosen_fields(
    store: Store, table: Table, usable: list[Field], levels: list[Level]
) -> tuple[Field, ...]:
    """The fields that features are made of, with a warning about the others.

    The oldest of each kind are kept, so that a later snapshot has the columns of an earlier one.
    """
    frequent = list(dict.fromkeys(level.field for level in levels))
    rare = [each for each in usable if each.kind == "category" and each not in frequent]
    candidates = {kind: [each for each in usable if each.kind == kind] for kind in MOST_FIELDS}
    candidates["category"] = frequent
    if not table.recipe.is_contract:  # rare codes, like ids, can at least be counted
        candidates["id"] += [each for each in rare if not each.texts.is_prose]
    kinds = {each: kind for kind, most in MOST_FIELDS.items() for each in candidates[kind][:most]}
    beyond = [each for fields in candidates.values() for each in fields if each not in kinds]
    unused = {
        "The table has more columns than features are made of. Name others in `drop`": beyond,
        "They have no value before the first cutoff": set(table.fields) - set(usable),
        "None of their values is frequent before the first cutoff": [
            each for each in rare if each not in candidates["id"] and not _is_own_id(each, table)
        ],
    }
    for reason, fields in unused.items():
        if names := sorted(each.name for each in fields):
            text = f"Table {table.name!r}: no feature is made of {listing(names)}. {reason}."
            store.warn("unused_columns", text)
    return tuple(replace(each, kind=kinds[each]) for each in table.fields if each in kinds)


def _is_own_id(field: Field, table: Table) -> bool:
    return len(field.texts.by_code) == table.rows and not field.texts.is_prose
