"""The features that a snapshot could not date, as its table lists them."""

from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.base import split_commas

UNDATED = "undated_columns"
"""A snapshot's list of the features that it could not date. An item that ends in * is a prefix."""


def undated_features(raw: RawTable) -> dict[str, list[str]]:
    """Return the undated features, by the company's column that they were made of."""
    if not raw.find(UNDATED):
        return {}
    # Stacked snapshots may each have a list of their own.
    lines = filter(None, RawColumn(raw, UNDATED).texts.to_pylist())
    items = [item for line in lines for item in split_commas(line)]
    return {
        item.removesuffix("_*"): [name for name in raw.cells if _covers(item, name)]
        for item in items
    }


def _covers(item: str, name: str) -> bool:
    return name.startswith(item[:-1]) if item.endswith("*") else name == item
