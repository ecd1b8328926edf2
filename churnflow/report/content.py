"""What a study shows, as plain data. The report draws it, and tracking stores it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from churnflow.arrays import Array
from churnflow.notices import Notice

Mark = Literal["best", "good"]
Scale = Literal["plain", "percent", "log", "date"]


@dataclass(frozen=True, eq=False)
class Table:
    key: str
    """Its file name among the run's artifacts."""
    title: str
    frame: pd.DataFrame
    caption: str = ""
    marks: Mapping[tuple[int, str], Mark] = field(default_factory=dict)
    """By row number and column: the best, and those as good as the best."""
    folded: bool = False
    """Shown only when the reader opens it."""
    shown: Sequence[str] | None = None
    """The columns on the page, if its file has more than fit there."""


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    x: Array
    y: Array
    style: Literal["line", "points", "dots", "guide"] = "line"
    """A plain line, one with a point at each value, the points alone, or a dashed grey one."""
    stressed: Array | None = None
    """Which points to draw large."""
    colour: int | None = None
    """Its place in the palette, to be the same in several charts. By default the next."""


@dataclass(frozen=True, eq=False)
class LineChart:
    key: str
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    x_scale: Scale = "plain"
    y_scale: Literal["plain", "percent"] = "plain"


@dataclass(frozen=True, eq=False)
class BarChart:
    key: str
    title: str
    label: str
    frame: pd.DataFrame
    """A group of bars for each row, and in it a bar for each column."""


@dataclass(frozen=True, eq=False)
class Heatmap:
    key: str
    title: str
    frame: pd.DataFrame
    """Shares between 0 and 1. The names of its index and columns label the axes."""


@dataclass(frozen=True, eq=False)
class ShareChart:
    """A line of percentages for each column, over an index of days or of ages."""

    key: str
    title: str
    frame: pd.DataFrame
    interval: tuple[Array, Array] | None = None
    """The limits of a band about a single line."""
    from_zero: bool = True
    """If not, the shares are held against a line at 100%."""


@dataclass(frozen=True, eq=False)
class FlowChart:
    """Stacked bars over an index of days: one or two kinds of gain go up, and of loss down."""

    key: str
    title: str
    gains: pd.DataFrame
    losses: pd.DataFrame


@dataclass(frozen=True, eq=False)
class CohortChart:
    """A heat map of shares, blank where they are NaN. The frame's axes have names."""

    key: str
    title: str
    frame: pd.DataFrame


@dataclass(frozen=True, eq=False)
class BandChart:
    """A small chart of what was observed and predicted in each band of one column."""

    key: str
    title: str
    label: str
    frame: pd.DataFrame
    """A row for each `band`, with its `share` of the customers, the `observed` figure between `low`
    and `high`, and the `predicted` one. A line joins the bands that are marked `is_range`."""
    spell: Callable[[float], str]
    limits: tuple[float, float]
    """The axis spans these, so that several charts can be compared."""


Chart = LineChart | BarChart | BandChart | Heatmap | ShareChart | FlowChart | CohortChart


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    folded: bool = False
    """Shown only when the reader opens it, or prints the page."""


@dataclass(frozen=True)
class Headline:
    """One figure on the report's first screen."""

    label: str
    value: str
    detail: str


@dataclass(frozen=True, eq=False)
class ReportContent:
    """All that a report says."""

    title: str
    subject: str
    verdict: Sequence[str]
    """Plain sentences. The first can stand alone."""
    sections: Sequence[Section]
    warnings: Sequence[Notice] = ()
    headlines: Sequence[Headline] = ()
    opening: Section | None = None
    """Shown with the verdict, under no heading."""
    command: str = ""
    """The command line that writes a list."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What the verdict rests on, by a short name: "Outcome", "Costs", "Arms", "Aim"."""
    caveats: Sequence[Notice] = ()
    """Why the verdict must not be taken at its word. They come before it."""
    remarks: Sequence[str] = ()
    """Lesser sentences that follow the verdict. One that a section has is shown only there."""

    @property
    def sentences(self) -> list[str]:
        """All that is said where there is no page: in a terminal, in JSON and in MLflow."""
        return [*self.caveats, *self.verdict, *self.remarks]

    @property
    def all_sections(self) -> list[Section]:
        return [self.opening, *self.sections] if self.opening else list(self.sections)
