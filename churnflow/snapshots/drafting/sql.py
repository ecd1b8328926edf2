"""The SQL that a draft writes. A table's names and values go into it as text, and never as code."""

import re
from dataclasses import dataclass
from functools import cache

import duckdb
import pandas as pd


@dataclass(frozen=True)
class Condition:
    """Some SQL, the rows of which it is true, and the SQL that is true of all the others."""

    sql: str
    rows: pd.Series
    opposite: str

    def __invert__(self) -> "Condition":
        return Condition(self.opposite, ~self.rows, self.sql)


def is_true(column: str, rows: pd.Series) -> Condition:
    return Condition(name(column), rows, f"{name(column)} IS NOT TRUE")


def is_filled(expression: str, rows: pd.Series) -> Condition:
    return Condition(f"{expression} IS NOT NULL", rows, f"{expression} IS NULL")


def is_zero(column: str, rows: pd.Series) -> Condition:
    return Condition(f"{name(column)} = 0", rows, f"{name(column)} IS DISTINCT FROM 0")


def is_among(column: str, values: list[str], rows: pd.Series) -> Condition:
    """
    >>> is_among("plan", ["Rock 'n' roll"], pd.Series()).opposite
    "plan IS DISTINCT FROM 'Rock ''n'' roll'"
    """
    column, texts = name(column), ", ".join(map(text, sorted(values)))
    if len(values) == 1:
        return Condition(f"{column} = {texts}", rows, f"{column} IS DISTINCT FROM {texts}")
    return Condition(f"{column} IN ({texts})", rows, f"({column} IN ({texts})) IS NOT TRUE")


def name(column: str) -> str:
    r"""
    >>> print(name("ended_at"), name("end"), name("Size 5\" up"))
    ended_at "end" "Size 5"" up"
    """
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) and column.lower() not in _keywords()
    return column if is_plain else '"' + column.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


@cache
def _keywords() -> frozenset[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    with duckdb.connect() as connection:
        return frozenset(word for (word,) in connection.execute(query).fetchall())
