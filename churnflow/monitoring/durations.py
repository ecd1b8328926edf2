"""Who left within the window of a lifetime model's list, going by later durations."""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ALREADY_CHURNED, DURATION_SO_FAR, HORIZON
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.schema.classes import class_codes
from churnflow.schema.columns import numbers_of
from churnflow.schema.durations import stated_horizon
from churnflow.schema.schema import Schema
from churnflow.schema.treatment import marked

MOST_FOLLOWED = 0.5
"""A window is still open unless this share of the stayers has been followed to its end."""

ROUNDING = 1e-9


class WindowOutcomes(NamedTuple):
    labels: Ints
    """For each row of the table: 1 if they left in the window, 0 if not, and -1 if not known."""
    horizon: str
    doubt: str | None = None
    """Why they may be of another length of time."""


def within_the_window(
    listed: CallList, table: CustomerTable, schema: Schema, target: str
) -> WindowOutcomes:
    """A table without durations is taken to say who left within the model's own horizon."""
    assert listed.raw is not None
    assert schema.durations is not None
    durations, raw = schema.durations, table.raw
    span = float(numbers_of(listed.raw, HORIZON, AS_WRITTEN)[0])
    horizon = durations.spell(span)
    left = class_codes(RawColumn(raw, target), schema.classes)
    is_snapshot = durations.label_horizon is not None
    if not (stated_horizon(raw) if is_snapshot else raw.find(durations.column)):
        own = durations.label_horizon.mean_days if durations.label_horizon else durations.span
        if abs(span - own) > ROUNDING:
            raise InputError(
                f"{listed.name} looks {horizon} ahead, and {table.name} does not say when each"
                f" customer left. Give outcomes with their {durations.column!r}."
            )
        doubt = (
            f"But {table.name} does not say when each customer left, so it may not be about the"
            f" list's {horizon}. Give outcomes with their {durations.column!r}."
        )
        return WindowOutcomes(left, horizon, None if is_snapshot else doubt)

    found = listed.join(table, left)
    rows, followed = found[found >= 0], durations.read(raw, table.options)
    if not durations.from_cutoff:
        starts = np.zeros(len(raw))
        starts[rows] = numbers_of(listed.raw, DURATION_SO_FAR, AS_WRITTEN)[found >= 0]
        followed = followed - starts
    has_passed, stayers = followed >= span - ROUNDING, rows[left[rows] == 0]
    if len(stayers) and has_passed[stayers].mean() < MOST_FOLLOWED:
        raise InputError(
            f"{listed.name} looks {horizon} ahead, and {table.name} has not followed most of its"
            " stayers for that long. Give a later export."
        )
    in_window = (left == 1) & (followed <= span + ROUNDING)
    is_known = (left >= 0) & (in_window | has_passed)
    if len(stayers) and not durations.from_cutoff:
        elapsed = np.median(followed[stayers])
        # Who is not on the list, and has left or joined since, was no customer that it lacks.
        is_known &= np.isin(np.arange(len(raw)), rows) | ((left == 0) & (followed >= elapsed))
        if elapsed > span + ROUNDING:
            present = found[(found >= 0) & ~_had_left(listed.raw)]
            in_window[_rounded_in(present[left[present] == 1], followed, span)] = False
    return WindowOutcomes(np.where(is_known, in_window, -1), horizon)


def _had_left(listed: RawTable) -> Mask:
    if listed.find(ALREADY_CHURNED):
        return marked(listed, ALREADY_CHURNED)
    return np.zeros(len(listed), bool)


def _rounded_in(leavers: Ints, followed: Floats, span: float) -> Ints:
    """Those who seem to have left at the window's very end, and are taken to have left after it.

    Where tenures are rounded, that is true of half of them. Rounding shows in leavers whose tenure
    has not moved at all. Contracts that run for whole months have none.
    """
    at_once, at_end = (leavers[abs(followed[leavers] - time) < ROUNDING] for time in (0, span))
    return at_end[::2] if len(at_once) > len(at_end) / 4 else at_end[:0]
