"""Rows with one key are versions of one thing, and become one row."""

from dataclasses import replace

from churnflow.errors import InputError
from churnflow.snapshots.tables.store import Store, Table

MOST_CONFLICTS = 0.2
"""Where more of the keys have rows with different days or numbers, they are different things."""
FEWEST_TWINS = 20
ENDS = ("term_end", "cancelled", "notice", "trial_end")


def one_row_a_key(store: Store, table: Table, until: float) -> Table:
    """The table with one row for each key. Versions from `until` on are not yet written."""
    recipe, columns = table.recipe, store.sql(f"FROM {table.relation}").columns
    if recipe.cancelled and not (recipe.key or recipe.parent):
        _check_twins(store, table)
    if not recipe.version and (recipe.describes or "key" not in columns):
        return table  # a join merges the rows of a lookup, or of a customer
    key = "key" if "key" in columns else "id"
    (repeats,) = store.row(f"SELECT count({key}) - count(DISTINCT {key}) FROM {table.relation}")
    if not repeats:
        return table
    query = _latest(table, key, until) if recipe.version else _merged(store, table, columns)
    relation = store.table(query)
    return replace(table, relation=relation, repeats=table.rows - store.count(relation))


def _check_twins(store: Store, table: Table) -> None:
    """An older version of a contract, from before it was cancelled, would keep it open for ever."""
    alike = ", ".join(["id", "time", *(each.column for each in table.of_kind("number"))])
    ended, twins = store.row(
        "SELECT count(*), count(*) FILTER (open) FROM (SELECT bool_or(cancelled IS NULL) AS open "
        f"FROM {table.relation} WHERE NOT rejected GROUP BY {alike} HAVING count(cancelled) > 0)"
    )
    if twins > max(FEWEST_TWINS, MOST_CONFLICTS * ended):
        raise InputError(
            f"{twins:,} of {ended:,} cancelled contracts have an open twin, with the same customer "
            "and start, which may be an older version. Name the contract's id in `key`."
        )


def _latest(table: Table, key: str, until: float) -> str:
    """A query for each key's latest version. A lookup keeps one for each of its days."""
    each_day = ", time" if table.recipe.describes else ""
    order = "version DESC NULLS LAST, line DESC"
    if until < float("inf"):
        # A thing whose versions are all later may only have been synced late, so its first stays.
        order = f"if(version >= {until}, version, NULL) NULLS FIRST, {order}"
    return (
        f"FROM {table.relation} QUALIFY {key} IS NULL "
        f"OR row_number() OVER (PARTITION BY {key}{each_day} ORDER BY {order}) = 1"
    )


def _merged(store: Store, table: Table, columns: list[str]) -> str:
    """A query that merges each key's rows, where nothing says which is the latest.

    A date is taken to have been filled in or put off. One key's contracts with different starts
    are its successive terms, and stay apart.
    """
    is_contract = table.recipe.is_contract
    owner = "parent" if "parent" in columns else "id"
    thing = f"key, {owner}" + (", floor(time)" if is_contract else "")
    dates = {*ENDS, *(field.column for field in table.of_kind("date"))}
    values = [name for name in columns if name not in {"line", "time", "key", owner, *dates}]
    merged = {"key": "key", owner: owner, "line": "min(line)", "time": "min(time)"}
    merged |= {name: f"max({name})" for name in columns if name in dates}
    merged |= {name: _agreed(name) for name in values}
    # A blank amount would be no purchase, and a reason is written when its contract ends.
    merged |= {each.column: f"max({each.column}) FILTER (first)" for each in table.roles.values()}
    if "counts" in columns:
        merged["counts"] = "bool_or(counts)"
        if is_contract:
            merged["counts"] = "coalesce(arg_max(counts, cancelled), bool_or(counts))"
    numbers = (f"min({each.column}) <> max({each.column})" for each in table.of_kind("number"))
    differs = " OR ".join(["floor(min(time)) <> floor(max(time))", *numbers])
    versions = (
        f"SELECT *, rank() OVER (PARTITION BY {thing} ORDER BY time) = 1 AS first "
        f"FROM {table.relation} WHERE key IS NOT NULL AND NOT rejected"
    )
    things = store.table(
        f"SELECT {', '.join(f'{how} AS {name}' for name, how in merged.items())}, "
        f"{differs} AS differs FROM ({versions}) GROUP BY {thing}",
    )
    _report_conflicts(store, table, things)
    # The older versions that a `where` removed must not make a thing look removed.
    rest = (
        f"FROM {table.relation} WHERE key IS NULL "
        f"OR (rejected AND key NOT IN (SELECT key FROM {things}))"
    )
    return f"SELECT * EXCLUDE (differs) FROM {things} UNION ALL BY NAME {rest}"


def _agreed(column: str) -> str:
    """SQL for the value on which the earliest rows agree. A later change was not yet known."""
    low, high = (f"{how}({column}) FILTER (first)" for how in ("min", "max"))
    return f"CASE WHEN {low} = {high} THEN {low} END"


def _report_conflicts(store: Store, table: Table, things: str) -> None:
    keys, conflicts = store.row(f"SELECT count(*), count(*) FILTER (differs) FROM {things}")
    found = (
        f"{conflicts:,} of the {keys:,} values of the key {table.recipe.key!r} have rows with "
        "different days or numbers"
    )
    cure = (
        "If they are versions of one thing, name the column that orders them in `version`. If "
        "they are not, name another `key`, or none."
    )
    if conflicts > MOST_CONFLICTS * keys and not table.recipe.is_contract:
        raise InputError(f"{found}. {cure}")
    if conflicts:
        store.warn("versions_differ", f"Table {table.name!r}: {found}, which were merged. {cure}")
