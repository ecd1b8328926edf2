"""A chart's margins, from one measurement of its labels.

matplotlib's own layouts place the ticks two dozen times, which takes as long as all the drawing.
"""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, IdentityTransform

from churnflow.arrays import Floats

GAP_POINTS = 3
"""The room between the parts of a chart, and around them."""

LINE_POINTS = 13
"""The room for one line of text, such as an axis' name."""


def fit_margins(axes: Axes, title: Artist) -> None:
    """Make the axes as large as their labels, the title and the legend allow."""
    figure = axes.figure
    gap, line = (points * figure.dpi / 72 for points in (GAP_POINTS, LINE_POINTS))
    # All places are in pixels, from the figure's lower left corner.
    legend = max((each.get_window_extent().y1 for each in figure.legends), default=0)
    left = gap + (line if axes.get_ylabel() else 0)
    bottom = legend + gap + (line if axes.get_xlabel() else 0)
    room = Bbox.from_extents(left, bottom, figure.bbox.x1 - gap, title.get_window_extent().y0 - gap)
    _place(axes, Bbox.from_extents(left, bottom + line, room.x1, room.y1))

    # The labels of y come first, since the width that they leave decides the ticks of x.
    texts = [each.get_window_extent() for each in (axes.title, *axes.texts) if each.get_in_layout()]
    margins = _margins(axes, [*_tick_labels(axes.yaxis), *texts])
    _place(axes, Bbox(room.get_points() + margins * [[1], [-1]]))
    margins = np.maximum(margins, _margins(axes, _tick_labels(axes.xaxis)))
    _place(axes, Bbox(room.get_points() + margins * [[1], [-1]]))

    middle_x, middle_y = axes.bbox.get_points().mean(axis=0)
    axes.xaxis.set_label_coords(middle_x, bottom - gap, IdentityTransform())
    axes.yaxis.set_label_coords(left - gap, middle_y, IdentityTransform())
    axes.xaxis.label.set_visible(True)
    axes.yaxis.label.set_visible(True)


def _tick_labels(axis: Axis) -> list[Bbox]:
    """Return the box around an axis' ticks, if it has any. They are fixed, and its name hidden."""
    axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))
    # A name that has no place yet would have the ticks measured again, to find one.
    axis.set_label_coords(0, 0)
    axis.label.set_visible(False)
    box = axis.get_tightbbox()
    return [box] if box else []


def _margins(axes: Axes, boxes: list[Bbox]) -> Floats:
    """Return how far the boxes stand out of the axes, as [[left, below], [right, above]]."""
    around = Bbox.union([axes.bbox, *boxes])
    return np.asarray(np.abs(around.get_points() - axes.bbox.get_points()))


def _place(axes: Axes, pixels: Bbox) -> None:
    axes.set_position(pixels.transformed(axes.figure.transFigure.inverted()))
