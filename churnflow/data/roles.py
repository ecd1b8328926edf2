"""The customer and the period, where a table shows them and no option names them."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.files import TableOptions
from churnflow.schema.columns import times_of
from churnflow.schema.ids import id_codes
from churnflow.schema.label import CUTOFF, DURATION, LABEL_END, LABEL_HORIZON

Roles = TypeVar("Roles", bound=TableOptions)

CUSTOMER = re.compile(
    r"(?i)(cust|customer|client|account|member|user|subscriber|player)"
    r"[\W_]*(id|no|nr|num|number|key)|id|customer|client|msisdn"
)
PERIOD = re.compile(
    r"(?i)((snapshot|report(ing)?|obs(ervation)?|billing|as.?of|export|extract|ref(erence)?|year)"
    r"[\W_]*)?(month|period|week|quarter|year|cutoff|wave|date|snapshot|as.?of)"
    r"([\W_]*(start|end|id))?"
)

FEWEST_CUSTOMERS = 50

LARGEST_CUSTOMER = 0.05
"""The share of the rows that one customer may have. More is a stand-in, such as 0 for guests."""

MOST_CLASHES = 0.05
"""The share of a panel's rows that may repeat both a customer and a period."""

FEWEST_TO_TEST = 20
"""Rows outside the largest class that a latest period needs, to be made the holdout unasked."""


def with_evident_roles(raw: RawTable, options: Roles) -> tuple[RawTable, Roles]:
    """The options with --id, --time or --group filled in, and the table with a note of that."""
    if raw.find(CUTOFF) and raw.find(LABEL_END):
        options = options.model_copy(update=_of_snapshot(raw, options))
    found = _of_repeated_customers(raw, options)
    if not found:
        return raw, options
    flags = " ".join(f"--{role} {name!r}" for role, name in found.items())
    note = Notice("evident_roles", f"Customers have several rows, so {flags} was assumed.")
    return replace(raw, notes=(*raw.notes, note)), options.model_copy(update=found)


def _of_snapshot(raw: RawTable, options: TableOptions) -> dict[str, str]:
    """A snapshot starts with the id and the cutoff."""
    found, free = {}, _free_columns(raw, options)
    first, second = raw.cells.columns[:2]
    if options.id is None and second == raw.find(CUTOFF) and first in free:
        cells = RawColumn(raw, first)
        if _once_a_period(id_codes(cells), RawColumn(raw, CUTOFF).codes):
            found["id"] = first
    if raw.find(LABEL_HORIZON):
        found["duration"] = DURATION
    starts, ends = (_times(raw, name, options) for name in (CUTOFF, LABEL_END))
    if options.time is None and starts is not None and ends is not None:
        # Where every label reaches into the latest period, a test on it would leave nothing.
        can_be_tested = starts.min() == starts.max() or ends.min() <= starts.max()
        can_be_tested |= "duration" in found  # those are cut short, and not left out
        if can_be_tested and len(np.unique(starts)) * FEWEST_CUSTOMERS <= len(raw):
            found["time"] = CUTOFF
    return found


def _of_repeated_customers(raw: RawTable, options: TableOptions) -> dict[str, str]:
    if options.id and options.time:
        return {}
    named = [name for name in _free_columns(raw, options) if CUSTOMER.fullmatch(name)]
    candidates = {
        name: id_codes(RawColumn(raw, name))
        for name in raw.require([options.id] if options.id else named)
    }
    repeated = {name: codes for name, codes in candidates.items() if _are_repeated(codes)}
    if not repeated:
        return {}
    name = max(repeated, key=lambda name: repeated[name].max())
    found = {} if options.id else {"id": name}
    if options.time:
        if _once_a_period(repeated[name], RawColumn(raw, options.time).codes):
            return found
    elif not raw.find(LABEL_END) and (period := _period(raw, repeated[name], options)):
        return found | {"time": period}
    # The rows may be a customer's contracts, which a list should keep apart, as --id would not.
    return {} if options.id or options.group else {"group": name}


def _period(raw: RawTable, customers: Ints, options: TableOptions) -> str | None:
    for name in filter(PERIOD.fullmatch, _free_columns(raw, options)):
        times = (
            None if name in (*options.drop, *options.categorical) else _times(raw, name, options)
        )
        if times is None or not _once_a_period(customers, times):
            continue
        periods = np.unique(times)
        wraps_round = periods[-1] == 12 and np.diff(periods).max(initial=1) > 1
        if len(periods) > 1 and not wraps_round and _can_test(raw, times == periods[-1], options):
            return name
    return None


def _can_test(raw: RawTable, latest: Mask, options: TableOptions) -> bool:
    if options.target is None:
        return True
    labels = RawColumn(raw, options.target)
    counts = np.bincount(labels.codes[latest], minlength=len(labels.blank))[~labels.blank]
    return bool(counts.sum() - counts.max(initial=0) >= FEWEST_TO_TEST)


def _free_columns(raw: RawTable, options: TableOptions) -> list[str]:
    roles = filter(None, (options.target, options.id, options.group, options.time))
    taken = set(map(raw.find, (*roles, *options.keep)))
    return [name for name in raw.cells if name not in taken]


def _are_repeated(codes: Ints) -> bool:
    counts = np.bincount(codes[codes >= 0])
    return len(counts) >= FEWEST_CUSTOMERS and 1 < counts.max() <= LARGEST_CUSTOMER * len(codes)


def _once_a_period(customers: Ints, periods: Floats | Ints) -> bool:
    rows = pd.DataFrame({"customer": customers, "period": periods})[customers >= 0]
    return bool(rows.duplicated().mean() <= MOST_CLASHES)


def _times(raw: RawTable, name: str, options: TableOptions) -> Floats | None:
    """None unless every row has one."""
    try:
        times = times_of(raw, name, options)[1]
    except InputError:
        return None
    return None if np.isnan(times).any() else times
