"""What a job tells its caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class CommandResult:
    fields: dict[str, Any]
    """What --json prints, beside the warnings."""
    summary: str
    warnings: Sequence[str] = ()
    table: pd.DataFrame | None = None
    links: dict[str, str] = field(default_factory=dict)
    """Where to look next: files, URIs and links, by label."""
    refused: bool = False
    then: Callable[[], None] | None = None
    """What to do once the answer is shown."""
