"""Which rows are one customer's, for the audit, also where no --id says so."""

import re

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.options.files import TableOptions
from churnflow.schema.ids import id_codes
from churnflow.schema.personal import FEWEST_IDS, PERSON_NAME

SAMPLE_ROWS = 20_000
PERIOD_NAME = re.compile(r"month|period|week|quarter|year|cutoff|snapshot|wave|date", re.IGNORECASE)
MOST_PERIOD_COLUMNS = 5
FEWEST_CLASHES = 20


def customer_codes(raw: RawTable, options: TableOptions) -> Ints | None:
    """Return a code for each row's customer, or None if each row is a customer of its own."""
    name = options.id or _apparent_id(raw, options) or options.group
    if name is None:
        return None
    cells = RawColumn(raw, name)
    if name != options.id and len(cells.counts) < FEWEST_IDS:
        return None
    codes = id_codes(cells)
    # Each row without an id is a customer of its own.
    codes, distinct = pd.factorize(np.where(codes < 0, -1 - np.arange(len(raw)), codes))
    return None if len(distinct) == len(raw) else codes.astype(np.int64)


def _apparent_id(raw: RawTable, options: TableOptions) -> str | None:
    """Find the fullest column that is named as a customer, or whose values recur once a period."""
    sample = raw.take(np.random.default_rng(0).permutation(len(raw))[:SAMPLE_ROWS])
    periods = [RawColumn(sample, options.time)] if options.time else _apparent_periods(sample)
    candidates = {}
    for name in sample.cells:
        named = PERSON_NAME.fullmatch(name)
        cells = RawColumn(sample, name)
        filled = ~cells.blank
        if filled.sum() >= FEWEST_IDS and (named or any(_once_in(p, cells) for p in periods)):
            candidates[name] = (cells.rows_with(filled), filled.sum())
    return max(candidates, key=candidates.__getitem__, default=None)


def _apparent_periods(sample: RawTable) -> list[RawColumn]:
    first_row = sample.take(np.arange(1))
    columns = [
        RawColumn(sample, name)
        for name in sample.cells
        if PERIOD_NAME.search(name)
        or matches(RawColumn(first_row, name).texts, r"^\d{4}-\d\d").any()
    ]
    varying = [cells for cells in columns if len(cells.counts) > 1 and not cells.blank.any()]
    return sorted(varying, key=lambda cells: len(cells.counts))[:MOST_PERIOD_COLUMNS]


def _once_in(period: RawColumn, cells: RawColumn) -> bool:
    """Whether rows with one value hardly ever share a period, though by chance many would."""
    filled = ~cells.blank[cells.codes]
    both = cells.codes[filled].astype(np.int64) * len(period.counts) + period.codes[filled]
    clashes = _pairs(np.unique(both, return_counts=True)[1])
    periods = np.bincount(period.codes[filled])
    by_chance = _pairs(cells.counts[~cells.blank]) * _pairs(periods) / _pairs(periods.sum())
    return by_chance >= FEWEST_CLASHES and clashes <= by_chance / 20


def _pairs(counts: Ints) -> float:
    """Count the pairs of rows within sets of these sizes."""
    return float(np.sum(counts * (counts - 1.0)) / 2)
