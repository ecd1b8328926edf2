"""All that a loader needs to know of a table, whichever command reads it."""

from pathlib import Path
from typing import Self

from churnflow.options.base import Options
from churnflow.options.campaigns import OfferedOptions
from churnflow.options.files import TableOptions
from churnflow.options.reports import SegmentOptions
from churnflow.options.source import Database
from churnflow.options.studies import ChoiceOptions, DurationOptions


class TableSpec(OfferedOptions, ChoiceOptions, DurationOptions, SegmentOptions, TableOptions):
    """The roles, the treatment, past lists, segments, owned products and durations."""

    contacts: Path | Database | None = Path("none")
    """A command that has no --contacts does not read the contact history."""

    @classmethod
    def of(cls, options: Options) -> Self:
        """What these options say of the table. Whatever they lack is off."""
        return cls.model_construct(**{k: v for k, v in options if k in cls.model_fields})
