"""What a command returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from subprocess import Popen
from typing import Any

import pandas as pd

from churnflow.notices import Notice
from churnflow.report.notebook import embedded


@dataclass(frozen=True, eq=False)
class CommandResult:
    """Each key of the command's JSON is an attribute, and a list of records is a DataFrame.

    `table` is the command's main table, and `summary` its text. A notebook shows the report.
    """

    fields: dict[str, Any]
    """What --json prints, beside the warnings."""
    summary: str
    warnings: Sequence[Notice] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    shown: Sequence[str] = ()
    """The table's columns to print in a terminal."""
    links: dict[str, str] = field(default_factory=dict)
    """Where to look next: files, URIs and links, by label."""
    html: str | None = None
    refused: bool = False
    """Whether the gate said no. That is no error, but it has an exit status of its own."""
    exit_status: int = 0
    process: Popen[bytes] | None = None
    """A server that the command started, and that the command line waits for."""
    load_table: Callable[[], pd.DataFrame] | None = None
    """It makes a `table` that may not fit in memory, when that is first asked for."""

    def __post_init__(self) -> None:
        vars(self).update(self.fields, warnings=list(self.warnings))
        if self.load_table:
            del vars(self)["table"]  # so that __getattr__ is asked for it

    def __getattr__(self, name: str) -> Any:
        if name == "table" and self.load_table:
            return vars(self).setdefault(name, self.load_table())
        keys = ", ".join(vars(self).get("fields", ()))
        raise AttributeError(f"This result has no {name!r}. Its JSON keys are {keys}.")

    def __repr__(self) -> str:
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        links = (f"{label}: {link}" for label, link in self.links.items())
        return "\n".join([self.summary, *warnings, *links])

    def _repr_html_(self) -> str | None:
        return self.html and embedded(self.html)
