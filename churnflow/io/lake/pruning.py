"""Which partitions and row groups can be passed over. In doubt, one is read."""

import re
from collections.abc import Mapping
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet

from churnflow.io import headers
from churnflow.io.selection import Days, Selection


def may_hold(partition: Mapping[str, pa.Scalar], selection: Selection) -> bool:
    """Whether a file with these values of the partition keys may hold a selected row."""

    def value_of(column: str) -> object:
        key = headers.find(column, partition)
        return partition[key].as_py() if key else None

    for column, allowed in selection.filters:
        text = value_of(column)
        # Text with a digit may be read as a number or a date, which has other spellings too.
        is_word = isinstance(text, str) and not re.search(r"\d", text)
        if is_word and headers.fold(str(text)) not in map(headers.fold, allowed):
            return False
    if selection.days is None:
        return True
    day = value_of(selection.days.column)
    return _overlaps(day, day, selection.days)


def row_group_may_hold(column: str, days: Days | None, group: pa.parquet.RowGroupMetaData) -> bool:
    """Judge by the footer's statistics, since a folder called month=3 may mean any date's month."""
    if days is None:
        return True
    chunks = map(group.column, range(group.num_columns))
    known = next((each.statistics for each in chunks if each.path_in_schema == column), None)
    if known is None or not known.has_min_max or known.null_count != 0:
        return True
    try:
        return _overlaps(known.min, known.max, days)
    except (OverflowError, ValueError):  # a year that Python has no date for
        return True


def _overlaps(earliest: object, latest: object, days: Days) -> bool:
    if not (isinstance(earliest, date) and isinstance(latest, date)):
        return True
    return _day(latest) >= (days.first or date.min) and _day(earliest) <= (days.last or date.max)


def _day(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment
