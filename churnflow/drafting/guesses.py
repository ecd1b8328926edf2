"""Which column is the customer's id, and what each table is."""

import re
from collections import Counter
from typing import Any, TypeAlias

from churnflow.drafting.profiles import Profile, words
from churnflow.errors import InputError
from churnflow.features.doubts import RARE, seems_rewritten
from churnflow.features.events import AMOUNT_NAME
from churnflow.io.headers import find, listing

Keys: TypeAlias = dict[str, Any]

CUSTOMER = r"cust|client|household|member|subscriber|user|account|patient|donor|buyer|person"
CONTRACT = r"subscr|contract|polic|plan|member|licen|lease|agreement"
START = r"start|begin|from|effective"
ENTERED = r"creat|open|sign|join|order"
END = r"\bend|expir|until|\bto\b"
CANCELLED = r"cancel|terminat|churn|closed|left|laps"
LATER = rf"{END}|{CANCELLED}|birth|dob|due|updat|modif|resol|ship|trial"


def customer_id(profiles: dict[str, Profile]) -> str:
    """The id that most tables have. A name such as `customer_id` counts for more."""
    tables = Counter(name for each in profiles.values() for name in {*each.ids, *each.references})
    scores = {
        name: (bool(re.search(CUSTOMER, words(name))), "id" in words(name), count)
        for name, count in sorted(tables.items())
        if words(name) != "id"
    }
    if not scores:
        raise InputError(f"No column of {listing(profiles)} looks like a customer's id. Set --id.")
    return max(scores, key=scores.__getitem__)


def guess_tables(profiles: dict[str, Profile], id: str) -> dict[str, Keys]:
    """The keys of each table that reaches a customer, or describes one that does."""
    owners = {each.references.get(id) for each in profiles.values()}
    tables: dict[str, Keys] = {}
    for name, table in profiles.items():
        is_owner = name in owners or (table.key and _refers(id, table))
        if own := find(id, list(table.kinds)) or (is_owner and table.key):
            tables[name] = ({} if own == id else {"id": own}) | _dates(table, own)
    for _ in profiles:  # a parent may have a parent
        for name in [name for name in profiles if name not in tables]:
            if keys := _as_child(profiles[name], profiles, tables):
                tables[name] = keys
    for _ in profiles:
        for name in [name for name in profiles if name not in tables]:
            if keys := _as_lookup(profiles[name], profiles, tables):
                tables[name] = keys
    for name, keys in tables.items():
        roles = set(map(str, keys.values()))
        drop = [
            column
            for column, kind in profiles[name].kinds.items()
            if column not in roles and seems_rewritten(column, kind == "date" and "date" in keys)
        ]
        keys |= {"drop": drop} if drop else {}
    return {name: keys for name, keys in tables.items() if _is_usable(profiles[name], tables, id)}


def guess_label(profiles: dict[str, Profile], tables: dict[str, Keys]) -> Keys:
    """The longest table of contracts, or else the longest log, preferably one with amounts."""
    logs = [name for name, keys in tables.items() if "date" in keys and "describes" not in keys]
    if not logs:
        raise InputError(f"None of {listing(profiles)} has both a customer and a date.")
    contracts = [name for name in logs if {"term_end", "cancelled"} & set(tables[name])]
    if contracts:
        name = max(contracts, key=lambda n: (bool(re.search(CONTRACT, words(n))), profiles[n].rows))
        return {"table": name, "kind": "contract", "grace": 30}
    amounts = {name: profiles[name].of_kind("number", AMOUNT_NAME.pattern) for name in logs}
    name = max(logs, key=lambda name: (bool(amounts[name]), profiles[name].rows))
    return {"table": name, "kind": "churn"} | _first(amount=amounts[name])


def _first(**candidates: list[str]) -> Keys:
    return {key: names[0] for key, names in candidates.items() if names}


def _dates(table: Profile, id: str | None = None) -> Keys:
    """A table with one row a customer has no date, unless it holds contracts."""
    dates = [name for name in table.of_kind("date") if not re.search(LATER, words(name))]
    starts = [name for kind in (START, ENTERED) for name in dates if re.search(kind, words(name))]
    keys = _first(date=starts or dates)
    ends = sorted(table.of_kind("date", END), key=lambda name: "trial" in words(name))
    cancellations = table.of_kind("date", CANCELLED)
    is_single = id in table.unique
    if keys and id and (is_single or re.search(CONTRACT, words(table.name))):
        if ends and not cancellations and (is_single or table.blank[ends[0]] > RARE):
            ends, cancellations = [], ends
        ending = _first(term_end=ends, cancelled=cancellations)
        return keys | ending if ending or not is_single else {}
    return keys


def _refers(column: str, table: Profile) -> bool:
    """Whether a column is named after a table's key, as `order_id` is after `orders.id`."""
    name, key = words(column), words(table.key or "")
    if key != "id":
        return name == key
    return name.endswith(" id") and words(table.name).startswith(name[:-3].removesuffix("y"))


def _link(table: Profile, other: Profile) -> str | None:
    declared = [column for column, name in table.references.items() if name == other.name]
    named = [column for column in table.kinds if _refers(column, other)]
    return next(iter(declared + named), None) if other.key else None


def _as_child(table: Profile, profiles: dict[str, Profile], tables: dict[str, Keys]) -> Keys:
    for name in tables:
        parent = profiles[name]
        if column := _link(table, parent):
            tables[name] = {"key": parent.key} | tables[name]
            return _dates(table) | {"parent": name} | _foreign_key(column, parent)
    return {}


def _as_lookup(table: Profile, profiles: dict[str, Profile], tables: dict[str, Keys]) -> Keys:
    links = {name: column for name in tables if (column := _link(profiles[name], table))}
    if not links:
        return {}
    column = next(iter(links.values()))
    described = [name for name in links if links[name] == column]
    dates = _dates(table) if any("date" not in tables[name] for name in described) else {}
    return {"key": table.key} | dates | {"describes": described} | _foreign_key(column, table)


def _foreign_key(column: str, other: Profile) -> Keys:
    return {} if column == other.key and words(column) != "id" else {"foreign_key": column}


def _is_usable(table: Profile, tables: dict[str, Keys], id: str) -> bool:
    """Rows that have no date, and are not one a customer, cannot be placed in time."""
    keys = tables[table.name]
    is_dated = any(
        table.name in each.get("describes", ()) and "date" in each for each in tables.values()
    )
    return (
        is_dated
        or bool({"date", "describes", "parent", "key"} & set(keys))
        or keys.get("id", id) in table.unique
    )
