"""Bringing each table to the customer, by joins that never multiply a row or look ahead."""

from dataclasses import dataclass, field, replace

from churnflow.errors import InputError
from churnflow.features.load import link_to
from churnflow.features.store import Store, Table
from churnflow.io.headers import fold
from churnflow.options.recipe import Recipe

MOST_CONFLICTS = 0.2
"""A table without a date in which more of the customers have several rows is one of events."""


@dataclass
class Joiner:
    store: Store
    recipe: Recipe
    loaded: dict[str, Table]
    orphans: dict[str, int] = field(default_factory=dict)
    """Rows that reach no customer of the label's table."""
    repeats: dict[str, int] = field(default_factory=dict)
    """Rows that repeat a key, and so would multiply the rows of a plain join."""
    _joined: dict[str, Table] = field(default_factory=dict)

    def joined(self, name: str) -> Table:
        """The table with its customer's id, its time and its lookups' fields."""
        if name not in self._joined:
            table = self.loaded[name]
            if table.recipe.parent:
                table = self._with_parent(table, self.joined(table.recipe.parent))
            for lookup in self.recipe.lookups_of(name):
                table = self._with_lookup(table, self.joined(lookup))
            self._joined[name] = table
        return self._joined[name]

    def of_customers(self, name: str, customers: str) -> Table:
        """The joined table, with one row a customer if it has no date, and its orphans reported."""
        table, label = self.joined(name), self.recipe.label.table
        blank, unknown, undated, found = self.store.row(
            "SELECT count(*) FILTER (t.id IS NULL), count(t.id) - count(c.id), "
            "count(c.id) FILTER (time IS NULL), count(c.id) "
            f"FROM {table.relation} t LEFT JOIN {customers} c ON t.id = c.id"
        )
        self.orphans[name] = blank + unknown
        if unknown and not found:
            raise InputError(
                f"No {self.recipe.root_of(name).id!r} of table {name!r} is a customer in "
                f"{label!r}. Set `id` to the right column, and check that both write ids alike: "
                "007 is not 7."
            )
        if name == label and not table.recipe.is_contract:  # a log gives its own account
            return table
        notes = {
            "reach no customer": blank,
            f"are of customers who are not in {label!r}": unknown,
            "have no date": undated if table.dated else 0,
        }
        self.store.warnings += [
            f"Table {name!r}: {rows:,} of {table.rows:,} rows {what}, and were left out as orphans."
            for what, rows in notes.items()
            if rows
        ]
        return table if table.dated else self._one_a_customer(table, customers)

    def _one_a_customer(self, table: Table, customers: str) -> Table:
        relation, conflicts = self._unique(table, "id", table.recipe.id)
        (ids,) = self.store.row(f"SELECT count(*) FROM {relation}")
        if conflicts > MOST_CONFLICTS * ids:
            raise InputError(
                f"Table {table.name!r} has several rows for {conflicts:,} customers in "
                f"{table.recipe.id!r}, so a join would multiply rows. If they are events, give the "
                "table its `date`. Otherwise keep one row a customer."
            )
        lacking = f"SELECT count(*) FROM {customers} ANTI JOIN {relation} USING (id)"
        if missing := self.store.row(lacking)[0]:
            self.store.warnings.append(
                f"Table {table.name!r} lacks {missing:,} customers, whose columns from it are "
                "blank. If customers are removed from it when they leave, those blanks give the "
                "label away."
            )
        return replace(table, relation=relation)

    def _with_parent(self, table: Table, parent: Table) -> Table:
        """A key belongs to its first owner. A row counts once both it and its parent exist."""
        owners = self.store.create(
            "TABLE",
            "SELECT key, min(time) AS time, CASE WHEN min(id) = max(id) THEN min(id) END AS id "
            f"FROM (SELECT key, id, time FROM {parent.relation} WHERE key IS NOT NULL "
            "QUALIFY rank() OVER (PARTITION BY key ORDER BY floor(time)) = 1) GROUP BY key",
        )
        self._report_repeats(
            parent, owners, "key", parent.recipe.key, "a key's earliest row was used"
        )
        self._unmatched(table, "parent", parent, owners, table.recipe.foreign_key)
        time = "CASE WHEN t.time IS NOT NULL THEN greatest(t.time, p.time) END"
        relation = self.store.create(
            "VIEW",
            f"SELECT t.* REPLACE ({time if table.dated else 'p.time'} AS time), p.id "
            f"FROM {table.relation} t LEFT JOIN {owners} p ON t.parent = p.key",
        )
        return replace(table, relation=relation, dated=table.dated or parent.dated)

    def _with_lookup(self, table: Table, lookup: Table) -> Table:
        """A dated lookup gives its version of the row's day, or its date to a row that has none."""
        link, key = link_to(self.recipe, lookup.name), "key, time" if lookup.dated else "key"
        versions, _ = self._unique(lookup, key, lookup.recipe.key)
        if rows := self._unmatched(table, link, lookup, versions, lookup.recipe.foreign_key):
            self.store.warnings.append(
                f"Table {table.name!r}: {rows:,} rows have a key that is not in {lookup.name!r}, "
                "so its columns are blank for them."
            )
        join, time = f"LEFT JOIN {versions} l ON t.{link} = l.key", "t.time"
        if lookup.dated and table.dated:
            join = f"ASOF {join} AND floor(t.time) + 1 > l.time"
        elif lookup.dated:
            first = (
                f"FROM {versions} QUALIFY row_number() OVER (PARTITION BY key ORDER BY time) = 1"
            )
            join, time = f"LEFT JOIN ({first}) l ON t.{link} = l.key", "l.time"
        taken = {fold(each.name) for each in table.fields}
        fields = [
            replace(each, name=f"{lookup.name}_{each.name}") if fold(each.name) in taken else each
            for each in lookup.fields
        ]
        columns = "".join(f", l.{column}" for column in _columns(lookup))
        relation = self.store.create(
            "VIEW", f"SELECT t.* REPLACE ({time} AS time){columns} FROM {table.relation} t {join}"
        )
        return replace(
            table,
            relation=relation,
            fields=(*table.fields, *fields),
            roles=lookup.roles | table.roles,
            dated=table.dated or lookup.dated,
        )

    def _unique(self, table: Table, key: str, name: str | None) -> tuple[str, int]:
        """One row a key, blank where its rows disagree, and the number of keys whose rows do."""
        columns = _columns(table)
        agreed = "".join(
            f", CASE WHEN min({c}) = max({c}) THEN min({c}) END AS {c}" for c in columns
        )
        differs = " OR ".join(["false", *(f"min({c}) <> max({c})" for c in columns)])
        relation = self.store.create(
            "TABLE",
            f"SELECT {key}{agreed}, {differs} AS differs FROM {table.relation} "
            f"WHERE {key.partition(',')[0]} IS NOT NULL GROUP BY {key}",
        )
        self._report_repeats(
            table,
            relation,
            key.partition(",")[0],
            name,
            "they were merged, with a blank where they disagree",
        )
        return relation, self.store.row(f"SELECT count(*) FILTER (differs) FROM {relation}")[0]

    def _report_repeats(
        self, table: Table, unique: str, key: str, name: str | None, remedy: str
    ) -> None:
        (extra,) = self.store.row(
            f"SELECT count({key}) - (SELECT count(*) FROM {unique}) FROM {table.relation}"
        )
        if extra and table.name not in self.repeats:
            self.repeats[table.name] = extra
            self.store.warnings.append(
                f"Table {table.name!r}: {extra:,} rows repeat a value of {name!r}, so a join would "
                f"multiply rows. Instead, {remedy}. Remove the repeats, or name another `{key}`."
            )

    def _unmatched(self, table: Table, link: str, other: Table, keys: str, name: str | None) -> int:
        """How many rows name a key that the other table lacks. It is a fault if all do."""
        rows, lost = self.store.row(
            f"SELECT count({link}), count(*) FILTER ({link} NOT IN (SELECT key FROM {keys})) "
            f"FROM {self.loaded[table.name].relation} WHERE {link} IS NOT NULL"
        )
        if rows and lost == rows and other.rows:
            raise InputError(
                f"No {name or other.recipe.key!r} of table {table.name!r} is a "
                f"{other.recipe.key!r} of {other.name!r}. Correct `key` or `foreign_key`, and "
                "check that both write it alike: 007 is not 7."
            )
        return int(lost)


def _columns(table: Table) -> list[str]:
    return list(dict.fromkeys(each.column for each in (*table.fields, *table.roles.values())))
