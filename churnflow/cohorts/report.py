"""The report of `retention`: the summary, then the charts, then the tables, folded."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from churnflow.cohorts.figures import Breakdown, Figures
from churnflow.cohorts.measure import Retention
from churnflow.cohorts.periods import Periods
from churnflow.cohorts.revenue import KeptRevenue
from churnflow.cohorts.summary import Summary
from churnflow.cohorts.tables import segment_table
from churnflow.cohorts.words import day_in_words, days_in_words, per, revenue_definition, share
from churnflow.report.content import (
    CohortChart,
    FlowChart,
    ReportContent,
    Section,
    ShareChart,
    Table,
)
from churnflow.schema.dates import day_number

MOST_COHORTS, MOST_AGES, MOST_LINES, MOST_MAPS = 18, 13, 6, 4
"""More would not be legible in a chart. The tables have all."""
DOUBTFUL_RATES = ("churn_spike", "high_churn_rate", "nobody_churns", "short_horizon")
"""These warnings say that the churn may be made by the data, and so come before the verdict."""
HEADINGS = {
    "period": "From",
    "segment": "Segment",
    "customers": "Customers",
    "new": "Won",
    "reactivated": "Won back",
    "churned": "Lost",
    "other_leavers": "Of them not churn",
    "churn_rate": "Churn rate",
    "revenue": "Revenue",
    "revenue_churn": "Revenue churn",
    "gross_retention": "Gross retention",
    "net_retention": "Net retention",
    "first_year_survival": "Last beyond a year",
}
AMOUNTS = ("customers", "new", "reactivated", "churned", "other_leavers", "revenue")


def retention_report(retention: Retention, summary: Summary, subject: str) -> ReportContent:
    # A column's name may not do as a file's, so its charts and tables go by its number.
    breakdowns = list(enumerate(retention.breakdowns, 1))
    sections = [
        _revenue(retention),
        _lifetimes(retention),
        *(_segments(retention, each, n) for n, each in breakdowns),
        *(_segment_cohorts(retention.periods, each, n) for n, each in breakdowns),
        _details(retention),
    ]
    return ReportContent(
        "How does retention stand?",
        subject,
        summary.sentences,
        [each for each in sections if each],
        [each for each in retention.warnings if each.code not in DOUBTFUL_RATES],
        summary.headlines,
        opening=Section("", charts=[_churn_chart(retention), _flow_chart(retention)]),
        facts=summary.facts,
        caveats=[each for each in retention.warnings if each.code in DOUBTFUL_RATES],
    )


def _churn_chart(retention: Retention) -> ShareChart:
    rates = _dated(retention.overall.periods)[["churn_rate"]]
    horizon, unit = retention.recipe.horizon, retention.periods.unit
    title = f"Customer churn {per(horizon)}"
    if per(horizon) != f"a {unit}":
        title += f", from each {unit}'s start"
    return ShareChart("churn", title, rates)


def _flow_chart(retention: Retention) -> FlowChart:
    table = _dated(retention.overall.periods)
    losses = pd.DataFrame({"Lost": table["churned"] - table["other_leavers"]})
    if table["other_leavers"].any():
        losses = losses.set_axis(["Churned"], axis=1)
        losses["Other losses"] = table["other_leavers"]
    gains = table[["new", "reactivated"]].rename(columns=HEADINGS)
    title = f"Customers won and lost in each {retention.periods.unit}"
    return FlowChart("won_and_lost", title, gains, losses)


def _revenue(retention: Retention) -> Section | None:
    table = _dated(retention.overall.periods)
    if "revenue" not in table or table["net_retention"].isna().all():
        return None
    text = (
        f"{revenue_definition(retention.recipe)} Gross retention is the share of it that the same "
        "customers still bring, none counted above their start. The rest is revenue churn. Net "
        "retention also counts their growth. New customers are in neither."
    )
    charts, over = [], _revenue_span(retention)
    for prefix, span in {"": f"over {over}", "annual_": "over the following year"}.items():
        names = {f"{prefix}net_retention": "Net", f"{prefix}gross_retention": "Gross"}
        kept = table[list(names)].rename(columns=names).dropna(how="all")
        if len(kept) > 1 or not prefix:
            title = f"Revenue retention {span}"
            charts.append(ShareChart(f"{prefix}revenue_retention", title, kept, from_zero=False))
    return Section("How much revenue stays?", text, charts=charts)


def _revenue_span(retention: Retention) -> str:
    is_log = retention.recipe.label.is_of_purchases
    return str(retention.recipe.horizon) if is_log else f"each {retention.periods.unit}"


def _lifetimes(retention: Retention) -> Section | None:
    figures, unit = retention.overall, retention.periods.unit
    charts: list[CohortChart | ShareChart] = []
    texts = []
    if len(figures.cohorts):
        title = "Still customers, % of each cohort"
        charts.append(CohortChart("cohorts", title, _cohort_grid(figures, retention.periods)))
        texts.append(
            f"A cohort joined in one {unit}. Its row has the percentage who were customers at the "
            f"end of that {unit} and of each later one, with those who were won back. A blank is "
            "not yet known."
        )
    if retention.recipe.label.is_of_purchases:
        texts.append("A first purchase makes a customer for a while, so all start at 100%.")
    if len(figures.survival):
        curve = _from_joining(figures)
        interval = curve["survival_low"].to_numpy(), curve["survival_high"].to_numpy()
        title = "Customers who have never churned"
        charts.append(ShareChart("survival", title, curve[["survival"]], interval=interval))
        texts.append(
            "The curve pools all customers up to their first leaving, each for the ages at which "
            "they were seen. Its band is a 95% interval."
        )
    return (
        Section("How long do customers stay?", " ".join(texts), charts=charts) if charts else None
    )


def _cohort_grid(figures: Figures, periods: Periods) -> pd.DataFrame:
    """The latest cohorts by their first ages."""
    shares = figures.cohorts.pivot(index=["cohort", "customers"], columns="age", values="retained")
    shares = shares.iloc[-MOST_COHORTS:, :MOST_AGES].dropna(axis=1, how="all")
    names = []
    for cohort, customers in shares.index:
        position = int(periods.containing(day_number(date.fromisoformat(cohort))))
        start, end = periods.bounds[position : position + 2]
        name = days_in_words(start, end)
        names.append(f"{day_in_words(start) if name[0].isdigit() else name} ({customers:,})")
    shares.index = pd.Index(names, name="Joined (customers)")
    shares.columns.name = f"{periods.unit.capitalize()}s later"
    return shares


def _segments(retention: Retention, breakdown: Breakdown, number: int) -> Section:
    title, table = f"By {breakdown.column}", segment_table(retention, breakdown)
    if table.empty:
        return Section(title, "No segment has enough customers to be shown.")
    shown, churn = _readable(table), HEADINGS["churn_rate"]
    if churn in shown:
        limits = table[["churn_rate_low", "churn_rate_high"]].map(share)
        shown[churn] += " (" + limits["churn_rate_low"] + " to " + limits["churn_rate_high"] + ")"
    shown = shown.rename(columns={churn: f"Churn {per(retention.recipe.horizon)}"})
    caption = "Churn is the average of at most the last year, with a 95% interval."
    if kept := KeptRevenue.latest(retention, retention.overall):
        caption += f" Revenue retention is over {kept.when}, by the segment at the start."
    text = f"Each customer counts under their {breakdown.column!r}. {breakdown.origin}"
    charts = list(_segment_charts(breakdown, number))
    return Section(title, text, [Table(f"by_{number}", "Segments", shown, caption)], charts)


def _segment_charts(breakdown: Breakdown, number: int) -> Iterator[ShareChart]:
    """The largest segments, each with one colour in both charts."""
    largest = breakdown.largest(MOST_LINES)
    rates = pd.DataFrame({name: _dated(f.periods)["churn_rate"] for name, f in largest.items()})
    if rates.notna().any(axis=None):
        yield ShareChart(f"churn_by_{number}", "Customer churn", rates)
    if any(len(each.survival) for each in largest.values()):
        curves = pd.DataFrame({name: _from_joining(f)["survival"] for name, f in largest.items()})
        yield ShareChart(f"survival_by_{number}", "Never churned, by segment on joining", curves)


def _segment_cohorts(periods: Periods, breakdown: Breakdown, number: int) -> Section | None:
    charts = [
        CohortChart(f"cohorts_by_{number}_{place}", name, _cohort_grid(figures, periods))
        for place, (name, figures) in enumerate(breakdown.largest(MOST_MAPS).items(), 1)
        if len(figures.cohorts)
    ]
    text = "Still customers, % of each cohort of the largest segments, by segment on joining."
    title = f"Cohorts by {breakdown.column}"
    return Section(title, text, charts=charts, folded=True) if charts else None


def _details(retention: Retention) -> Section:
    table, unit = retention.overall.periods, retention.periods.unit
    if not table["other_leavers"].any():
        table = table.drop(columns="other_leavers")
    caption = (
        f"Customers at the start + won + won back - lost = customers at the next start. The churn "
        "rate is the label's, which a model of these tables would learn: of the customers who are "
        f"at risk on the first day, the share who churn within {retention.recipe.horizon}."
    )
    if passing := table["joined_and_left"].sum():
        caption += (
            f" Another {passing:,} joined and left within a {unit}, and are only in the cohorts."
        )
    if "revenue" in table:
        caption += f" Revenue churn and retention are over {_revenue_span(retention)}."
    title, shown = f"Every {unit}, latest first", _readable(table[::-1])
    horizon = retention.recipe.horizon
    if per(horizon) != f"a {unit}":  # the rate is then of other days, and so of other people
        lost, churn = HEADINGS["churned"], HEADINGS["churn_rate"]
        shown = shown.rename(
            columns={lost: f"Lost in the {unit}", churn: f"Churn in the next {horizon}"}
        )
    return Section(
        "The figures",
        tables=[Table("periods", title, shown, caption)],
        folded=True,
    )


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that have a heading and a value, as text."""
    shown = table[[name for name in HEADINGS if name in table]].dropna(axis=1, how="all")
    for name in shown.select_dtypes("number"):
        spell = "{:,.0f}".format if name in AMOUNTS else share
        shown[name] = shown[name].map(spell, na_action="ignore")
    return shown.rename(columns=HEADINGS).reset_index(drop=True)


def _dated(periods: pd.DataFrame) -> pd.DataFrame:
    return periods.set_index(pd.DatetimeIndex(periods["period"]).rename(None))


def _from_joining(figures: Figures) -> pd.DataFrame:
    """The survival curve by month, from the day on which everyone is still there."""
    curve = figures.survival.set_index("months")
    curve.loc[0] = 1
    return curve.sort_index().rename_axis("Months since joining")
