"""Options that say how a file is read, and what its columns mean."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BeforeValidator

from churnflow.options.base import Heading, Names, Options
from churnflow.options.duration import Horizon


class FileOptions(Options):
    """Each of these settles something that a file can leave ambiguous."""

    heading = Heading.FILES

    encoding: str | None = None
    """Text encoding, where it is not UTF-8, UTF-16 or cp1252."""
    separator: str | None = None
    """Column separator: one character, 'tab', or 'spaces' for aligned columns."""
    sheet: str | None = None
    """Workbook sheet. By default, the one that holds the columns asked for."""
    decimal: Literal["point", "comma"] | None = None
    """Decimal mark, where 1.234 could be read both ways."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Day or month first, where 01/02/2024 could be read both ways."""


def iso_day(day: object) -> object:
    """Read text as an ISO 8601 day. Pydantic would take 20240131 for a number of seconds."""
    try:
        return date.fromisoformat(day.strip()) if isinstance(day, str) else day
    except ValueError:
        raise ValueError("write a day as 2024-01-31") from None


Day = Annotated[date, BeforeValidator(iso_day)]


class AsOfOptions(FileOptions):
    heading = Heading.FILES

    as_of: Day | None = None
    """Day of the export DATA, as 2024-01-31. Dates are counted from it. Default: inferred."""


# A served model checks each request's day, perhaps on several threads, so this is not deferred.
AsOfOptions.model_rebuild()


class TableOptions(AsOfOptions):
    """These give a customer table's columns their roles."""

    heading = Heading.COLUMNS

    target: str | None = None
    """Column to predict."""
    positive: str | None = None
    """Label that means churn. For yes/no and 1/0, a name such as churn or renewed says so."""
    id: str | None = None
    """Customer id column. It is never a feature, and its rows stay on one side of every split."""
    group: str | None = None
    """Column whose rows must stay together, such as a household."""
    time: str | None = None
    """Period column. `run` tests on the latest period."""
    horizon: Horizon | None = None
    """Days after --time over which the label was observed, or '1 month'. A snapshot says so."""
    drop: Names = ()
    """Columns to leave out: a,b."""
    categorical: Names = ()
    """Columns to read as categories though they look like numbers or dates: a,b."""
    keep: Names = ()
    """Columns that you vouch for, though they look like a leak or an id, or are undated: a,b."""
