"""The tables and charts that most studies share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data.audit import Audit
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.scoring import TestSets
from churnflow.metrics.multiclass import confusion
from churnflow.metrics.ranking import curves
from churnflow.report.content import Chart, Heatmap, Line, LineChart, Mark, Section, Table
from churnflow.text import p_value

CURVES = (
    # key, title, and each axis as a field of metrics.ranking.Curves with its label
    ("roc", "ROC", "false_positive_rate", "Stayers flagged", "gain", "Churners flagged"),
    ("gains", "Cumulative gains", "depth", "Customers called", "gain", "Churners reached"),
    ("lift", "Cumulative lift", "depth", "Customers called", "lift", "Lift"),
    ("precision_recall", "Precision and recall", "gain", "Recall", "precision", "Precision"),
)

SHALLOWEST = 0.01
"""Lift and precision are mostly noise above this depth, and are not drawn there."""


def paper_table(comparison: Comparison, key: str, title: str, columns: Mapping[str, str]) -> Table:
    """Metrics down and candidates across, as the papers print them. `columns` gives headings."""
    names = comparison.finished(columns)
    if not names:
        return Table(key, title, pd.DataFrame(), "Every one of these candidates failed.")
    means, titles = comparison.means.loc[names], comparison.scoring.titles
    rows: dict[str, Any] = {titles[metric]: means[metric] for metric in means}
    leaders = {metric: min(names, key=comparison.ranked(metric).index) for metric in means}
    leader = leaders[comparison.metric]
    pvalues = {name: comparison.pvalue(leader, name) for name in names}
    rows[f"p, {titles[comparison.metric]}"] = {
        name: "highest" if name == leader else p_value(pvalue) for name, pvalue in pvalues.items()
    }
    if comparison.has_paper_rule:
        rows["Paper's AUC rule"] = {name: _folds_lost(comparison, name, leader) for name in names}
    frame = pd.DataFrame(
        {"Metric": label} | {columns[name]: cells.get(name, "failed") for name in columns}
        for label, cells in rows.items()
    )

    marks: dict[tuple[int, str], Mark] = {}
    for row, metric in enumerate(means):
        marks[row, columns[leaders[metric]]] = "best"
        rivals = comparison.as_good_as_best(metric)[1:]
        marks |= {(row, columns[name]): "good" for name in rivals if name in columns}
    return Table(key, title, frame, _paper_caption(comparison), marks)


def _folds_lost(comparison: Comparison, name: str, leader: str) -> str:
    tests = comparison.delong_tests(leader, name)
    lost = sum(test.difference > 0 and test.pvalue < ALPHA for test in tests)
    return "" if name == leader else f"{lost} of {len(tests)}"


def _paper_caption(comparison: Comparison) -> str:
    titles = comparison.scoring.titles
    tested = " and ".join(titles[metric] for metric in comparison.tested_metrics)
    errors = ""
    if comparison.error_metric:
        errors = f" and {titles[comparison.error_metric]} by the {comparison.error_test} test"
    caption = (
        f"From {comparison.folds.description}. Bold leads its row, which is no test. Shaded could"
        " not be told from the whole study's best in that metric, and may still be worse:"
        f" {tested} by our paired test{errors}, at 5% with Holm's correction. Other rows are not"
        " tested. p is against this table's highest."
    )
    rule = (
        " The paper's rule counts the folds lost to it by DeLong's test, and asks for 7 in 10. It"
        " is uncorrected, and decides nothing here."
    )
    return caption + rule if comparison.has_paper_rule else caption


def curve_charts(tests: TestSets, base_rate: float | None) -> list[Chart]:
    """The paper's four curves for each name, averaged over its (labels, scores) test sets."""
    drawn = {
        name: [curves(y, score, base_rate=base_rate) for y, score in sets]
        for name, sets in tests.items()
    }

    def mean(name: str, field: str) -> Floats:
        return np.asarray(np.mean([getattr(each, field) for each in drawn[name]], axis=0))

    charts: list[Chart] = []
    for key, title, x, x_label, y, y_label in CURVES:
        lines = []
        for name in drawn:
            shown = mean(name, "depth") >= (0 if y == "gain" else SHALLOWEST)
            lines.append(Line(name, mean(name, x)[shown], mean(name, y)[shown]))
        chance = [0, 1] if y == "gain" else [lines[0].y[-1]] * 2
        lines.append(Line("chance", np.array([0, 1]), np.array(chance), "guide"))
        chart = LineChart(key, title, x_label, y_label, lines, "percent")
        charts.append(chart if y == "lift" else replace(chart, y_scale="percent"))
    return charts


def confusion_chart(name: str, y: Ints, scores: Floats, classes: Sequence[str]) -> Heatmap:
    counts = confusion(y, scores.argmax(axis=1), len(classes))
    shares = pd.DataFrame(
        counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
        index=pd.Index(classes, name="Bought"),
        columns=pd.Index(classes, name="Predicted"),
    )
    return Heatmap("confusion", f"What {name} predicts for each product's buyers", shares)


def evidence_section(comparison: Comparison) -> Section:
    caption = (
        "Differences are a minus b, with 95% intervals. p_holm is corrected over all these pairs,"
        " or for a pair that the study set out to test, over those. The other columns are not"
        " corrected, so among many pairs some will look different by luck."
    )
    standing = (
        "p_value is against the first row. as_good_as_best means not shown to be behind: it ends at"
        " the first candidate that is significantly worse than any other, or far behind the best."
    )
    tables = [
        Table("leaderboard", "Leaderboard", comparison.leaderboard, standing, folded=True),
        Table("significance", "Tests of every pair", comparison.tests, caption, folded=True),
        Table("folds", "Every fold", comparison.fold_table, folded=True),
    ]
    text = (
        "Every candidate had the same folds, and whatever learns from data saw training rows only."
    )
    return Section("Every candidate and test", text, tables, folded=True)


def audit_section(audit: Audit) -> Section:
    frame = pd.DataFrame(
        {"Column": each.name, "Read as": each.kind, "Missing": each.missing, "Note": each.note}
        for each in audit.columns
    )
    table = Table("audit", "How each column was read", frame)
    return Section("The data", tables=[table], folded=True)
