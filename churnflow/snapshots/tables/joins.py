"""Bringing each table to the customer, by joins that never multiply a row or look ahead."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

from churnflow.errors import InputError
from churnflow.io.headers import fold
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.load import link_to
from churnflow.snapshots.tables.store import Field, Store, Table

MOST_CONFLICTS = 0.2
"""A table without a date in which more of the customers have several rows is one of events."""
MOST_EARLY = 0.2
"""If more of the label's rows are older than their parents, those have the wrong `date`."""
MOST_STRANGERS = 0.5
"""Some rows are of people who never became customers. If most are, the ids may not match."""


class Joiner:
    """Joins the `loaded` tables, and counts the rows that a plain join would lose or multiply."""

    def __init__(self, store: Store, recipe: Recipe, loaded: dict[str, Table]) -> None:
        self.store, self.recipe, self.loaded = store, recipe, loaded
        self.orphans: dict[str, int] = Counter()
        """By table, the rows that reach no customer of the label's table."""
        self.repeats: dict[str, int] = Counter()
        """By table, the rows that repeat a key."""
        self._whole: dict[str, Table] = {}

    def whole(self, name: str) -> Table:
        """The table with its customer's id, its time and its lookups' fields."""
        if name not in self._whole:
            table = self.loaded[name]
            if table.recipe.parent:
                table = self._with_parent(table, self.whole(table.recipe.parent))
            for lookup in self.recipe.lookups_of(name):
                table = self._with_lookup(table, self.joined(lookup))
            self._whole[name] = table
        return self._whole[name]

    def joined(self, name: str) -> Table:
        """The table without what a `where` rejects: its own, its parent's or its customer's."""
        table = self.whole(name)
        unfiltered = table.relation
        if self._rejected_customers and not table.recipe.describes:
            rejected = f"rejected OR (id IN ({self._rejected_customers})) IS TRUE"
            unfiltered = self.store.view(
                f"SELECT * REPLACE ({rejected} AS rejected) FROM {unfiltered}"
            )
        relation = self.store.view(f"FROM {unfiltered} WHERE NOT rejected")
        return replace(table, relation=relation, unfiltered=unfiltered)

    def filtered(self, name: str) -> int:
        """The number of rows that `joined` leaves out."""
        has_filter = any(table.where for table in self.recipe.tables.values())
        return self.store.count(self.joined(name).unfiltered, "rejected") if has_filter else 0

    def of_customers(self, name: str, customers: str) -> Table:
        """The joined table, with one row a customer if it has no date, and its orphans reported."""
        table, label = self.joined(name), self.recipe.label
        blank, unknown, undated, found = self.store.row(
            "SELECT count(*) FILTER (t.id IS NULL), count(t.id) - count(c.id), "
            "count(c.id) FILTER (time IS NULL), count(c.id) "
            f"FROM {table.relation} t LEFT JOIN {customers} c ON t.id = c.id"
        )
        self.orphans[name] = blank + unknown
        home = "the other tables" if label.kind == "event" else repr(label.table)
        if unknown and not found:
            raise InputError(
                f"No {self.recipe.root_of(name).id!r} of table {name!r} is a customer in {home}. "
                "Set `id` to the right column, and check that both write ids alike: 007 is not 7."
            )
        if name == label.table and label.is_of_purchases:  # a log gives its own account
            return table
        are_many = unknown > MOST_STRANGERS * (unknown + found) or name == label.table
        notes = {
            "reach no customer": blank,
            f"are of customers who are not in {home}": unknown if are_many else 0,
            "have no date": undated if table.dated else 0,
        }
        for what, rows in notes.items():
            if rows:
                text = f"{rows:,} of {table.rows:,} rows {what}, and were left out as orphans."
                self._warn("orphans", table, text)
        return table if table.dated else self._one_a_customer(table)

    @cached_property
    def _rejected_customers(self) -> str:
        """A query for those whom a table of customers rejects, if one has a `where`."""
        return " UNION ".join(
            f"SELECT id FROM {table.relation} GROUP BY id HAVING bool_and(rejected)"
            for name, table in self.loaded.items()
            if table.recipe.where and self.recipe.lists_customers(name)
        )

    def _one_a_customer(self, table: Table) -> Table:
        rows, ids = self.store.row(f"SELECT count(id), count(DISTINCT id) FROM {table.relation}")
        if not self.recipe.lists_customers(table.name) and rows - ids > MOST_CONFLICTS * ids:
            return replace(table, fields=())  # such as an account's users: it only links others
        relation = self._unique(table, ["id"], table.recipe.id)
        conflicts = self.store.count(relation, "differs")
        if conflicts > MOST_CONFLICTS * ids:
            raise InputError(
                f"Table {table.name!r} has several rows for {conflicts:,} customers in "
                f"{table.recipe.id!r}, so a join would multiply rows. If they are events, give the "
                "table its `date`. If they are versions, name what orders them in `version`."
            )
        return replace(table, relation=relation)

    def _with_parent(self, table: Table, parent: Table) -> Table:
        """A key belongs to its first owner. A row counts once both it and its parent exist."""
        owners = self.store.table(
            "SELECT key, min(time) AS time, CASE WHEN min(id) = max(id) THEN min(id) END AS id, "
            "bool_and(rejected) AS rejected FROM (SELECT key, id, time, rejected "
            f"FROM {parent.relation} WHERE key IS NOT NULL QUALIFY "
            "rank() OVER (PARTITION BY key ORDER BY rejected, floor(time)) = 1) GROUP BY key",
        )
        self._report_shared_keys(parent)
        self._unmatched(table, "parent", parent, owners, table.recipe.foreign_key)
        if table.dated and parent.dated:
            self._report_early(table, parent, owners)
        time = "CASE WHEN t.time IS NOT NULL THEN greatest(t.time, p.time) END"
        fields, column, dated = table.fields, self.store.new_name(), table.dated or parent.dated
        # The parent's key is kept as an id, so that the orders of some order lines can be counted.
        if dated and not (parent.recipe.is_contract or self.recipe.lists_customers(parent.name)):
            fields = (*fields, Field(parent.name, "id", column))
        relation = self.store.view(
            f"SELECT t.* REPLACE ({time if table.dated else 'p.time'} AS time, "
            "t.rejected OR p.rejected IS TRUE AS rejected), p.id, "
            f"(hash(t.parent) >> 1)::BIGINT AS {column} "
            f"FROM {table.relation} t LEFT JOIN {owners} p ON t.parent = p.key",
        )
        return replace(table, relation=relation, fields=fields, dated=dated)

    def _report_shared_keys(self, parent: Table) -> None:
        shared = self.store.count(
            f"(SELECT key FROM {parent.relation} WHERE key IS NOT NULL "
            "AND NOT rejected GROUP BY key HAVING min(id) <> max(id))"
        )
        if shared:
            text = (
                f"{shared:,} values of {parent.recipe.key!r} belong to several customers, and "
                "were given to the first. Name another `key`, or a `version`."
            )
            self._warn("shared_keys", parent, text)

    def _report_early(self, table: Table, parent: Table, owners: str) -> None:
        rows, early = self.store.row(
            "SELECT count(*), count(*) FILTER (floor(t.time) < floor(p.time)) "
            f"FROM {table.relation} t JOIN {owners} p ON t.parent = p.key "
            "WHERE NOT (t.rejected OR p.rejected)"
        )
        found = f"{early:,} of {rows:,} rows are dated before their parent in {parent.name!r}"
        cure = f"Check that the `date` of {parent.name!r} is the day on which each row came to be."
        if table.name == self.recipe.label.table and early > MOST_EARLY * rows:
            raise InputError(f"Table {table.name!r}: {found}, which would move the labels. {cure}")
        if early:
            self._warn("before_parent", table, f"{found}, and count from its day. {cure}")

    def _with_lookup(self, table: Table, lookup: Table) -> Table:
        """A dated lookup gives its version of the row's day, or its date to a row that has none."""
        link, keys = link_to(self.recipe, lookup.name), lookup.recipe
        versions = self._unique(lookup, ["key", "time"] if lookup.dated else ["key"], keys.key)
        if rows := self._unmatched(table, link, lookup, lookup.unfiltered, keys.foreign_key):
            text = f"{rows:,} rows have a key that is not in {lookup.name!r}, and so blank columns."
            self._warn("unknown_keys", table, text)
        join, time = f"LEFT JOIN {versions} l ON t.{link} = l.key", "t.time"
        if lookup.dated and table.dated:
            join = f"ASOF {join} AND floor(t.time) + 1 > l.time"
        elif lookup.dated:
            first = f"SELECT DISTINCT ON (key) * FROM {versions} ORDER BY time"
            join, time = f"LEFT JOIN ({first}) l ON t.{link} = l.key", "l.time"
        taken = {fold(each.name) for each in table.fields}
        fields = [
            replace(each, name=f"{lookup.name}_{each.name}") if fold(each.name) in taken else each
            for each in lookup.fields
        ]
        columns = "".join(f", l.{column}" for column in _columns(lookup))
        relation = self.store.view(
            f"SELECT t.* REPLACE ({time} AS time){columns} FROM {table.relation} t {join}"
        )
        return replace(
            table,
            relation=relation,
            fields=(*table.fields, *fields),
            roles=lookup.roles | table.roles,
            dated=table.dated or lookup.dated,
        )

    def _unique(self, table: Table, keys: list[str], name: str | None) -> str:
        """A relation with one row for each value of the `keys`, which the user knows as `name`.

        A cell is blank where the rows disagree, and `differs` marks that.
        """
        columns, key = _columns(table), keys[0]
        agreed = [f"CASE WHEN min({c}) = max({c}) THEN min({c}) END AS {c}" for c in columns]
        differs = " OR ".join(["false", *(f"min({c}) <> max({c})" for c in columns)])
        relation = self.store.table(
            f"SELECT {', '.join([*keys, *agreed])}, {differs} AS differs FROM {table.relation} "
            f"WHERE {key} IS NOT NULL GROUP BY {', '.join(keys)}"
        )
        extra = self.store.count(table.relation, f"{key} IS NOT NULL") - self.store.count(relation)
        self.repeats[table.name] = extra
        if self.store.count(relation, "differs") or (extra and not table.recipe.key):
            text = (
                f"{extra:,} rows repeat a value of {name!r}. They were merged, with a blank where "
                "they disagree. Remove the repeats, or name what orders them in `version`."
            )
            self._warn("repeated_keys", table, text)
        return relation

    def _unmatched(self, table: Table, link: str, other: Table, keys: str, name: str | None) -> int:
        """How many rows name a key that the other table lacks. It is a fault if all do."""
        rows, lost = self.store.row(
            f"SELECT count({link}), count(*) FILTER ({link} NOT IN "
            f"(SELECT key FROM {keys} WHERE key IS NOT NULL)) "
            f"FROM {self.loaded[table.name].relation} WHERE {link} IS NOT NULL AND NOT rejected"
        )
        if rows and lost == rows and other.rows:
            raise InputError(
                f"No {name or other.recipe.key!r} of table {table.name!r} is a "
                f"{other.recipe.key!r} of {other.name!r}. Correct `key` or `foreign_key`, and "
                "check that both write it alike: 007 is not 7."
            )
        return int(lost)

    def _warn(self, code: str, table: Table, text: str) -> None:
        self.store.warn(code, f"Table {table.name!r}: {text}")


def _columns(table: Table) -> list[str]:
    return list(dict.fromkeys(each.column for each in (*table.fields, *table.roles.values())))
