"""Who left within the window of a lifetime model's list, going by later durations."""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import DURATION_SO_FAR, HORIZON
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.schema.classes import class_codes
from churnflow.schema.columns import numbers_of
from churnflow.schema.durations import stated_horizon
from churnflow.schema.schema import Schema

MOST_FOLLOWED = 0.5
"""A window is still open unless this share of the stayers has been followed to its end."""

ROUNDING = 1e-9


class WindowOutcomes(NamedTuple):
    labels: Ints
    """For each row of the table: 1 if they left in the window, 0 if not, and -1 if not known."""
    horizon: str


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
        return WindowOutcomes(left, horizon)

    found = listed.join(table, left)
    rows, followed = found[found >= 0], durations.read(raw, table.options)
    if not durations.from_cutoff:
        starts = np.zeros(len(raw))
        starts[rows] = numbers_of(listed.raw, DURATION_SO_FAR, AS_WRITTEN)[found >= 0]
        followed = followed - starts
    has_passed = followed >= span - ROUNDING
    stayers = has_passed[rows][left[rows] == 0]
    if len(stayers) and stayers.mean() < MOST_FOLLOWED:
        raise InputError(
            f"{listed.name} looks {horizon} ahead, and {table.name} has not followed most of its"
            " stayers for that long. Give a later export."
        )
    in_window = (left == 1) & (followed <= span + ROUNDING)
    return WindowOutcomes(np.where((left >= 0) & (in_window | has_passed), in_window, -1), horizon)
