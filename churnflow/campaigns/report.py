"""An offer's effect in sentences, tables and charts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.wording import change_in_words, comparison, rate_name
from churnflow.data.segments import shown
from churnflow.evaluation.comparison import ALPHA
from churnflow.metrics.uplift import toc
from churnflow.report.content import Line, LineChart, Section, Table
from churnflow.stats.classical import holm
from churnflow.text import listed, p_is, with_interval

COLUMNS = {
    "rows": ("Size", "{:,.0f}"),
    "treated_rate": ("With offer", "{:.1%}"),
    "control_rate": ("No offer", "{:.1%}"),
    "change": ("Change, in points", "{:+z.1f}"),
    "predicted_change": ("Predicted change", "{:+z.1f}"),
    "profit": ("Profit", "{:z,.0f}"),
}
"""No more than fit on a phone. The JSON has the other figures."""

CURVE_POINTS = 100

More = Callable[[Mask], Mapping[str, float]]
"""Further figures of some of the rows."""


@dataclass(frozen=True, eq=False)
class EffectTable:
    frame: pd.DataFrame
    unequal_pvalue: float
    sign: int

    def page(self, key: str, title: str) -> Table:
        """Lay the table out, with changes of the rate itself in place of effects."""
        frame = self.frame.copy()
        if "effect" in frame:  # or else no segment has both arms
            changes = 100 * self.sign * frame[["effect", "effect_low", "effect_high"]]
            frame["change"] = changes["effect"]
            frame["change_low"], frame["change_high"] = changes.min(axis=1), changes.max(axis=1)
        # A model's holdout has predicted effects, where a measured campaign has risks and profits.
        if "predicted" in frame and "profit" not in frame:
            frame["predicted_change"] = 100 * self.sign * frame["predicted"]
        page = pd.DataFrame({"Customers": frame["value"]})
        for name, (heading, text) in COLUMNS.items():
            if name in frame:
                page[heading] = [with_interval(row, name, text) for row in frame.to_dict("records")]
        caption = (
            f"The offer helps where the rate {'rises (+)' if self.sign > 0 else 'falls (-)'}. In"
            " brackets are 95% intervals. Among many, some exclude zero by luck."
        )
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
    return EffectTable(pd.DataFrame(records), rows.unequal_pvalue(segments), rows.sign)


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


def differences(tables: Mapping[str, EffectTable]) -> list[str]:
    """Word each table in which the effect is shown to differ, the clearest first."""
    pvalues = pd.Series({name: table.unequal_pvalue for name, table in tables.items()}).dropna()
    if pvalues.empty:
        return []
    corrected = pd.Series(holm(pvalues), pvalues.index).sort_values(kind="stable")
    return [_extremes(name, tables[name], p) for name, p in corrected.items() if p < ALPHA]


def groups_section(tables: Mapping[str, EffectTable]) -> Section:
    """Return a section with the tables, whose text says whether the effect differs in any."""
    tested = [name for name, table in tables.items() if not np.isnan(table.unequal_pvalue)]
    text = f"There are too few outcomes to compare the effect by {listed(tables, 'or')}."
    if tested:
        equal = f"The effect is not shown to differ by {listed(tested, 'or')}."
        text = " ".join(differences(tables)) or equal
    pages = [
        table.page(f"effects_{number}", f"By {name}")
        for number, (name, table) in enumerate(tables.items(), start=1)
    ]
    return Section("Whom the offer works for", text, pages)


def _extremes(name: str, table: EffectTable, pvalue: float) -> str:
    """Name the segments where the offer surely did best, and surely did worst."""
    frame = table.frame.set_index("value")
    best, worst = frame["effect_low"].idxmax(), frame["effect_high"].idxmin()
    ends = (
        f"{change_in_words(table.sign * frame['effect'][value])} where {name} is {value}"
        for value in dict.fromkeys([best, worst])
    )
    return (
        f"The effect differs by {name} ({p_is(pvalue)}). With the offer the rate was"
        f" {', and '.join(ends)}."
    )


def effect_sentence(rows: CampaignRows, target: str, classes: tuple[str, ...]) -> str:
    """Word the two arms' rates and their difference, as the second half of a sentence."""
    return f"{rate_name(target, classes)} was {comparison(rows)}."


def effect_chart(
    key: str, bands: pd.DataFrame, label: str, *, ideal: bool = False, sign: int | None = None
) -> LineChart:
    """Draw each band's effect against its score, which is `ideal` where the two should be equal.

    Given the campaign's `sign`, it draws changes of the rate itself, as the tables have them.
    """
    bands = bands.dropna(subset="effect")
    x = bands["predicted"].to_numpy()
    y, low, high = 100 * (sign or 1) * bands[["effect", "effect_low", "effect_high"]].to_numpy().T
    gaps = np.full(len(x), np.nan)  # they break one line into a bar for each band
    bars = np.column_stack([x, x, gaps]).ravel(), np.column_stack([low, high, gaps]).ravel()
    lines = [
        Line("observed", x, y, "dots", np.ones(len(x), bool), colour=0),
        Line("95% interval", *bars, colour=0),
        Line("as predicted", x, 100 * x, "guide")
        if ideal
        else Line("no effect", x, 0 * x, "guide"),
    ]
    y_label = "Change in the rate, points" if sign else "Customers gained, of 100 offered"
    return LineChart(key, f"Effect by {label.lower()}", label, y_label, lines, "percent")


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
