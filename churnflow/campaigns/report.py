"""An offer's effect in sentences, tables and charts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.data.segments import shown
from churnflow.evaluation.comparison import ALPHA
from churnflow.metrics.uplift import toc
from churnflow.report.content import Line, LineChart, Section, Table
from churnflow.stats.classical import holm
from churnflow.text import listed, p_is, points, with_interval

COLUMNS = {
    "treated": ("Treated", "{:,.0f}"),
    "controls": ("Controls", "{:,.0f}"),
    "treated_rate": ("Rate, treated", "{:.1%}"),
    "control_rate": ("Rate, controls", "{:.1%}"),
    "predicted": ("Predicted", "{:.1%}"),
    "effect": ("Effect", "{:.1%}"),
    "saved": ("Saved", "{:,.0f}"),
    "acceptance": ("Acceptance", "{:.0%}"),
    "profit": ("Profit", "{:,.0f}"),
}

CURVE_POINTS = 100

More = Callable[[Mask], Mapping[str, float]]
"""Further figures of some of the rows."""


@dataclass(frozen=True, eq=False)
class EffectTable:
    frame: pd.DataFrame
    unequal_pvalue: float

    def page(self, key: str, title: str) -> Table:
        page = pd.DataFrame({"Customers": self.frame["value"]})
        for name, (heading, text) in COLUMNS.items():
            if name in self.frame:
                records = self.frame.to_dict("records")
                page[heading] = [with_interval(row, name, text) for row in records]
        caption = "In brackets are 95% intervals. Among many, some exclude zero by luck."
        return Table(key, title, page, caption)


def effect_table(
    rows: CampaignRows,
    segments: pd.Categorical,
    predicted: Floats | None = None,
    more: More = lambda own: {},
) -> EffectTable:
    """Measure the effect in each segment. `predicted` is any score, whose means are shown."""
    records = []
    for value in segments.categories:
        own = np.asarray(segments == value)
        part = rows.take(own)
        record = {"value": value, "rows": int(own.sum())} | part.counts
        record |= {} if predicted is None else {"predicted": predicted[own].mean()}
        records.append(record | part.effect | dict(more(own)) if part.has_both_arms else record)
    return EffectTable(pd.DataFrame(records), rows.unequal_pvalue(segments))


def segment_effects(
    rows: CampaignRows,
    columns: Mapping[str, pd.Categorical],
    predicted: Floats | None = None,
    more: More = lambda own: {},
) -> dict[str, EffectTable]:
    customers = pd.Series(range(len(rows.y)) if rows.groups is None else rows.groups)
    return {
        name: effect_table(rows, shown(segments, customers), predicted, more)
        for name, segments in columns.items()
    }


def joined(tables: Mapping[str, EffectTable]) -> pd.DataFrame:
    frames = pd.concat({name: table.frame for name, table in tables.items()}, names=["column"])
    return frames.reset_index("column").reset_index(drop=True)


def groups_section(tables: Mapping[str, EffectTable]) -> Section:
    """Return a section with the tables, whose text says whether the effect differs in any."""
    pvalues = pd.Series({name: table.unequal_pvalue for name, table in tables.items()}).dropna()
    text = f"There are too few outcomes to compare the effect by {listed(tables, 'or')}."
    if len(pvalues):
        corrected = pd.Series(holm(pvalues), pvalues.index)
        unequal = [
            _extremes(name, tables[name].frame, p) for name, p in corrected.items() if p < ALPHA
        ]
        equal = f"The effect is not shown to differ by {listed(pvalues.index, 'or')}."
        text = " ".join(unequal) or equal
    pages = [
        table.page(f"effects_{number}", f"By {name}")
        for number, (name, table) in enumerate(tables.items(), start=1)
    ]
    return Section("Where the offer worked", text, pages)


def _extremes(name: str, frame: pd.DataFrame, pvalue: float) -> str:
    best, worst = frame.loc[frame["effect_low"].idxmax()], frame.loc[frame["effect_high"].idxmin()]
    ends = (f"{points(each['effect'])} for {each['value']!r}" for each in (best, worst))
    return (
        f"The effect differs by {name} ({p_is(pvalue)}): it is {' and '.join(dict.fromkeys(ends))}."
    )


def effect_sentence(rows: CampaignRows, target: str, classes: tuple[str, ...]) -> str:
    """Word the two arms' rates and the effect, as the second half of a sentence."""
    effect, (treated, control) = rows.effect, rows.rates
    digits = 1 if abs(effect["effect"]) >= 0.01 else 2
    limits = " to ".join(f"{100 * effect[end]:.{digits}f}" for end in ("effect_low", "effect_high"))
    return (
        f"{target} was {classes[1]} for {treated:.{digits}%} of the treated and"
        f" {control:.{digits}%} of the controls: an effect of {points(effect['effect'])} (95%"
        f" interval {limits}, {p_is(effect['p_value'])})."
    )


def effect_chart(key: str, bands: pd.DataFrame, label: str, *, ideal: bool = False) -> LineChart:
    bands = bands.dropna(subset="effect")
    x, y, low, high = bands[["predicted", "effect", "effect_low", "effect_high"]].to_numpy().T
    gaps = np.full(len(x), np.nan)  # they break one line into a bar for each band
    bars = np.column_stack([x, x, gaps]).ravel(), np.column_stack([100 * low, 100 * high, gaps])
    lines = [
        Line("observed", x, 100 * y, "dots", x == x, colour=0),
        Line("95% interval", bars[0], bars[1].ravel(), colour=0),
        Line("as predicted" if ideal else "no effect", x, 100 * x * ideal, "guide"),
    ]
    title = f"Effect by {label.lower()}"
    return LineChart(key, title, label, "Effect, in points", lines, "percent")


def qini_chart(scores: Floats, priorities: Mapping[str, Floats]) -> LineChart:
    """Draw the outcomes won for each 1,000 customers of the base, by the share that is targeted."""
    depths, reached = np.linspace(0, 1, CURVE_POINTS + 1), np.linspace(0, 1, len(scores) + 1)
    lines = []
    for name, priority in priorities.items():
        won = 1000 * reached * (np.r_[0, toc(scores, priority)] + scores.mean())
        lines.append(Line(name, depths, np.interp(depths, reached, won)))
    lines.append(Line("at random", depths, 1000 * depths * scores.mean(), "guide"))
    return LineChart(
        "qini", "Qini curve", "Customers called", "Won, of each 1,000 customers", lines, "percent"
    )
