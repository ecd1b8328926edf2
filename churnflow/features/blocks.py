"""A recipe's table as a block of the snapshot's columns, chosen from rows before one day."""

import numpy as np

from churnflow.features.contracts import contract_features
from churnflow.features.customers import Customers
from churnflow.features.events import Chosen, Named, customer_features, event_features
from churnflow.features.levels import MOST_LEVELS, frequent_levels
from churnflow.features.store import Field, Store, Table
from churnflow.features.timeline import Rows
from churnflow.io.headers import listing

MOST_FIELDS = {"number": 10, "date": 5, "category": 10}
"""Of each kind in a table with a date. Each makes up to ten features."""


class Block:
    def __init__(self, customers: Customers, table: Table, anchor: int) -> None:
        self.table = table
        chosen = self.chosen = _choose(customers.store, table, anchor)
        columns = [field.column for field in (*chosen.numbers, *chosen.categories)]
        # What may be filled in later comes last, where it cannot change the order of other cells.
        columns += ["term_end", "cancelled"] if table.recipe.is_contract else []
        columns += [field.column for field in chosen.dates]
        self._rows_of = (
            customers.arrange(table.relation, ["time", *columns], "time IS NOT NULL")
            if table.dated
            else customers.arrange(table.relation, columns)
        )

    def features(self, batch: range, rows: Rows) -> Named:
        cells = self._rows_of(batch)
        if self.table.recipe.is_contract:
            return contract_features(self.table, self.chosen, cells, rows)
        return (event_features if self.table.dated else customer_features)(self.chosen, cells, rows)


def _choose(store: Store, table: Table, anchor: int) -> Chosen:
    if not table.dated:
        numbers, dates, categories = map(table.of_kind, MOST_FIELDS)
        return Chosen(table.name, numbers, dates, categories)
    events = store.create("VIEW", f"FROM {table.relation} WHERE id IS NOT NULL AND time < {anchor}")
    first_days = _first_days(store, table, events, anchor)
    levels = frequent_levels(store, table, events, anchor)
    # Those that came first are kept, so that a later snapshot has the columns of an earlier one.
    usable = sorted(first_days, key=first_days.__getitem__)
    candidates = {
        "number": [field for field in usable if field.kind == "number"],
        "date": [field for field in usable if field.kind == "date"],
        "category": list(dict(levels)),
    }
    kept = [field for kind, most in MOST_FIELDS.items() for field in candidates[kind][:most]]
    beyond = [field for fields in candidates.values() for field in fields if field not in kept]
    reasons = {
        "The table has more columns than features are made of. Name others in `drop`": beyond,
        "They have no value before the first cutoff": set(table.fields) - set(usable),
        "None of their values is frequent before the first cutoff": {
            field for field in usable if field.kind == "category"
        }
        - set(candidates["category"]),
    }
    store.warnings += [
        f"Table {table.name!r}: no feature is made of {listing(sorted(f.name for f in fields))}. "
        f"{reason}."
        for reason, fields in reasons.items()
        if fields
    ]
    by_kind = ([field for field in table.of_kind(kind) if field in kept] for kind in MOST_FIELDS)
    numbers, dates, categories = by_kind
    levels = [level for level in levels if level[0] in kept][:MOST_LEVELS]
    return Chosen(table.name, numbers, dates, categories, levels)


def _first_days(store: Store, table: Table, events: str, anchor: int) -> dict[Field, float]:
    """When each column first had a value."""
    filled = [
        f"{field.column} < {anchor}" if field.kind == "date" else f"{field.column} IS NOT NULL"
        for field in table.fields
    ]
    firsts = "".join(f", min(time) FILTER ({test})" for test in filled)
    _, *days = store.row(f"SELECT count(*){firsts} FROM {events}")
    pairs = zip(table.fields, days, strict=True)
    return {field: np.floor(day) for field, day in pairs if day is not None}
