"""Dates that are written as numbers: Unix times, and a spreadsheet's count of days."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats
from churnflow.io.raw_column import RawColumn
from churnflow.schema.dates import SECONDS_A_DAY
from churnflow.schema.parsing import NUMBER, Parsed

SERIAL = "serial"
"""The unit of a date column that training found written as numbers."""

DATE_NAME = re.compile(
    r"(?i)(?<![a-z])(date|dt|day|(date)?time|timestamp|ts|created|updated|modified|synced"
    r"|(at|on|since|until|from|starts?|started|ends?|ended|expires|cancell?ed)$)(?![a-z])"
)
RUNNING_TOTAL = re.compile(r"(?i)(?<![a-z])(to|per)[\W_]")
EARLIEST, LATEST = 5479, 47_482
"""1985 and 2100, in days since 1970. Between them no number has two readings."""
SPREADSHEET_1970 = 25_569
UNIX_TICKS = (1, 1e3, 1e6, 1e9)
"""How many a second has: Unix times count seconds, or their thousandths, and so on."""
NO_DATE = (-1, 0, 2_958_465, 253_402_214_400, 253_402_300_799, 253_402_300_799_000)
"""Nothing, and the last day of the year 9999."""


def names_a_date(name: str) -> bool:
    """Whether a column's name suggests dates. Without that, 45322 is just a number.

    >>> [names_a_date(name) for name in ("endedAt", "trial_end", "spend", "paid_to_date")]
    [True, True, False, False]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(DATE_NAME.search(spaced)) and not RUNNING_TOTAL.search(spaced)


def serial_days(values: Floats) -> Floats | None:
    """Return the numbers as days since 1970, or None unless all of them can be dates.

    >>> serial_days(np.array([1706659200, 1706659200000, 45322, 0])).tolist()
    [19753.0, 19753.0, 19753.0, nan]
    """
    readings = [values / (ticks * SECONDS_A_DAY) for ticks in UNIX_TICKS]
    readings.append(values - SPREADSHEET_1970)
    fits = [(days >= EARLIEST) & (days < LATEST) for days in readings]
    blank = np.isnan(values) | np.isin(values, NO_DATE)
    days = np.select(fits, readings, np.nan)
    return np.where(blank, np.nan, days) if (blank | ~np.isnan(days)).all() else None


def with_serials_spelled(cells: RawColumn) -> RawColumn:
    """Spell each number as its ISO date. Returns the same cells unless all can be dates."""
    # Of the two readings of 45,600, only the larger can be a date.
    numbers = np.fmax(*Parsed(cells, NUMBER).readings.values())
    if (days := serial_days(numbers)) is None:
        return cells
    moments = np.round(days * SECONDS_A_DAY).astype("datetime64[s]")
    spelled = pa.array(moments, from_pandas=True).cast(pa.string()).fill_null("")
    return cells.respelled(pc.if_else(np.isnan(numbers), cells.texts, spelled))
