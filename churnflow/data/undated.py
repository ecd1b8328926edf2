"""The features that a snapshot could not date, as its table lists them."""

import re

from churnflow.feature_names import fits
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.base import split_commas

UNDATED = "undated_columns"
"""A snapshot's list of the features that it could not date. An item may be a pattern with *."""


def undated_features(raw: RawTable) -> dict[str, list[str]]:
    """Return the undated features, by the company's column that they were made of."""
    if not raw.find(UNDATED):
        return {}
    # Stacked snapshots may each have a list of their own.
    lines = filter(None, RawColumn(raw, UNDATED).texts.to_pylist())
    items = [item for line in lines for item in split_commas(line)]
    found: dict[str, list[str]] = {}
    for item in items:
        # Both `bills_amount_*` and `bills_*_amount_last_90_days` are made of `bills_amount`.
        column = re.sub(r"_\*(?:(_.+)_last_\d+_days)?$", r"\1", item)
        found.setdefault(column, []).extend(name for name in raw.cells if fits(item, name))
    return found
