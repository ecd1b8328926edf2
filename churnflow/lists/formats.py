"""How to read a list that lacks some of today's columns, as those of version 0.1.0 do."""

import numpy as np

from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.lists import columns
from churnflow.schema.columns import numbers_of
from churnflow.schema.schema import NO_OPTIONS
from churnflow.schema.treatment import Treatment, marked
from churnflow.terms import Terms


def implied_acceptance(drawn: RawTable, terms: Terms) -> float:
    """Recover the acceptance of a list that states its other terms, from its expected profits.

    A list of predicted effects needs none, and has 1 as its policy does.
    """
    needed = (columns.PROBABILITY, columns.EXPECTED_PROFIT, columns.VALUE)
    if drawn.find(columns.EFFECT) or not all(map(drawn.find, needed)):
        return 1.0
    risk, expected, values = (numbers_of(drawn, name, NO_OPTIONS) for name in needed)
    # Profit is linear in the acceptance, so its two ends are enough to solve for it.
    least, most = (
        terms.overridden({"value": values, "acceptance": share}).profit_at_risk(risk).mean()
        for share in (0, 1)
    )
    return float(np.interp(np.nanmean(expected), [least, most], [0, 1]).round(6))


def has_controls(raw: RawTable) -> bool:
    """Tell whether the list was written with a control group."""
    if not raw.find(columns.CALL):
        return False
    if raw.find(columns.CONTROL) and raw.find(columns.VALUE):
        return not RawColumn(raw, columns.VALUE).blank.all()
    # Without the terms, `control` may have been carried from the customers' table.
    treatment = Treatment(columns.CALL, randomised=True)
    return bool(treatment.control_column(raw) and marked(raw, columns.CONTROL).any())


def named_models(raw: RawTable) -> set[str]:
    """Return the URIs of the models that wrote the list's rows. An older list names none."""
    if not raw.find(columns.MODEL):
        return set()
    cells = RawColumn(raw, columns.MODEL)
    uris = set(cells.texts.filter(~cells.blank).to_pylist())
    # An older list may have a column of that name by chance, such as a phone's model.
    return uris if raw.find(columns.SCORED_ON) or all(":/" in uri for uri in uris) else set()
