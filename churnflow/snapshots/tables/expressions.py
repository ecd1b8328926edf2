"""A recipe's SQL, `where` and `columns`, which DuckDB evaluates on one chunk at a time.

It runs in a database of its own, which holds nothing but that chunk, and is locked against files,
the network and extensions.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.errors import InputError

LOCKED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
}
NOT_OF_ONE_ROW = {"SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER"}
"""Other rows may be later ones, which would let a feature see the future."""
MEANING_KEYS = ("type", "function_name", "column_names", "text", "value")
"""The keys of a parsed expression's nodes, without those that say where in the text they stood."""
OPERATORS = {
    "COMPARE_EQUAL": "in",
    "COMPARE_IN": "in",
    "COMPARE_GREATERTHAN": "from",
    "COMPARE_GREATERTHANOREQUALTO": "from",
    "COMPARE_LESSTHAN": "to",
    "COMPARE_LESSTHANOREQUALTO": "to",
}


class Comparison(NamedTuple):
    """A column is `in` some values, or lies `from` or up `to` one."""

    column: str
    operator: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Expression:
    """SQL about one row. `key` is what the recipe calls it.

    >>> Expression("`where`", "plan <> 'trial' AND \\"Seats used\\" > 0").inputs
    ['Seats used', 'plan']
    """

    key: str
    text: str

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the columns that it reads."""
        return sorted({node["column_names"][-1] for node in self._nodes if "column_names" in node})

    @property
    def meaning(self) -> str:
        """The same text for two spellings that differ only in spacing and the case of keywords."""
        parts = (node.get(name) for node in self._nodes for name in MEANING_KEYS)
        return json.dumps([part for part in parts if part and not isinstance(part, dict)])

    @property
    def comparisons(self) -> list[Comparison]:
        """Some of what holds wherever it is true: the tests of a column against quoted values.

        >>> Expression("`where`", "plan IN ('a', 'b') AND (kind = 'x' OR n > 1)").comparisons
        [Comparison(column='plan', operator='in', values=('a', 'b'))]
        """
        return list(_comparisons(next(node for node in self._nodes if "class" in node)))

    def evaluate(self, rows: pa.Table, cast: str = "") -> pa.Array:
        """Its value for each row, as the SQL type `cast` if one is given."""
        value = f"({self._sql})::{cast}" if cast else f"({self._sql})"
        # A WHERE clause refuses aggregates, and whatever else would change the number of rows.
        query = f"SELECT {value} FROM chunk WHERE true OR {value} IS NULL"
        try:
            with _sandbox() as connection:
                connection.register("chunk", rows)
                return _simple(connection.sql(query).to_arrow_table()[0].combine_chunks())
        except duckdb.InterruptException:
            raise
        except duckdb.Error as error:
            raise self._refusal(str(error)) from None

    @cached_property
    def _sql(self) -> str:
        """The text as DuckDB spells it. It is one expression, and so safe between brackets."""
        try:
            return str(duckdb.SQLExpression(self.text))
        except duckdb.Error as error:
            raise self._refusal(str(error)) from None

    @cached_property
    def _nodes(self) -> list[dict[str, Any]]:
        with _sandbox() as connection:
            parse = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {self._sql}"])
            [(tree,)] = parse.fetchall()
        nodes = list(_walk(json.loads(tree)))
        if any(node.get("class") in NOT_OF_ONE_ROW for node in nodes):
            raise self._refusal("it may use only its own row's columns, by their names")
        return nodes

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self.key} cannot be {self.text!r}: {reason.splitlines()[0].rstrip('.')}. Write one "
            "expression in DuckDB's SQL, with 'text' and \"column names\" quoted so."
        )


def _sandbox() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=LOCKED)
    connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true").fetchall()
    return connection


def _walk(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for branch in tree if isinstance(tree, list) else ():
        yield from _walk(branch)


def _comparisons(node: dict[str, Any]) -> Iterator[Comparison]:
    if node["type"] == "CONJUNCTION_AND":
        for child in node["children"]:
            yield from _comparisons(child)
    elif node["type"] == "COMPARE_BETWEEN":
        yield from _comparison("from", node["input"], node["lower"])
        yield from _comparison("to", node["input"], node["upper"])
    elif node["type"] in OPERATORS:
        operands = node.get("children") or [node["left"], node["right"]]
        yield from _comparison(OPERATORS[node["type"]], *operands)


def _comparison(operator: str, column: Any, *others: Any) -> Iterator[Comparison]:
    # A bound may be written as DATE '2024-01-01', which is a cast.
    constants = others if operator == "in" else [each.get("child", each) for each in others]
    if column["class"] != "COLUMN_REF" or any(each["class"] != "CONSTANT" for each in constants):
        return
    # DuckDB 2 keeps every constant's text, and earlier versions keep its value.
    values = [
        each["literal"].get("text") if "literal" in each else each["value"].get("value")
        for each in constants
    ]
    if all(isinstance(value, str) for value in values):
        yield Comparison(column["column_names"][-1], operator, tuple(values))


def _simple(values: pa.Array) -> pa.Array:
    """The values in a type that a file's columns have. The time between two dates is in days."""
    if pa.types.is_interval(values.type):
        spans = values.to_pylist()
        days = [each and 30 * each.months + each.days + each.nanoseconds / 864e11 for each in spans]
        return pa.array(days, pa.float64())
    if pa.types.is_decimal(values.type):
        return pc.cast(values.cast(pa.string()), pa.float64() if values.type.scale else pa.int64())
    return values.cast(pa.string()) if pa.types.is_null(values.type) else values
