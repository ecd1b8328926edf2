"""The SQL that a draft writes. A table's names and values go into it as text, and never as code."""

import re
from functools import cache

import duckdb


def name(column: str) -> str:
    r"""A column's name, in quotes only if it needs them.

    >>> print(name("ended_at"), name("end"), name("Size 5\" up"))
    ended_at "end" "Size 5"" up"
    """
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) and column.lower() not in _keywords()
    return column if is_plain else '"' + column.replace('"', '""') + '"'


def text(value: str) -> str:
    """A value as a literal.

    >>> print(text("Rock 'n' roll"))
    'Rock ''n'' roll'
    """
    return "'" + value.replace("'", "''") + "'"


@cache
def _keywords() -> frozenset[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    with duckdb.connect() as connection:
        return frozenset(word for (word,) in connection.execute(query).fetchall())
