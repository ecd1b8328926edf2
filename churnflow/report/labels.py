"""The legends and labels that charts of several kinds share."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from churnflow.text import percent

LONGEST_LABEL = 26

LEGEND_WIDTH, KEY_WIDTH = 66, 6
"""In characters: a chart's width, and that of the mark and the gap beside each name."""


def legend_below(axes: Axes, marks: Sequence[Any], names: Iterable[object]) -> None:
    """Put the legend under the chart, where it hides nothing, in as many columns as fit."""
    labels = [shortened(name) for name in names]
    widths = [KEY_WIDTH + len(label) for label in labels]
    columns = len(labels) if sum(widths) <= LEGEND_WIDTH else LEGEND_WIDTH // max(widths)
    axes.figure.legend(
        marks, labels, loc="lower center", ncols=columns, handlelength=1.5, columnspacing=1
    )


def date_axis(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)


def percent_tick(share: float, place: float) -> str:
    return percent(round(share, 10) + 0.0)


def shortened(label: object) -> str:
    text = str(label)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
