"""The tables that `retention` returns and logs."""

import pandas as pd

from churnflow.cohorts.figures import Breakdown
from churnflow.cohorts.measure import Retention
from churnflow.cohorts.revenue import KeptRevenue
from churnflow.cohorts.trend import YEAR_DAYS, Stretch

OF_FIGURES = ("periods", "cohorts", "survival")


def all_tables(retention: Retention) -> dict[str, pd.DataFrame]:
    """The tables by their keys in the JSON. Those of segments start with `by` and `segment`."""
    tables = {name: getattr(retention.overall, name) for name in OF_FIGURES}
    breakdowns = [each for each in retention.breakdowns if each.segments]
    if not breakdowns:
        return tables
    latest = {each.column: segment_table(retention, each) for each in breakdowns}
    tables["segments"] = _stacked(latest, "by")
    for name in OF_FIGURES:
        by_column = {
            each.column: _stacked(
                {s: getattr(f, name) for s, f in each.segments.items()}, "segment"
            )
            for each in breakdowns
        }
        tables[f"segment_{name}"] = _stacked(by_column, "by")
    return tables


def segment_table(retention: Retention, breakdown: Breakdown) -> pd.DataFrame:
    """Each segment's latest size and revenue retention, and its churn over the last year."""
    year = Stretch.latest(retention.periods, retention.recipe.horizon, YEAR_DAYS)
    rows = []
    for name, figures in breakdown.segments.items():
        rate, low, high = year.churn_rate(figures.sums)
        row = {"segment": name, "customers": int(figures.sums["customers_at_end"].iloc[-1])}
        row |= {"churn_rate": rate, "churn_rate_low": low, "churn_rate_high": high}
        survival = figures.survival.set_index("months")["survival"]
        row["first_year_survival"] = survival.get(12, float("nan"))
        if kept := KeptRevenue.latest(retention, figures):
            row |= {"gross_retention": kept.gross, "net_retention": kept.net}
        rows.append(row)
    return pd.DataFrame(rows)


def _stacked(tables: dict[str, pd.DataFrame], key: str) -> pd.DataFrame:
    """The tables below each other, with their names in a first column."""
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)
