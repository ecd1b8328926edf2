"""Figures by period in the MLflow UI: a champion's follow-ups, and a backtest's periods.

The UI draws a line only through the steps of one run, and a step cannot be logged anew. So a trend
is a child run of its own, which is made afresh each time, and the saved view shows the newest.
"""

from collections.abc import Sequence
from hashlib import blake2b

import pandas as pd
from mlflow.entities import Metric

from churnflow.tracking.follow_ups import champions_follow_ups, is_dated
from churnflow.tracking.runs import Run
from churnflow.tracking.views import (
    PAGE_RUNS,
    children_of,
    save_charts,
    save_table,
    set_main_view,
    view_name,
)

CHAMPION_CHARTS = [
    {"auc": "realised/auc", "promised_auc": "promised/auc"}
    | {"auc_low": "realised/auc_low", "auc_high": "realised/auc_high"},
    {"churn_rate": "realised/churn_rate", "predicted_rate": "realised/predicted_rate"},
    {"campaign_profit": "campaign/profit"}
    | {"profit_low": "campaign/profit_low", "profit_high": "campaign/profit_high"},
]
"""Each chart's lines, with the metric of a follow-up that they show. The UI titles it by them."""

BACKTEST_CHARTS = ("auc", "profit", "lift", "calls")


def save_trend(run: Run, name: str) -> dict[str, str]:
    """Chart how the champions of the registered model `name` have done, period by period.

    Return the links of the views "trend" and "periods", which stay the same from one period to the
    next. Before the first follow-up there are none.
    """
    follow_ups = champions_follow_ups(run, name)
    if not follow_ups:
        return {}
    logged = pd.DataFrame([each.data.metrics for each in follow_ups.values()], list(follow_ups))
    metric_of = {line: metric for chart in CHAMPION_CHARTS for line, metric in chart.items()}
    lines = logged.reindex(columns=metric_of.values()).set_axis(list(metric_of), axis="columns")
    lines["version"] = [float(each.data.tags["model_version"]) for each in follow_ups.values()]
    charts = [*map(list, CHAMPION_CHARTS), ["version"]]

    newest = ", ".join(f"'{each.info.run_id}'" for each in list(follow_ups.values())[-PAGE_RUNS:])
    runs = f"attributes.run_id IN ({newest})"
    figures = (f"metrics.`{next(iter(chart.values()))}`" for chart in CHAMPION_CHARTS)
    columns = ["tags.`period`", *figures, "tags.`model_version`", "tags.`advice`"]
    key = blake2b(name.encode(), digest_size=8).hexdigest()  # a name may hold any character
    return {
        "trend": _save_lines(run, key, f"Trend of {name}", lines, charts),
        "periods": save_table(run, f"{key}-periods", f"Periods of {name}", runs, columns),
    }


def log_backtest(run: Run, periods: pd.DataFrame) -> dict[str, str]:
    """Log each period as a child of `run`, and return the links of "trend" and "periods".

    `periods` has a `cutoff`, a `version` and figures. A rival's figure, such as `baseline_auc`, is
    drawn in the chart of the figure that its name ends with.
    """
    cutoffs = pd.to_datetime(periods["cutoff"]).dt.strftime("%Y-%m-%d")
    figures = periods.drop(columns="cutoff").astype(float).set_axis(cutoffs).sort_index()
    for cutoff, row in figures.iterrows():
        child = run.child(str(cutoff), {"level": "period", "period": str(cutoff)})
        child.log(row.dropna().to_dict())
        child.end()
    # The UI picks a line's dashes by its place, so each rival has the same place in every chart.
    charts = [
        [figure, *sorted(column for column in figures if column.endswith(f"_{figure}"))]
        for figure in BACKTEST_CHARTS
    ]
    name, runs = view_name(run, "periods"), children_of(run, "period")
    columns = ["tags.`period`", *(f"metrics.`{figure}`" for figure in figures)]
    return {
        "trend": _save_lines(run, run.id, view_name(run, "trend"), figures, charts),
        "periods": save_table(run, f"{run.id}-periods", name, runs, columns),
    }


def _save_lines(
    run: Run, key: str, name: str, lines: pd.DataFrame, charts: Sequence[Sequence[str]]
) -> str:
    """Log the columns of `lines`, whose index is the period, and chart those that have a value."""
    lines = lines.dropna(axis="columns", how="all")
    if is_dated(lines.index[0]):
        axis = {"xAxisKey": "time"}
        # The browser shows local time, and at noon it is the same day nearly everywhere.
        times = pd.to_datetime(lines.index, format="ISO8601").normalize() + pd.Timedelta(hours=12)
    else:
        lines = lines.assign(period=lines.index.astype(float))
        axis = {"xAxisKey": "metric", "selectedXAxisMetricKey": "period"}
        times = pd.DatetimeIndex([pd.Timestamp.now("UTC")] * len(lines))
    points = [
        Metric(str(line), value, int(times[step].timestamp() * 1000), step)
        for line, values in lines.reset_index(drop=True).items()
        for step, value in values.dropna().items()
    ]
    # Left to itself, the UI would give the lines another colour each time, and some are pale.
    trend = run.child("trend", {"level": "trend", "mlflow.runColor": "#0e538b"})
    run.client.log_batch(trend.id, points, synchronous=True)
    trend.end()

    style = {
        "type": "LINE",
        "displayPoints": True,
        "lineSmoothness": 0,
        "useGlobalXaxisKey": False,
        **axis,
    }
    drawn = [
        style
        | {"metricKey": chart[0], "selectedMetricKeys": [each for each in chart if each in lines]}
        for chart in charts
        if chart[0] in lines
    ]
    runs = f"attributes.run_id = '{trend.id}'"
    link = save_charts(run, f"{key}-trend", name, runs, "tags.`level`", {"By period": drawn})
    set_main_view(run, link)
    return link
