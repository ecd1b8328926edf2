"""Charts as PNG images. In an image, a user's text cannot be anything but text."""

import warnings
from io import BytesIO
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from churnflow.report.content import (
    BandChart,
    BarChart,
    Chart,
    CohortChart,
    FlowChart,
    Heatmap,
    LineChart,
    ShareChart,
)
from churnflow.report.labels import date_axis, legend_below, percent_tick, shortened
from churnflow.report.margins import fit_margins
from churnflow.report.period_charts import draw_cohorts, draw_flows, draw_shares
from churnflow.text import number

COLOURS = ("#0b6e99", "#e07b00", "#2e8b57", "#b23a48", "#7b5ea7", "#8c6d31", "#d670ad", "#444444")
INK, MUTED, GREY, PALE_BLUE = "#1d2730", "#56626c", "#9aa3ab", "#9ccbe0"

INCHES, SMALL_INCHES, DOTS_AN_INCH = (4.7, 3.1), (3.6, 2.2), 180
"""A chart is small beside its type, which is then legible when it fills a phone's width."""

QUICK_PNG = {"compress_level": 3}
"""It takes half the time of the default, for files that are a tenth larger."""

ROW_INCHES, MARGIN_INCHES = 0.17, 0.9

MOST_ANNOTATED_CLASSES = 12


def draw(chart: Chart) -> bytes:
    style = rc_context(
        {
            "text.parse_math": False,
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": GREY,
            "axes.axisbelow": True,
            "axes.titley": 1.0,  # or placing a title would measure the labels again
            "axes.labelcolor": MUTED,
            "text.color": INK,
            "xtick.color": GREY,
            "ytick.color": GREY,
            "xtick.labelcolor": INK,
            "ytick.labelcolor": INK,
            "grid.color": "#e8ebee",
            "legend.frameon": False,
        }
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the same text
        figure = Figure(_inches(chart), DOTS_AN_INCH)
        canvas, axes = FigureCanvasAgg(figure), figure.subplots()
        # A title of the axes would start after their labels, and might run off the edge.
        title = figure.suptitle(
            chart.title, x=0.01, y=0.985, ha="left", weight="bold", size=10, wrap=True
        )
        match chart:
            case LineChart():
                _lines(axes, chart)
            case BarChart():
                _bars(axes, chart)
            case BandChart():
                _bands(axes, chart)
            case Heatmap():
                _heatmap(axes, chart)
            case ShareChart():
                axes.set_prop_cycle(color=COLOURS)
                draw_shares(axes, chart)
            case FlowChart():
                draw_flows(axes, chart)
            case CohortChart():
                draw_cohorts(axes, chart)
        fit_margins(axes, title)
        image = BytesIO()
        canvas.print_png(image, pil_kwargs=QUICK_PNG)  # type: ignore[no-untyped-call]
    return image.getvalue()


def is_small(chart: Chart) -> bool:
    """Whether three such charts fit across the page, and not two."""
    return isinstance(chart, BandChart)


def _inches(chart: Chart) -> tuple[float, float]:
    width, height = SMALL_INCHES if is_small(chart) else INCHES
    if isinstance(chart, BarChart | CohortChart | Heatmap):
        # Each row has a label, so many rows need more height.
        height = max(height, MARGIN_INCHES + ROW_INCHES * len(chart.frame))
    return width, height


def _lines(axes: Axes, chart: LineChart) -> None:
    colours, handles = cycle(COLOURS), []
    for line in chart.lines:
        colour = GREY if line.style == "guide" else next(colours)
        colour = colour if line.colour is None else COLOURS[line.colour % len(COLOURS)]
        pattern = {"line": "-", "points": ".-", "dots": "o", "guide": "--"}[line.style]
        handles += axes.plot(line.x, line.y, pattern, color=colour, linewidth=1.4, markersize=4)
        if line.stressed is not None:
            axes.plot(line.x[line.stressed], line.y[line.stressed], "o", color=colour, markersize=7)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.yaxis.set_major_formatter(percent_tick if chart.y_scale == "percent" else _tick)
    axes.grid()
    legend_below(axes, handles, [line.name for line in chart.lines])
    if chart.x_scale == "percent":
        axes.xaxis.set_major_formatter(percent_tick)
    elif chart.x_scale == "log":
        axes.set_xscale("log", base=2)
        axes.xaxis.set(major_formatter=_tick, minor_formatter=NullFormatter())
    elif chart.x_scale == "date":
        date_axis(axes)


def _bars(axes: Axes, chart: BarChart) -> None:
    groups, series = chart.frame.shape
    places, height = np.arange(groups), 0.8 / series
    for bar, (_, values) in enumerate(chart.frame.items()):
        axes.barh(places + bar * height, values, height, color=COLOURS[bar])
    axes.set_yticks(
        places + (series - 1) * height / 2, [shortened(name) for name in chart.frame.index]
    )
    axes.invert_yaxis()
    axes.set_xlabel(chart.label)
    axes.grid(axis="x")
    if series > 1:
        legend_below(axes, axes.containers, chart.frame.columns)


def _bands(axes: Axes, chart: BandChart) -> None:
    frame, places = chart.frame, np.arange(len(chart.frame))
    axes.barh(places, frame["observed"], 0.7, color=PALE_BLUE)
    # The interval runs above the bar's middle and the model's dot below, so that both show.
    above, below = places - 0.15, places + 0.15
    axes.hlines(above, frame["low"], frame["high"], color=COLOURS[0], linewidth=1)
    ranges = frame["is_range"].to_numpy()
    axes.plot(frame["predicted"][ranges], below[ranges], color=COLOURS[1], linewidth=1)
    axes.plot(frame["predicted"], below, "o", color=COLOURS[1], markersize=4)
    for place, observed in enumerate(frame["observed"]):
        # The figures stand in a column of their own, where no bar or dot can hide them.
        beside = axes.get_yaxis_transform()
        axes.text(1.02, place, chart.spell(observed), transform=beside, va="center", weight="bold")
    shares = ("<1%" if share < 0.01 else f"{share:.0%}" for share in frame["share"])
    names = map("{} ({})".format, map(shortened, frame["band"]), shares)
    axes.set_yticks(places, list(names))
    axes.tick_params(length=0)
    axes.set(xticks=[], xlim=np.array(chart.limits) * 1.04, ylim=(max(len(frame), 3) - 0.5, -0.5))
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_visible(False)
    axes.axvline(0, color=GREY, linewidth=0.8)
    # The blank title keeps a line free for the figures' heading, which ends at the chart's edge.
    axes.set_title(" ", size=9, pad=2)
    corner = "figure fraction", "axes fraction"
    axes.annotate(
        chart.label, (0.99, 1.02), xycoords=corner, ha="right", color=MUTED, in_layout=False
    )


def _heatmap(axes: Axes, chart: Heatmap) -> None:
    frame, places = chart.frame, range(len(chart.frame))
    axes.imshow(frame, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(places, [shortened(name) for name in frame.columns], rotation=30, ha="right")
    axes.set_yticks(places, [shortened(name) for name in frame.index])
    axes.set(xlabel=frame.columns.name, ylabel=frame.index.name)
    if len(frame) <= MOST_ANNOTATED_CLASSES:
        for (row, column), share in np.ndenumerate(frame.to_numpy()):
            ink = "white" if share > 0.55 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=ink, size=8)


def _tick(value: float, place: float) -> str:
    return number(round(value, 10) + 0.0)
