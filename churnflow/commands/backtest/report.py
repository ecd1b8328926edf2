"""The backtest's page: would the pipeline have paid, and would something simpler have done?"""

from collections.abc import Mapping, Sequence

import pandas as pd

from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.report import caveats_among, pointer_to_log
from churnflow.notices import Notice
from churnflow.report.content import Headline, Line, LineChart, ReportContent, Section, Table

CONTENDERS = {"": "the pipeline", "baseline_": "one column", "frozen_": "never retrained"}
"""By the prefix of their figures."""

COLUMNS = {
    "cutoff": ("List", "{}"),
    "version": ("Version", "{}"),
    "auc": ("AUC", "{:.3f}"),
    "gini": ("Gini of spend", "{:.3f}"),
    "lift": ("Lift", "{:.1f}"),
    "calls": ("Calls", "{:,}"),
    "profit": ("Profit", "{:,.0f}"),
    "baseline_profit": ("One column", "{:,.0f}"),
    "frozen_profit": ("Never retrained", "{:,.0f}"),
}

METHOD = (
    "Each period ran the pipeline's own steps on the tables as they stood on its first day,"
    " starting with no model. Its list was then set against what the customers did."
)

MONEY_METHOD = (
    "The replay calls nobody, so its profit assumes the acceptance and the costs of the"
    " pipeline's file, and its interval is only of the luck in who churned. A campaign with"
    " controls measures the acceptance. No controls were held out here, and no exclusions applied."
    " The rule sorts by the column that had ranked best until that day, and calls as many as the"
    " pipeline. Nobody is called twice within a window."
)


def backtest_report(
    job: Job, periods: pd.DataFrame, totals: Mapping[str, float], warnings: Sequence[Notice]
) -> ReportContent:
    span = f"{periods['cutoff'].iloc[0]} to {periods['cutoff'].iloc[-1]}"
    verdict = _money(periods, totals) if totals else []
    headlines = _headlines(totals) if totals else []
    if periods["auc"].notna().any():
        aucs = periods["auc"]
        spread = f"from {aucs.min():.3f} to {aucs.max():.3f}"
        verdict.append(f"The lists' AUC was {aucs.mean():.3f} on average, and ran {spread}.")
        headlines.append(Headline("Mean AUC", f"{aucs.mean():.3f}", spread))
    if any(periods.get("had_campaign", pd.Series()).dropna()):
        verdict.append(
            "Real campaigns ran in some of these periods. Those who got an offer are left out, and"
            " any controls stand in for them. Without controls, the profit is understated."
        )
    if missed := periods["version"].isna().sum():
        verdict.append(f"In {missed} of the {len(periods)} periods there would have been no list.")
    return ReportContent(
        "Would the pipeline have worked?",
        f"{job.name}, replayed for the lists of {span}.",
        verdict or ["Too few customers churned to judge these lists."],
        [
            Section("Period by period", "", _tables(periods), _charts(periods)),
            Section(
                "How it was replayed", f"{METHOD} {MONEY_METHOD}" if totals else METHOD, folded=True
            ),
        ],
        pointer_to_log(warnings),
        headlines,
        caveats=caveats_among(warnings),
    )


def _money(periods: pd.DataFrame, totals: Mapping[str, float]) -> list[str]:
    calls, profit = periods["calls"].sum(), totals["profit"]
    if not calls:
        return ["At these costs the pipeline would have called nobody."]
    result = f"earned {profit:,.0f}" if profit >= 0 else f"lost {-profit:,.0f}"
    doubt = ", which may be luck" if totals["profit_low"] <= 0 <= totals["profit_high"] else ""
    sentences = [
        f"Its {calls:,} calls would have {result} ({_interval(totals, 'profit')}){doubt}.",
        "That holds if the offer keeps as many churners as is assumed.",
    ]
    rule = periods["rule"].mode().iloc[0]
    sentences.append(_beside(f"Calling those with {rule}", "baseline", totals))
    if periods["version"].nunique() > 1:
        return [*sentences, _beside("Keeping the first model throughout", "frozen", totals)]
    return [*sentences, "The first model would never have been replaced."]


def _beside(subject: str, rival: str, totals: Mapping[str, float]) -> str:
    lead = f"lead_over_{rival}"
    relation = "cannot be told from the pipeline's"
    if totals[f"{lead}_low"] > 0:
        relation = "is clearly less"
    elif totals[f"{lead}_high"] < 0:
        relation = "is clearly more"
    return (
        f"{subject} gives a profit of {totals[f'{rival}_profit']:,.0f}, which {relation}"
        f" (the pipeline's lead is {totals[lead]:,.0f}, {_interval(totals, lead)})."
    )


def _interval(totals: Mapping[str, float], key: str) -> str:
    return f"95% interval {totals[f'{key}_low']:,.0f} to {totals[f'{key}_high']:,.0f}"


def _headlines(totals: Mapping[str, float]) -> list[Headline]:
    return [
        Headline("Profit", f"{totals['profit']:,.0f}", _interval(totals, "profit")),
        Headline("By one column", f"{totals['baseline_profit']:,.0f}", "with as many calls"),
        Headline("Never retrained", f"{totals['frozen_profit']:,.0f}", "by the first model"),
    ]


def _tables(periods: pd.DataFrame) -> list[Table]:
    figures = {
        title: periods[key].map(text.format, "ignore")
        for key, (title, text) in COLUMNS.items()
        if key in periods and periods[key].notna().any()
    }
    steps = periods.filter(["cutoff", "steps", "rule"])
    steps = steps.rename(columns={"cutoff": "List", "steps": "Steps", "rule": "The rule calls"})
    frame, rivals = pd.DataFrame(figures), ["One column", "Never retrained"]
    tables = [Table("periods", "Each list", frame.drop(columns=rivals, errors="ignore"))]
    if "Profit" in frame:
        tables.append(Table("rivals", "Beside the rivals", frame[["List", "Profit", *rivals]]))
    return [*tables, Table("steps", "What was done", steps, folded=True)]


def _charts(periods: pd.DataFrame) -> list[LineChart]:
    days = pd.to_datetime(periods["cutoff"]).to_numpy()
    series = {
        "profit": ("Profit, added up", periods.filter(regex="profit$").cumsum()),
        "auc": ("How well each list ranked (AUC)", periods),
    }
    # A model that was never replaced is its own rival, whose line would hide its own.
    hidden = "frozen_" if periods["version"].nunique() == 1 else None
    charts = []
    for key, (title, table) in series.items():
        lines = [
            Line(name, days, table[prefix + key].to_numpy(float), "points", colour=colour)
            for colour, (prefix, name) in enumerate(CONTENDERS.items())
            if prefix != hidden and prefix + key in table and table[prefix + key].count() > 1
        ]
        if lines:
            charts.append(LineChart(f"{key}_by_period", title, "", "", lines, "date"))
    return charts
