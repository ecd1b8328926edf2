"""Charts of what happens from period to period."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from churnflow.report.content import CohortChart, FlowChart, ShareChart
from churnflow.report.labels import date_axis, legend_below, percent_tick

GAINS, LOSSES = ("#0b6e99", "#7fc0dc"), ("#e07b00", "#b8bec4")
INK = "#444444"


def draw_shares(axes: Axes, chart: ShareChart) -> None:
    frame = chart.frame
    # Without its point, a share between two blanks would not show.
    marker = "." if isinstance(frame.index, pd.DatetimeIndex) else ""
    lines = axes.plot(frame.index, frame.to_numpy(np.float64), marker=marker, linewidth=1.5)
    if chart.interval:
        axes.fill_between(frame.index, *chart.interval, alpha=0.2, linewidth=0)
    if chart.from_zero:
        axes.set_ylim(0, 1.08 * frame.max(axis=None) or 0.01)
    else:
        axes.axhline(1, color=INK, linewidth=0.8)
    axes.yaxis.set_major_formatter(percent_tick)
    _x_axis(axes, frame.index)
    if len(lines) > 1:
        legend_below(axes, lines, frame.columns)


def draw_flows(axes: Axes, chart: FlowChart) -> None:
    days = chart.gains.index
    width = 0.8 * np.diff(days).min() if len(days) > 1 else np.timedelta64(20, "D")
    bars = []
    for frame, colours in ((chart.gains, GAINS), (-chart.losses, LOSSES)):
        below = frame.cumsum(axis=1) - frame
        for name, colour in zip(frame, colours, strict=False):
            bars.append(axes.bar(days, frame[name], width, below[name], color=colour))
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.yaxis.set_major_locator(MaxNLocator(7, integer=True))
    axes.yaxis.set_major_formatter(lambda count, place: f"{abs(count):,.0f}")
    _x_axis(axes, days)
    legend_below(axes, bars, [*chart.gains, *chart.losses])


def draw_cohorts(axes: Axes, chart: CohortChart) -> None:
    frame, shares = chart.frame, chart.frame.to_numpy(np.float64)
    # The colours span the shares that occur, or a loyal company's map would be of one blue.
    palest = min(np.nanmin(shares), 0.9)
    axes.imshow(shares, cmap="Blues", vmin=palest - 0.1 * (1 - palest), vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            ink = "white" if share > (1 + palest) / 2 else "black"
            axes.text(
                column, row, f"{100 * share:.0f}", ha="center", va="center", color=ink, size=8
            )
    axes.set_xticks(range(frame.shape[1]), frame.columns)
    axes.set_yticks(range(len(frame)), frame.index)
    axes.set(xlabel=frame.columns.name, ylabel=frame.index.name)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _x_axis(axes: Axes, index: pd.Index) -> None:
    axes.grid(axis="y")
    axes.set_xlabel(index.name)
    if not isinstance(index, pd.DatetimeIndex):
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 3, 6, 10]))
    elif len(index) <= 4:
        axes.set_xticks(index, [f"{day.day} {day:%b %Y}" for day in index])
    else:
        date_axis(axes)
