"""Dates as people write them, read day first and month first, as days since 1970.

pandas parses ISO 8601, and the other spellings are rewritten as that. Its own guess at a format
misses two-digit years, and goes by the first cell alone.
"""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from babel.dates import get_month_names

from churnflow.arrays import Floats, Ints
from churnflow.io.raw_column import matches, rewrite

SECONDS_A_DAY = 86_400
MICROSECONDS_A_DAY = 1e6 * SECONDS_A_DAY
LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")

ISO = r"^\d{4}-\d\d?(-\d\d?([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?(Z|[-+]\d\d(:?\d\d)?))?)?)?$"
LOCAL_DAY = (r"((?:00:00:00|23:59:59)(?:\.\d+)?) ?[-+]\d\d(?::?\d\d)?$", r"\1")
"""The first or last second of a local day stands for that day, which UTC might make another."""
COULD_BE_DATE = r"^.{0,24}\d{4}|\d.*[-./ ]\d\d\b"
NUMERIC_DATE = r"^(\d\d?)[-./] ?(\d\d?)[-./] ?(\d{4})\b"
ORDERS = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2"}

# Each step brings some spellings nearer to ISO 8601. A month's name has become <3> by then.
REWRITES = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3"),
    (r"^(\d{4})\. ?(\d\d?)\. ?(\d\d?)\.", r"\1-\2-\3"),  # 2024. 1. 31.
    (r"^(19\d\d|2\d{3}|9999)(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3"),  # 20240131
    (r"(>\d{4}):", r"\1 "),  # 31JAN2024:14:30:00, as SAS writes it
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(?i) ?([ap]m|utc|gmt)$", ""),
    (r",? +(\d\d?:\d\d)", r" \1"),
    # A year of two digits lies between 1940 and 2039.
    (r"^(\d\d?[-./ ]*(?:[-./]\d\d?|<\d+>)[-./ ]+)([0-3]\d)( \d+:|$)", r"\120\2\3"),
    (r"^(\d\d?[-./ ]*(?:[-./]\d\d?|<\d+>)[-./ ]+)([4-9]\d)( \d+:|$)", r"\119\2\3"),
    (r"^(\d\d?)[-./ ]*<(\d+)>[-./, ]*(\d{4})\b", r"\3-\2-\1"),  # 31 Jan 2024
    (r"^<(\d+)>[-./ ]*(\d\d?)[-./, ]+(\d{4})\b", r"\3-\1-\2"),  # January 31, 2024
    (r"^<(\d+)>[-./, ]*(\d{4})$|^(\d\d?)[-/](\d{4})$", r"\2\4-\1\3"),  # Jan 2024, 01/2024
    (r"^(\d{4})[-./ ]<?(\d\d?)>?[-./ ](\d)", r"\1-\2-\3"),  # 2024/01/31
    (r"^(\d{4})/(\d\d?)$", r"\1-\2"),
    # A quarter stands for its first month.
    *((rf"^(\d{{4}})[- ]?Q{q}$|^Q{q}[- ](\d{{4}})$", rf"\1\2-{3 * q - 2}") for q in (1, 2, 3, 4)),
)


def read_dates(texts: pa.Array) -> dict[str, Floats]:
    """Return each text's value under either order, or NaN where it does not fit.

    >>> read_dates(pa.array(["1970-01-02 12:00", "3 Jan 1970", "01/02/70", "1/31/1970"]))["dmy"]
    array([ 1.5,  2. , 31. ,  nan])
    """
    days = _iso_days(texts)
    readings = {order: days.copy() for order in ORDERS}
    others = np.isnan(days) & matches(texts, COULD_BE_DATE)
    if others.any():
        spelled = pc.utf8_normalize(texts.filter(others), "NFKC")
        spelled = pc.replace_substring_regex(spelled, r"(?i)([ap])\. ?m\.$", r"\1m")
        # ISO 8601 has no AM and PM, so they are taken off, and made up for afterwards.
        afternoon = matches(spelled, r"(?i) (0?[1-9]|1[01]):[\d:.]+ ?pm$")
        after_midnight = matches(spelled, r"(?i) 12:[\d:.]+ ?am$")
        hours = 12 * (afternoon.astype(int) - after_midnight)
        months = _month_names() if matches(spelled, r"[a-zA-Z]{2}").any() else []
        spelled = rewrite(spelled, *months, *REWRITES)
        for order, iso in ORDERS.items():
            readings[order][others] = _iso_days(rewrite(spelled, (NUMERIC_DATE, iso)), hours)
    return readings


def read_compact_dates(texts: pa.Array) -> Floats:
    """Read 20240131 and 202401 as dates, for a column that is known to hold times."""
    compact = r"^((?:19|20)\d\d)(\d\d)(\d\d)?(?:\.0)?$"
    dashed = pc.utf8_rtrim(pc.replace_substring_regex(texts, compact, r"\1-\2-\3"), "-")
    return np.where(matches(texts, compact), _iso_days(dashed), np.nan)


def spell_date(days: float) -> str:
    """Return the ISO spelling, with the time of day if there is one.

    >>> spell_date(19753.0), spell_date(19753.5)
    ('2024-01-31', '2024-01-31 12:00:00')
    """
    moment = np.datetime64(round(days * SECONDS_A_DAY), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")


def spell_days(before: float) -> str:
    """Put a relative date in words.

    >>> [spell_days(days) for days in (45.0, 1.2, -0.4, -30.0)]
    ['45 days ago', '1 day ago', 'today', 'in 30 days']
    """
    days = round(before)
    count = f"{abs(days):,} day{'' if abs(days) == 1 else 's'}"
    return "today" if days == 0 else f"{count} ago" if days > 0 else f"in {count}"


def day_number(day: date) -> float:
    """Return a date as days since 1970.

    >>> day_number(date(2024, 1, 31))
    19753.0
    """
    return float((day - date(1970, 1, 1)).days)


@cache
def _month_names() -> list[tuple[str, str]]:
    """Return the steps for `rewrite` that turn each name of March into <3>, and so on."""
    steps = []
    for month in range(1, 13):
        wide = {get_month_names("wide", locale=language)[month] for language in LANGUAGES}
        # In French, "jui" starts both June and July.
        names = wide | {name[:length] for name in wide for length in (3, 4)} - {"jui"}
        spellings = "|".join(sorted(names, key=len, reverse=True))
        steps.append((rf"(?i)(^|[-./ \d])(?:{spellings})\.?([-./, \d])", rf"\1<{month}>\2"))
    return [(pc.utf8_normalize(pattern, "NFKC").as_py(), mark) for pattern, mark in steps]


def _iso_days(texts: pa.Array, hours: Ints | int = 0) -> Floats:
    days = np.full(len(texts), np.nan)
    fits = matches(texts, ISO)
    if fits.any():
        # Digits beyond microseconds would make pandas count nanoseconds, which end in 2262.
        iso = rewrite(texts.filter(fits), (r"(\.\d{6})\d+", r"\1"), LOCAL_DAY).to_pandas()
        moments = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
        ticks = moments.dt.tz_localize(None).to_numpy("datetime64[us]")
        ticks = ticks + np.broadcast_to(hours, len(texts))[fits].astype("timedelta64[h]")
        days[fits] = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / MICROSECONDS_A_DAY)
    return days
