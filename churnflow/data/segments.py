"""The segments that --by names: a column's values, or bands of them."""

import re

import numpy as np
import pandas as pd

from churnflow.arrays import Array
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.infer import measurement_of
from churnflow.schema.levels import Levels, learn_levels, level_key
from churnflow.schema.personal import FEWEST_CUSTOMERS

MOST_SEGMENTS = 30
BANDS = 5
BLANK, OTHER = "(blank)", "(other)"


def segments_of(raw: RawTable, name: str, options: FileOptions) -> pd.Categorical:
    """Return each row's segment. Numbers and dates with many values make five bands of rows."""
    cells = RawColumn(raw, name)
    if (~cells.blank).sum() > MOST_SEGMENTS and (found := measurement_of(cells)):
        parsed = found.parsed
        values = pd.Series(parsed.values(parsed.choose(options, {}))[cells.codes])
        edges = np.unique(values.quantile(np.arange(1, BANDS) / BANDS, interpolation="lower"))
        bands = values.groupby(pd.cut(values, [-np.inf, *edges, np.inf]), observed=True)
        names = _band_names(bands.agg(["min", "max"]).map(parsed.notation.spell).to_numpy())
        segments = pd.Categorical.from_codes(bands.ngroup().fillna(-1).astype(int), names)
    else:
        segments = Levels(learn_levels(cells)).categorical(cells)
        segments = segments.reorder_categories(sorted(segments.categories, key=_natural_order))
    if BLANK not in segments.categories:
        segments = segments.add_categories(BLANK)
    return segments.fillna(BLANK)


def shown(segments: pd.Categorical, customers: pd.Series) -> pd.Categorical:
    """Pool all but the largest segments. A value that few customers have may be personal."""
    sizes = customers.groupby(segments, observed=False).nunique()
    kept = sizes[sizes >= FEWEST_CUSTOMERS].nlargest(MOST_SEGMENTS).index
    names = [name for name in segments.categories if name in kept and name != OTHER]
    return segments.set_categories([*names, OTHER]).fillna(OTHER).remove_unused_categories()


def _band_names(ends: Array) -> list[str]:
    """Each band's least and greatest value, but not the extremes, which are one customer's."""
    names = [" to ".join(dict.fromkeys(pair)) for pair in ends]
    if ends[0, 0] != ends[0, 1]:
        names[0] = f"up to {ends[0, 1]}"
    if ends[-1, 0] != ends[-1, 1]:
        names[-1] = f"from {ends[-1, 0]}"
    return names


def _natural_order(name: str) -> list[str | float]:
    """A key by which the numbers in a name sort as numbers.

    >>> sorted(["10", "2", "-1", "Tier 10", "tier 9", "2.5"], key=_natural_order)
    ['-1', '2', '2.5', '10', 'tier 9', 'Tier 10']
    """
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", level_key(name))
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]
