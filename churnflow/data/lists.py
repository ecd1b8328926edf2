"""What past lists decided, and that joined to a table of their customers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.source import Source
from churnflow.schema.columns import Column, id_keys, ids_of, numbers_of, times_of
from churnflow.schema.offers import CALL, CONTROL, Offers, marked

TERM_COLUMNS = {
    "value": "value_if_saved",
    "offer_cost": "offer_cost",
    "contact_cost": "contact_cost",
}
"""By option: the columns in which a list with a control group states its terms."""


def assignment(listed: RawTable) -> tuple[Mask, Mask]:
    """Whom a list said to call, and whom it held out.

    Agents may untick those whom they did not reach, which would spoil the comparison. But only
    the rows that were drawn into an arm state the terms.
    """
    if not has_controls(listed):
        return marked(listed, CALL), np.zeros(len(listed), bool)
    held_out, stated = marked(listed, CONTROL), TERM_COLUMNS["value"]
    if not listed.find(stated):
        return marked(listed, CALL) & ~held_out, held_out
    return ~np.isnan(numbers_of(listed, stated, FileOptions())) & ~held_out, held_out


def has_controls(listed: RawTable) -> bool:
    """A column of that name may have been carried from the customers' table."""
    drawn = listed.find(CONTROL) and listed.find(TERM_COLUMNS["value"])
    return bool(drawn or Offers(CALL, randomised=True).control_column(listed))


def deleted_from_arms(listed: RawTable) -> int:
    """A campaign's two arms hold the first ranks, without a gap."""
    if not (has_controls(listed) and listed.find("rank")):
        return 0
    ranks = numbers_of(listed, "rank", FileOptions())[np.logical_or(*assignment(listed))]
    return max(int(np.nan_to_num(ranks).max(initial=0)) - len(ranks), 0)


def with_lists(
    raw: RawTable, lists: Sequence[Source], id: str | None, time: str | None, options: FileOptions
) -> RawTable:
    """The table with the lists' columns `call` and `control`."""
    if not lists:
        return raw
    if id is None:
        raise InputError("--lists are joined by id. Name the column in --id.")
    if own := raw.find(CALL) or raw.find(CONTROL):
        raise InputError(f"{raw.name} has a column {own!r}, which --lists would add. Rename it.")
    ids, notes = pd.Index(id_keys(ids_of(raw, id))), []
    period, times = times_of(raw, time, options) if time else (None, np.zeros(len(raw)))
    rows = pd.MultiIndex.from_arrays([ids, times])
    called, held_out = np.zeros((2, len(raw)), bool)
    for source in lists:
        listed = read_file(source, FileOptions(), [id, CALL])
        listed_times = _periods(listed, period, times)
        keys = pd.MultiIndex.from_arrays([id_keys(ids_of(listed, id)), listed_times])
        arms = assignment(listed)
        lost = keys[(arms[0] | arms[1]) & ~keys.isin(rows) & np.isin(listed_times, times)]
        _refuse_retyped(lost.get_level_values(0).difference(ids), ids, listed.name)
        if not rows.isin(keys).any():
            notes.append(f"--lists: no row of {listed.name} is in {raw.name}.")
        elif len(lost):
            notes.append(f"--lists: {raw.name} lacks {len(lost):,} customers of {listed.name}.")
        for found, marks in zip((called, held_out), arms, strict=True):
            found |= rows.isin(keys[marks]) & (ids != "")
    if both := int((called & held_out).sum()):
        notes.append(
            f"--lists: {both:,} customers are controls in one list and called in another. They"
            " count as called, which spoils the comparison."
        )
    cells = raw.cells.assign(**{CALL: called, CONTROL: held_out & ~called})
    return replace(raw, cells=cells, notes=(*raw.notes, *notes))


def _periods(listed: RawTable, period: Column | None, times: Floats) -> Floats:
    """Of the list's rows, given those of the table's."""
    if period and listed.find(period.name):
        return times_of(listed, period.name, FileOptions(), period)[1]
    if period and np.ptp(times):
        raise InputError(
            f"{listed.name} does not say which {period.name!r} it is of. Add that column, as `score"
            f" --carry {period.name}` does."
        )
    return np.full(len(listed), times[0])


def _refuse_retyped(strangers: pd.Index, ids: pd.Index, name: str) -> None:
    """Those who were not found would count as having had no offer."""
    retyped = strangers[(strangers != "") & strangers.str.lstrip("0").isin(ids.str.lstrip("0"))]
    if len(retyped):
        raise InputError(
            f"{name}: {len(retyped):,} ids, such as {retyped[0]!r}, differ from the customers' only"
            " in leading zeros. Give the list as `score` wrote it, not as a spreadsheet saved it."
        )
