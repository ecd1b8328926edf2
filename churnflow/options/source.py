"""Where a table comes from: a file, or a DataFrame given from Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import CoreSchema, core_schema

from churnflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Frame:
    """A DataFrame in place of a file. It is read as a Parquet file is, and never modified."""

    table: "pd.DataFrame"
    name: str
    """What messages call it, as they call a file by its name."""

    def __post_init__(self) -> None:
        import pandas as pd  # which `--help` does without

        if not isinstance(self.table, pd.DataFrame):
            kind = type(self.table).__name__
            raise InputError(f"{self.name} must be a pandas DataFrame or a path, not {kind}.")

    def __str__(self) -> str:
        return self.name

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """Options are logged, so a frame is serialised as its name alone."""
        return core_schema.is_instance_schema(cls, serialization=core_schema.to_string_ser_schema())


Source: TypeAlias = Path | Frame
