"""A draft as YAML, with comments on what to check. A name in a comment is quoted, on one line."""

from typing import Any

import yaml

from churnflow.io.headers import listing
from churnflow.snapshots.drafting.tables import ROLES, Draft

WIDTH = 100
KEYS = ("table", *ROLES, "parent", "describes", "foreign_key", "columns", "where", "drop")
"""A table's keys, in the order in which they are written."""
ADVICE = """\
# A draft, guessed from names, keys and values. Check each line:
# - `term_end` is an end agreed in advance. An end that is written when it comes is `cancelled`.
# - `drop` must name each column that is filled in or changed after its row's date.
# - `grace` is the days within which a late renewal still counts.
"""


def recipe_text(top: dict[str, Any], tables: list[Draft], left_out: dict[str, str]) -> str:
    lines = [*(_line(key, value) for key, value in top.items()), "tables:"]
    for table in tables:
        lines += _table_lines(table)
    lines += [f"  # {name!r} is left out: {reason}." for name, reason in left_out.items()]
    return ADVICE + "\n".join(lines) + "\n"


def _table_lines(table: Draft) -> list[str]:
    """A table on one line if it fits, and otherwise with a line for each key."""
    keys, notes = {key: table.keys[key] for key in KEYS if key in table.keys}, list(table.notes)
    others = [column for column in table.features if column in table.profile.dates]
    if others and "date" in keys:
        notes.append(f"other dates: {listing(others, len(others))}")
    comment = f"  # {'; '.join(notes)}" if notes else ""
    if len(whole := f"  {_line(table.name, keys)}") <= WIDTH:
        return [whole + comment]
    heading = _line(table.name, {}).removesuffix(" {}")
    return [f"  {heading}{comment}", *(f"    {_line(key, value)}" for key, value in keys.items())]


class _Dumper(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        """Double quotes keep a line break on one line, and SQL's single quotes readable."""
        style = super().choose_scalar_style()
        is_awkward = style == "'" and (self.analysis.multiline or "'" in self.event.value)
        return '"' if is_awkward else style


def _line(key: str, value: object) -> str:
    style = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": 10**6}
    return str(yaml.dump({key: value}, Dumper=_Dumper, **style)).strip()[1:-1]
