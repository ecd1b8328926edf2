"""A recipe's table as a block of the snapshot's columns, chosen from rows before one day."""

import numpy as np

from churnflow.io.headers import listing
from churnflow.notices import Notice
from churnflow.snapshots.features.contracts import contract_features, past_trials
from churnflow.snapshots.features.events import Chosen, Named, customer_features, event_features
from churnflow.snapshots.features.levels import MOST_LEVELS, frequent_levels
from churnflow.snapshots.features.undated import TERM_END, undated_columns
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Field, Store, Table
from churnflow.snapshots.timeline import Rows

MOST_FIELDS = {"number": 10, "date": 5, "category": 10, "id": 5}
"""Of each kind in a table with a date. Each makes up to ten features."""
OF_A_DATE = ("days_since", "count_without", "running_with")
OF_TERMS = ("days_to_term_end", "days_to_first_term_end", "term_days", "open_ended")


class Block:
    def __init__(self, customers: Customers, table: Table, anchor: int) -> None:
        store, self.table = customers.store, table
        chosen = self.chosen = _choose(store, table, anchor)
        self._undated = undated_columns(store, table, chosen)
        columns = [field.column for field in (*chosen.numbers, *chosen.categories)]
        later = [field.column for field in (*chosen.dates, *chosen.ids)]
        relation = table.relation
        if table.recipe.is_contract:
            relation = past_trials(store, table)
            later = ["term_end", "cancelled", *later, "notice", "superseded"]
        # What may be filled in later comes last, where it cannot change the order of other cells.
        self._rows_of = (
            customers.arrange(relation, ["time", *columns, *later], "time IS NOT NULL")
            if table.dated
            else customers.arrange(relation, [*columns, *later])
        )

    def features(self, batch: range, rows: Rows) -> Named:
        cells = self._rows_of(batch)
        if self.table.recipe.is_contract:
            return contract_features(self.table, self.chosen, cells, rows)
        return (event_features if self.table.dated else customer_features)(self.chosen, cells, rows)

    def undated_prefix(self, feature: str) -> str | None:
        """If a feature is made of an undated column, what the names of all such start with.

        That is the empty text where they share no start.
        """
        chosen, table = self.chosen, f"{self.table.name}_" if self.table.dated else ""
        plain = (*chosen.numbers, *chosen.categories, *chosen.ids)
        by_name = {f"{table}{how}_{f.name}": f.column for f in chosen.dates for how in OF_A_DATE}
        by_name |= {table + name: TERM_END for name in OF_TERMS}
        if not self.table.dated:
            by_name |= {field.name: field.column for field in plain}
        if feature in by_name:
            return "" if by_name[feature] in self._undated else None
        by_prefix = {f"{table}{field.name}_": field.column for field in plain}
        prefix = max(filter(feature.startswith, by_prefix), key=len, default="")
        return prefix if by_prefix.get(prefix) in self._undated else None


def _choose(store: Store, table: Table, anchor: int) -> Chosen:
    if not table.dated:
        numbers, dates, categories, _ = map(table.of_kind, MOST_FIELDS)
        return Chosen(table.name, numbers, dates, categories)
    events = store.create("VIEW", f"FROM {table.relation} WHERE id IS NOT NULL AND time < {anchor}")
    first_days = _first_days(store, table, events, anchor)
    levels = frequent_levels(store, table, events, anchor)
    # Those that came first are kept, so that a later snapshot has the columns of an earlier one.
    usable = sorted(first_days, key=first_days.__getitem__)
    rare = [each for each in usable if each.kind == "category" and each not in dict(levels)]
    countable = [each for each in usable if each.kind == "id"]
    if not table.recipe.is_contract:
        countable += [each for each in rare if not each.texts.is_prose]
    candidates = {
        "number": [field for field in usable if field.kind == "number"],
        "date": [field for field in usable if field.kind == "date"],
        "category": list(dict(levels)),
        "id": countable,
    }
    kept = [field for kind, most in MOST_FIELDS.items() for field in candidates[kind][:most]]
    beyond = [field for fields in candidates.values() for field in fields if field not in kept]
    reasons = {
        "The table has more columns than features are made of. Name others in `drop`": beyond,
        "They have no value before the first cutoff": set(table.fields) - set(usable),
        "None of their values is frequent before the first cutoff": [
            each for each in rare if each not in countable and not _is_own_id(each, table)
        ],
    }
    for reason, fields in reasons.items():
        if names := sorted(each.name for each in fields):
            text = f"Table {table.name!r}: no feature is made of {listing(names)}. {reason}."
            store.warnings.append(Notice("unused_columns", text))
    by_kind = (
        [field for field in table.fields if field in fields and field in kept]
        for fields in candidates.values()
    )
    numbers, dates, categories, ids = by_kind
    levels = [level for level in levels if level[0] in kept][:MOST_LEVELS]
    return Chosen(table.name, numbers, dates, categories, levels, ids)


def _is_own_id(field: Field, table: Table) -> bool:
    return len(field.texts.by_code) == table.rows and not field.texts.is_prose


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
