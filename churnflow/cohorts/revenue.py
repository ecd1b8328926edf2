"""The latest revenue retention, which the summary and the segments tell over the same days."""

from dataclasses import dataclass
from typing import Self

from churnflow.cohorts.figures import Figures
from churnflow.cohorts.measure import Retention
from churnflow.cohorts.words import days_in_words


@dataclass(frozen=True)
class KeptRevenue:
    """Gross and net revenue retention over the days that `when` names."""

    gross: float
    net: float
    when: str

    @classmethod
    def latest(cls, retention: Retention, figures: Figures) -> Self | None:
        """What some customers kept in the latest year, or without one in the latest period."""
        table, periods, recipe = retention.overall.periods, retention.periods, retention.recipe
        if "revenue" not in table:
            return None
        ends = {"annual_": periods.bounds[periods.a_year_on()], "": periods.revenue_ends(recipe)}
        for prefix, end in ends.items():
            position = table[f"{prefix}net_retention"].last_valid_index()
            if position is None:
                continue
            sums = figures.sums.iloc[position]
            base, gross, net = (sums[prefix + name] for name in ("base", "gross", "net"))
            when = days_in_words(periods.starts[position], end[position])
            return cls(gross / base, net / base, when) if base else None
        return None
