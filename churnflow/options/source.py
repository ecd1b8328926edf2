"""Where a table comes from: a file, or a DataFrame given from Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Frame:
    """A DataFrame in place of a file. It is read as a Parquet file is, and never modified."""

    table: "pd.DataFrame"
    name: str
    """What messages call it, as they call a file by its name."""

    def __str__(self) -> str:
        return self.name


Source: TypeAlias = Path | Frame
