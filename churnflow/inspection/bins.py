"""A column cut at round numbers, from which groups' conditions and drivers' bands are made."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.inspection.conditions import Condition
from churnflow.inspection.wording import DAYS_A_YEAR, Wording
from churnflow.schema.levels import PSEUDONYM

QUANTILES = np.r_[0, 0.03, np.linspace(0.05, 0.95, 19), 0.97, 1]
"""There is one cut between each two of these."""

YEARS = np.array([1, 2, 3, 4, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70])
CALENDAR = {
    "days": np.r_[0, 1, 3, 7, 14, 21, 30, 45, 60, 90, 120, 180, 270, np.floor(DAYS_A_YEAR * YEARS)],
    "months": np.r_[0, 1, 2, 3, 6, 12 * YEARS[:7]],
}
"""What is a round length of time."""

FEWEST_CALENDAR_CUTS = 4

RATIOS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2])
"""What is a round trend, as the recent amount over the earlier one."""

MOST_LEVELS, LONGEST_LEVEL = 30, 50
LEAST_LEVEL_SHARE = 0.01

FEWEST_NAMED = 10
"""No condition, group or band is about fewer customers."""


@dataclass(frozen=True, eq=False)
class Bins:
    """Each row's bin in one column. The last two bins hold other levels, and blanks."""

    column: str
    codes: Ints
    cuts: Floats | None
    """A number's bin `i` reaches up to cut `i`, and includes it."""
    values: tuple[float | str, ...]
    """Each bin's level, or its number if all its rows have the same, or else NaN."""
    step: float = 0.0
    """As in a `Condition`."""

    @classmethod
    def of(
        cls, cells: pd.Series, wording: Wording, customers: Ints, *, at_common_values: bool = False
    ) -> Self:
        """Cut a column. `customers` has a code for each row.

        With `at_common_values` it is also cut at each number that many customers have, which finds
        a sharp edge, such as the last day of a window, that is not round.
        """
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls._of_levels(cells, customers)
        if wording.is_code and cells.nunique() <= MOST_LEVELS:
            return cls._of_levels(cells.astype("category"), customers)
        present = cells.dropna()
        cuts = round_cuts(present.to_numpy(), wording)
        if at_common_values:
            sizes = _customers_by_value(cells, customers).iloc[:-1]
            cuts = np.union1d(cuts, sizes.index[sizes >= FEWEST_NAMED])
        codes = np.where(cells.isna(), len(cuts) + 2, np.searchsorted(cuts, cells))
        ends = cells.groupby(codes).agg(["min", "max"]).reindex(range(len(cuts) + 1))
        values = tuple(low if low == high else math.nan for low, high in ends.to_numpy().tolist())
        unit = 0.01 if wording.column.percent == "sign" else 1.0
        is_whole = np.allclose(present / unit, (present / unit).round(), rtol=0, atol=1e-6)
        return cls(str(cells.name), codes, cuts, values, unit if is_whole else 0.0)

    @classmethod
    def _of_levels(cls, cells: pd.Series, customers: Ints) -> Self:
        sizes = _customers_by_value(cells, customers)
        sizes = sizes[sizes >= max(FEWEST_NAMED, LEAST_LEVEL_SHARE * sizes.sum())]
        levels = [each for each in sizes.nlargest(MOST_LEVELS).index if _can_name(str(each))]
        codes = cells.cat.set_categories(levels).cat.codes.to_numpy(int)
        codes = np.select([cells.isna(), codes < 0], [len(levels) + 1, len(levels)], codes)
        return cls(str(cells.name), codes, None, tuple(levels))

    @property
    def other(self) -> int:
        """The bin of the levels that are too rare to name."""
        return len(self.values)

    @property
    def blank(self) -> int:
        return len(self.values) + 1

    def __len__(self) -> int:
        return len(self.values) + 2

    def condition(self, chosen: Ints) -> Condition:
        """The condition that holds in just these bins. A number's must be adjacent, in order."""
        blanks = self.blank in chosen
        known = chosen[chosen < self.other]
        if self.cuts is None:
            left_out = np.setdiff1d(np.arange(self.other), known)
            has_the_rest = self.other in chosen
            named = tuple(self.values[each] for each in (left_out if has_the_rest else known))
            return Condition(self.column, named, negated=has_the_rest, blanks=blanks)
        if len(known) == 0:
            return Condition(self.column, (), blanks=blanks)
        if len(known) == 1 and pd.notna(self.values[known[0]]):
            return Condition(self.column, (self.values[known[0]],), blanks=blanks)
        limits = np.r_[-math.inf, self.cuts, math.inf]
        above, at_most = float(limits[known[0]]), float(limits[known[-1] + 1])
        return Condition(self.column, None, above, at_most, blanks=blanks, step=self.step)


def _can_name(level: str) -> bool:
    """A long text is a note and not a level, and may be about a person."""
    return len(level) <= LONGEST_LEVEL and not PSEUDONYM.match(level)


def _customers_by_value(cells: pd.Series, customers: Ints) -> pd.Series:
    return pd.Series(customers, cells.index).groupby(cells, observed=True).nunique()


def round_cuts(values: Floats, wording: Wording) -> Floats:
    """Round numbers that part the values, so that none shows a customer's own. No bin is empty."""
    if not len(values):
        return np.zeros(0)
    quantiles = np.unique(np.quantile(values, QUANTILES, method="lower"))
    cuts = np.array([roundest(low, high) for low, high in pairwise(quantiles)])
    if wording.kind == "trend":
        cuts = (RATIOS - 1) / (RATIOS + 1)
    elif wording.time_unit:
        calendar = CALENDAR[wording.time_unit]
        calendar = np.union1d(calendar, -calendar)
        inner = np.quantile(values, [0.05, 0.95])
        # A name can mislead, as does a "tenure" in days, and a narrow range needs finer cuts.
        within = ((calendar >= inner[0]) & (calendar <= inner[1])).sum()
        if within >= FEWEST_CALENDAR_CUTS and inner[1] < 2 * calendar[-1]:
            cuts = calendar
    # Of cuts with no value between them, the first is kept.
    rows_below, first = np.unique(np.searchsorted(np.sort(values), cuts, "right"), True)
    return np.asarray(cuts[first[(rows_below > 0) & (rows_below < len(values))]], float)


def roundest(low: float, high: float) -> float:
    """The roundest number from `low` up to, and not including, `high`.

    >>> roundest(61234.5, 68000), roundest(9.99, 19.99), roundest(0.31, 0.34), roundest(2, 3)
    (65000.0, 10.0, 0.32, 2.0)
    """
    largest = int(np.ceil(np.log10(max(abs(low), abs(high)))).clip(-280, 300))  # a float's range
    for power in range(largest, largest - 16, -1):
        for step in (10.0**power, 5 * 10.0 ** (power - 1), 2 * 10.0 ** (power - 1)):
            # Rounding twice keeps a binary fraction from pushing the multiple one step too far.
            multiple = round(math.ceil(round(low / step, 9)) * step, 1 - power) + 0.0
            if low <= multiple < high:
                return multiple
    return low
