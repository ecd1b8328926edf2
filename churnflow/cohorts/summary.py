"""The first screen: how retention stands and where it is heading, in three sentences."""

import pandas as pd

from churnflow.cohorts.measure import Retention
from churnflow.cohorts.revenue import KeptRevenue
from churnflow.cohorts.trend import Stretch, Trend
from churnflow.cohorts.words import (
    churn_definition,
    day_in_words,
    days_in_words,
    during,
    per,
    share,
)
from churnflow.report.content import Headline

YEAR_MONTHS = 12


class Summary:
    """The latest figures of all customers together."""

    def __init__(self, retention: Retention) -> None:
        self._retention, self._figures = retention, retention.overall
        self._periods, self._horizon = retention.periods, retention.recipe.horizon
        self.trend = Trend.of(self._figures.sums, self._periods, self._horizon)
        self.churn_rate = float(self.trend.recent.churn_rate(self._figures.sums)[0])
        self.customers = int(self._figures.sums["customers_at_end"].iloc[-1])
        self.kept_revenue = KeptRevenue.latest(retention, self._figures)

    @property
    def sentences(self) -> list[str]:
        lasting = self._revenue_sentence() or self._survival_sentence()
        return [each for each in (self._churn_sentence(), self._growth_sentence(), lasting) if each]

    @property
    def facts(self) -> dict[str, str]:
        """What a reader must know to read any figure."""
        periods, last_day = self._periods, self._retention.last_day
        units = periods.unit if len(periods) == 1 else f"{periods.unit}s"
        covered = f"{len(periods)} {units}, {days_in_words(periods.bounds[0], periods.bounds[-1])}."
        if last_day >= periods.bounds[-1]:
            covered += f" The data goes on to {day_in_words(last_day)}"
            if last_day - periods.bounds[-1] < self._days_to_settle():
                covered += f", but the next {periods.unit}'s churn is not yet known"
            covered += "."
        recipe = self._retention.recipe
        facts = {"Churn": churn_definition(recipe), "Period": covered}
        if recipe.label.kind == "contract" and not recipe.label.revenue:
            facts["Revenue"] = "Not counted. Name the contracts' recurring revenue in --revenue."
        return facts

    @property
    def headlines(self) -> list[Headline]:
        last_day = day_in_words(self._periods.bounds[-1] - 1)
        found = [Headline("Customers", f"{self.customers:,}", f"at the end of {last_day}")]
        if pd.notna(self.churn_rate):
            when = f"{per(self._horizon)}, {self._windows(self.trend.recent)}"
            found.append(Headline("Customer churn", share(self.churn_rate), when))
        if kept := self.kept_revenue:
            lost = f"{kept.when}; revenue churn {share(1 - kept.gross)}"
            found.append(Headline("Gross revenue retention", share(kept.gross), lost))
            found.append(Headline("Net revenue retention", share(kept.net), kept.when))
        if (age := self._survival_at_a_year()) is not None:
            limits = f"95% interval {age['survival_low']:.0%} to {age['survival_high']:.0%}"
            label = f"Last beyond {_months(age['months'])}"
            found.append(Headline(label, f"{age['survival']:.0%}", limits))
        return found

    @property
    def metrics(self) -> dict[str, float | list[float]]:
        """The latest figures, and under `period/` the series that MLflow can chart."""
        series = self._figures.periods.drop(columns="period").dropna(axis=1)
        found = {f"period/{name}": values.tolist() for name, values in series.items()}
        found["customers"] = self.customers
        if pd.notna(self.churn_rate):
            found["churn_rate"] = self.churn_rate
        return found

    def _churn_sentence(self) -> str:
        trend, sums = self.trend, self._figures.sums
        when = self._windows(trend.recent)
        if pd.isna(self.churn_rate):
            return f"No customers were left to churn in {when}."
        text = f"Churn was {share(self.churn_rate)} {per(self._horizon)} ({when})"
        if trend.earlier is None:
            return f"{text}."
        then = (
            "a year earlier"
            if trend.is_a_year_apart
            else f"before ({self._windows(trend.earlier)})"
        )
        before = f"{share(trend.earlier.churn_rate(sums)[0])} {then}"
        if trend.direction == "unclear":
            return f"{text}, with no clear change from {before}."
        return f"{text}, {trend.direction} from {before}."

    def _growth_sentence(self) -> str:
        first = self.trend.recent.positions[0]
        sums, bounds = self._figures.sums, self._periods.bounds
        total, before = sums.iloc[first:].sum(), int(sums["customers"].iloc[first])
        change = f"stayed at {before:,}"
        if self.customers != before:
            verb = "grew" if self.customers > before else "shrank"
            change = f"{verb} from {before:,} to {self.customers:,}"
        return (
            f"{during(days_in_words(bounds[first], bounds[-1]))} the customer base {change}: "
            f"{total['new']:,.0f} won, {total['reactivated']:,.0f} won back and "
            f"{total['churned']:,.0f} lost."
        )

    def _revenue_sentence(self) -> str | None:
        kept = self.kept_revenue
        if kept is None:
            return None
        text = f"{during(kept.when)}, {share(kept.gross)} of existing customers' revenue was kept"
        if share(kept.net) == share(kept.gross):
            return f"{text}."
        return f"{text}, or {share(kept.net)} counting those who now pay more."

    def _survival_sentence(self) -> str | None:
        age, curve = self._survival_at_a_year(), self._figures.survival
        if age is None:
            return None
        text = f"Of 100 new customers, {100 * age['survival']:.0f} last beyond "
        text += _months(age["months"])
        halved = curve["months"][curve["survival"] <= 0.5]
        if len(halved):
            text += f", and half have churned within {_months(halved.iloc[0])}"
        return f"{text}."

    def _survival_at_a_year(self) -> pd.Series | None:
        """The curve's row at a year, or its last if it ends before."""
        curve = self._figures.survival[:YEAR_MONTHS].dropna()
        return curve.iloc[-1] if len(curve) else None

    def _windows(self, stretch: Stretch) -> str:
        """The days in which a stretch's churners left."""
        first, last = stretch.positions[[0, -1]]
        end, own_end = self._horizon.after(self._periods.starts[last]), self._periods.ends[last]
        # Thirty days from the first of a month are told as that month.
        is_own = self._periods.unit == "month" and abs(end - own_end) <= 2
        return days_in_words(self._periods.starts[first], own_end if is_own else float(end))

    def _days_to_settle(self) -> float:
        """About how long after its start all is known of a period."""
        longer = max(self._horizon.mean_days, self._periods.usual_days)
        return longer + self._retention.recipe.label.grace.mean_days + 2


def _months(months: float) -> str:
    return {1: "a month", YEAR_MONTHS: "a year"}.get(int(months), f"{months:.0f} months")
