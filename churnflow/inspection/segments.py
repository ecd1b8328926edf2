"""How a model does in each segment, and whether it is weaker in any."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import norm

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.segments import shown
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.metrics.weights import class_weights
from churnflow.report.content import Section, Table
from churnflow.stats.classical import holm
from churnflow.stats.intervals import share_of
from churnflow.target import minority_rows
from churnflow.text import listed, p_is, with_interval

FEWEST_TO_MEASURE, FEWEST_TO_TEST = 5, 10
"""The rows that a segment needs of its second most frequent class."""

COLUMNS = {
    "predicted_rate": ("Predicted", "{:.1%}"),
    "churn_rate": ("Churned", "{:.1%}"),
    "share_of_calls": ("Share of calls", "{:.1%}"),
}
"""The heading and the format of each figure that the page shows beside the task's own."""


@dataclass(frozen=True, eq=False)
class Segments:
    """A model's figures for each value of the columns that --by names."""

    task: Scoring
    rows: ScoredRows
    columns: Mapping[str, pd.Categorical]
    called: Mask | None = None
    """The rows that the list says to call, in a task that has calls."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a segment. `p_value` is small where its AUC is below the other segments'."""
        table = pd.concat(map(self._of_column, self.columns), ignore_index=True)
        tested = table["p_value"].notna()
        table.loc[tested, "p_value"] = holm(table.loc[tested, "p_value"])
        return table.assign(weaker=table["p_value"] < ALPHA)

    @property
    def sentence(self) -> str:
        table = self.table
        if table["p_value"].isna().all():
            return f"The segments of {listed(self.columns)} are too small or too few to compare."
        weak = [
            f"{each.column} is {each.value} (AUC {each.auc:.3f} against {each.others_auc:.3f} in"
            f" the others, {p_is(each.p_value)})"
            for each in table[table["weaker"]].itertuples()
        ]
        if not weak:
            return f"It is not shown to be weaker in any segment of {listed(self.columns)}."
        return f"It is significantly weaker where {listed(weak)}."

    @property
    def section(self) -> Section:
        table, task = self.table, self.task
        page = table[["column", "value", "rows"]].rename(columns=str.capitalize)
        formats = {key: (task.titles[key], text) for key, text in task.headlines.items()} | COLUMNS
        for key, (title, text) in formats.items():
            if key in table:
                page[title] = [with_interval(row, key, text) for row in table.to_dict("records")]
        caption = (
            "In brackets are 95% intervals. A segment's AUC ranks its own customers alone, and is"
            f" compared with that within the others. One with under {FEWEST_TO_TEST} rows of a"
            " second class is not tested."
        )
        return Section("By segment", self.sentence, [Table("segments", "Segments", page, caption)])

    def masks(self, column: str) -> dict[str, Mask]:
        """Each segment's rows, by its value, in the table's order."""
        rows = self.rows
        customers = pd.Series(range(len(rows.y)) if rows.groups is None else rows.groups)
        segments = shown(self.columns[column], customers)
        return {value: np.asarray(segments == value) for value in segments.categories}

    def _of_column(self, column: str) -> pd.DataFrame:
        rows, masks = self.rows, self.masks(column)
        table = pd.DataFrame(
            {"column": column, "value": value} | self._figures(own) for value, own in masks.items()
        )
        # Segments that are all too small to measure would leave these two columns out.
        table = table.reindex(columns=[*dict.fromkeys([*table, "auc", "auc_se"])])
        sizes = np.array([_effective_size(rows.y[own]) for own in masks.values()])
        return table.join(_against_the_others(table[sizes > 0], sizes[sizes > 0]))

    def _figures(self, own: Mask) -> dict[str, float]:
        figures = self.task.segment_calibration(self.rows, own)
        if minority_rows(self.rows.y[own]) >= FEWEST_TO_MEASURE:
            figures = HoldoutEvaluation(self.task, self.rows.take(own)).figures | figures
        if self.called is not None and self.called.any():
            figures |= _share_of_calls(self.rows, self.called, own)
        return figures | {"rows": int(own.sum())}


def _against_the_others(table: pd.DataFrame, sizes: Floats) -> pd.DataFrame:
    """The other segments' mean AUC, and the one-sided p-value that a segment's own is lower."""
    if len(table) < 2:
        return pd.DataFrame({"others_auc": np.nan, "p_value": np.nan}, table.index)
    auc, variance = table["auc"], table["auc_se"] ** 2
    rest = sizes.sum() - sizes
    # A small segment may show little spread by luck, so its error is at least the usual one.
    variance = np.maximum(variance, np.average(variance * sizes, weights=sizes) / sizes)
    others = ((sizes * auc).sum() - sizes * auc) / rest
    error = np.sqrt(variance + ((sizes**2 * variance).sum() - sizes**2 * variance) / rest**2)
    pvalues = norm.cdf((auc - others) / error.clip(lower=1e-12))
    return pd.DataFrame({"others_auc": others, "p_value": pvalues})


def _effective_size(y: Ints) -> float:
    """The size to which an AUC's precision is proportional, or 0 if it is too small to test."""
    counts = np.unique(y, return_counts=True)[1]
    return len(counts) ** 2 / (1 / counts).sum() if minority_rows(y) >= FEWEST_TO_TEST else 0.0


def _share_of_calls(rows: ScoredRows, called: Mask, own: Mask) -> dict[str, float]:
    weights = class_weights(rows.y, rows.base_rate)[called] if rows.base_rate else None
    share = share_of(own[called], weights)
    low, high = share.interval(None if rows.groups is None else rows.groups[called])
    return {"share_of_calls": share.value, "share_of_calls_low": low, "share_of_calls_high": high}
