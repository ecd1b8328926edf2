"""A length of time, in days or in calendar months."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator
from pydantic_core import CoreSchema, core_schema

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from churnflow.arrays import Floats

UNITS = {"day": (0, 1), "week": (0, 7), "month": (1, 0), "quarter": (3, 0), "year": (12, 0)}
"""The length of each unit, as months and days."""
DAYS_A_MONTH = 365.25 / 12
LONGEST_DAYS = 36_525


@dataclass(frozen=True)
class Duration:
    """Months go by the calendar, so monthly windows leave no day out, and share none."""

    days: int = 0
    months: int = 0
    has_unit: bool = field(default=False, compare=False)
    """Whether it was written with one. Beside durations, a bare number is in their unit."""

    @classmethod
    def of(cls, written: object) -> Self:
        """Read a duration such as "2 weeks". A bare number is days.

        >>> [str(Duration.of(each)) for each in (30, "2 weeks", "1 month", "1 year")]
        ['30 days', '14 days', '1 month', '12 months']
        """
        if isinstance(written, cls):  # options are checked more than once
            return written
        found = re.fullmatch(
            rf"(\d+)(?:\.0*)? *(?:({'|'.join(UNITS)})s?)?", str(written).strip().lower()
        )
        if not found:
            raise ValueError("write days as 30, or calendar months as '1 month'")
        months, days = UNITS[found[2] or "day"]
        duration = cls(int(found[1]) * days, int(found[1]) * months, bool(found[2]))
        if duration.mean_days > LONGEST_DAYS:
            raise ValueError("it should be at most 100 years")
        return duration

    @property
    def mean_days(self) -> float:
        return self.days + self.months * DAYS_A_MONTH

    def after(self, days: "ArrayLike", times: int = 1) -> "Floats":
        """Add this duration to days that are counted from 1970. `times=-1` subtracts it.

        A day that its month lacks becomes the month's last: 31 January is followed by 28 February.

        >>> Duration(months=1).after([0, 30]).tolist()
        [31.0, 58.0]
        """
        import numpy as np  # here, so that `--help` need not wait for it

        start = np.asarray(days, np.float64)
        if not self.months:
            return start + times * self.days
        # The move is worked out on whole days, then added to `start`, which keeps its time of day
        # and stays NaN or infinite if it was.
        whole = np.floor(np.where(np.isfinite(start), start, 0)).astype("datetime64[D]")
        month = whole.astype("datetime64[M]")
        target = month + times * self.months
        last_day = (target + 1).astype("datetime64[D]") - 1
        moved = np.minimum(target.astype("datetime64[D]") + (whole - month), last_day)
        return np.asarray(start + (moved - whole).astype(np.float64))

    def __bool__(self) -> bool:
        return bool(self.days or self.months)

    def __str__(self) -> str:
        count, unit = (self.months, "month") if self.months else (self.days, "day")
        return f"{count} {unit}" if count == 1 else f"{count} {unit}s"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """A bare number is serialised as that, and any other as text."""
        written = core_schema.plain_serializer_function_ser_schema(
            lambda each: str(each) if each.months or each.has_unit else each.days
        )
        return core_schema.no_info_plain_validator_function(cls.of, serialization=written)


def _positive(duration: Duration) -> Duration:
    if not duration:
        raise ValueError("it should be greater than 0")
    return duration


Horizon = Annotated[Duration, AfterValidator(_positive)]
