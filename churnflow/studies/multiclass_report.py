"""The second paper's tables 1 to 5 and its figure 1."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from churnflow.data.dataset import Dataset
from churnflow.evaluation.candidates import Predictions
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.sections import confusion_chart, paper_table
from churnflow.metrics.multiclass import proportional_chance
from churnflow.report.content import BarChart, Chart, Line, LineChart, Mark, Section, Table
from churnflow.stats.association import association_pvalue
from churnflow.stats.classical import holm
from churnflow.stats.paired import holdout_auc, paired_test
from churnflow.studies.max_features_search import MaxFeaturesSearch
from churnflow.tasks import NEXT_PRODUCT
from churnflow.text import listed, p_is

TITLES = NEXT_PRODUCT.titles
PAPER_ORDER = ("RF", "MNL", "RMNL_100", "RMNL_10", "NB", "RNB_100", "RNB_10", "SVM")
ESTIMATES = ("wpcc", "pcc", "auc")
TOP_FEATURES = 10
CLEAR_Z = 3
"""An importance is named in the verdict only if it is this many standard errors above zero."""
RANDOMNESS_PAIRS = [(f"R{base}_{size}", base) for base in ("MNL", "NB") for size in (100, 10)]


def test_section(comparison: Comparison) -> Section:
    """Return table 4, figure 1 and each class's AUC."""
    names = list(dict.fromkeys([*PAPER_ORDER, *comparison.predictions]))
    best = comparison.leaderboard["name"].iloc[0]
    y, scores = _first_test_rows(comparison).y, comparison.predictions[best].results[0].scores
    shown = comparison.means.loc[comparison.finished(names), ["wpcc", "pcc"]].rename(columns=TITLES)
    tables = [
        paper_table(comparison, "table_4", "Test performance (table 4)", {n: n for n in names}),
        *_class_tables(comparison),
    ]
    charts: list[Chart] = [
        BarChart("figure_1", "Test performance (figure 1)", "Share correct", shown),
        confusion_chart(best, y, scores, comparison.dataset.schema.classes),
    ]
    text = (
        f"Guessing in proportion to the classes would give a PCC of {proportional_chance(y):.4f}."
        " wPCC is the mean recall with more weight on the rarer classes, and AUC is the mean of"
        " each class against the rest."
    )
    return Section("On the test rows", text, tables, charts)


def _first_test_rows(comparison: Comparison) -> Dataset:
    return comparison.dataset.take(next(iter(comparison.folds)).tested)


def _class_tables(comparison: Comparison) -> list[Table]:
    names, classes = comparison.leaderboard["name"].tolist(), comparison.dataset.schema.classes
    rows, aucs, tests = _first_test_rows(comparison), [], []
    for code, label in enumerate(classes):
        measured = {}
        for name in names:
            scores = comparison.predictions[name].results[0].scores[:, code]
            measured[name] = holdout_auc(rows.y == code, scores, rows.groups)
        aucs.append({"Class": label} | {name: each.estimate for name, each in measured.items()})
        for a, b in combinations(names, 2):
            test = paired_test(measured[a], measured[b])
            figures = {"auc_difference": test.difference, "z": test.statistic, "p": test.pvalue}
            tests.append({"class": label, "a": a, "b": b} | figures)
    marks: dict[tuple[int, str], Mark] = {
        (row, max(names, key=aucs[row].__getitem__)): "best" for row in range(len(classes))
    }
    pairs = pd.DataFrame(tests, columns=["class", "a", "b", "auc_difference", "z", "p"])
    pairs["p_holm"] = holm(pairs["p"])
    first = "On the first test half. " if len(comparison.folds) > 1 else ""
    highest = f"{first}Bold leads its row, which is no test."
    corrected = f"{first}p_holm is corrected over the rows of this table."
    return [
        Table("class_auc", "AUC of each class", pd.DataFrame(aucs), highest, marks),
        Table("class_delong", "DeLong's test in each class", pairs, corrected, folded=True),
    ]


def estimation_section(searches: Sequence[MaxFeaturesSearch], comparison: Comparison) -> Section:
    """Return tables 1 to 3, and what the single models chose on the training rows."""
    tables, lines = [], []
    for number, search in enumerate(searches, start=1):
        columns: dict[str, pd.Series] = {}
        chosen = {}
        for variant in search.family.variants:
            estimates = pd.DataFrame(search.estimates(variant), index=list(ESTIMATES)).T
            columns |= {f"{variant} {TITLES[metric]}": estimates[metric] for metric in ESTIMATES}
            chosen[f"{variant} wPCC"] = search.best_m(variant)
            wpcc = estimates["wpcc"]
            lines.append(Line(variant, wpcc.index.to_numpy(), wpcc.to_numpy(), "points"))
        frame = pd.DataFrame(columns).rename_axis("m")
        best: dict[tuple[int, str], Mark] = {
            (frame.index.get_loc(m), column): "best"
            for column, m in chosen.items()
            if m in frame.index
        }
        title = f"{search.family.name} against m (table {number})"
        tables.append(Table(f"table_{number}", title, frame.reset_index(), marks=best))

    text = (
        "Out-of-bag figures, from which each variant's m is chosen. Those of the _10 variants are"
        " optimistic, as their members were picked on the same rows: compare them only across m."
    )
    extras = {name: comparison.predictions[name].results[0].extras for name in comparison.scored}
    if svm := extras.get("SVM"):
        text += f" The SVM chose C = {svm['C']:.4g} and gamma = {svm['gamma']:.4g}."
    if mnl := extras.get("MNL"):
        frame = pd.DataFrame(mnl["combinations"]).rename(columns=TITLES)
        caption = f"Cross-validated on the training rows. Chosen: {mnl['chosen']}."
        tables.append(Table("mnl_blocks", "MNL on blocks of features", frame, caption))
    if conditional := extras.get("Conditional logit"):
        changes = [f"{beta:+.4g} a unit of {name}" for name, beta in conditional["beta"].items()]
        text += f" In the conditional logit, utility changes by {listed(changes)}."
    chart = LineChart("wpcc_by_m", "Performance against m", "m", "Out-of-bag wPCC", lines, "log")
    return Section("On the training rows", text, tables, [chart])


def randomness_verdict(comparison: Comparison) -> list[str]:
    """Answer the paper's question: do bagging and random features improve MNL and naive Bayes?"""
    pairs = [pair for pair in RANDOMNESS_PAIRS if len(comparison.finished(pair)) == 2]
    pvalues = {pair: comparison.pvalue(*pair) for pair in pairs}
    gains = [
        f"{a} beats {b} ({comparison.difference(a, b).difference:+.3f} wPCC, {p_is(pvalue)})"
        for (a, b), pvalue in pvalues.items()
        if pvalue < ALPHA and comparison.difference(a, b).difference > 0
    ]
    if gains:
        return [f"Randomness helps: {listed(gains)}."]
    return ["Neither Random MNL nor Random NB is shown to beat its plain model."] if pvalues else []


def importance_table(importances: Sequence[Predictions], comparison: Comparison) -> pd.DataFrame:
    """Return one row a feature, in the order of the ensemble that tested best.

    z says that the members agree, as they also do on a fluke of the training rows that they
    share. So the leading features are checked on the test rows.
    """
    found = {each.name: each.results[0].extras for each in importances if not each.failure}
    table = pd.DataFrame({"Feature": comparison.dataset.schema.features})
    for name in [name for name in comparison.leaderboard["name"] if name in found]:
        z = pd.Series(found[name]["z"])
        table[f"{name} rank"] = z.rank(ascending=False, method="max").astype(int)
        table[f"{name} z"] = z
        table[f"{name} raw"] = found[name]["raw"]
    table = table.sort_values(list(table.columns[1:2]), kind="stable", ignore_index=True)
    if found:
        test, top = _first_test_rows(comparison), table["Feature"].head(TOP_FEATURES)
        pvalues = [association_pvalue(test.X[name], test.y, test.groups) for name in top]
        table["p_holm"] = pd.Series(holm(pvalues))
    return table


def importance_section(ranking: pd.DataFrame) -> Section:
    text = (
        "The raw score is the fall in a member's share of correct out-of-bag votes when the feature"
        " is shuffled, averaged over the members, and z is that over its standard error. The"
        " order is that of the first ensemble shown, which tested best; the others may disagree. A"
        " high z can be a fluke of the training rows, so p_holm tests whether each leading"
        " feature, taken alone, is related to the class on the test rows."
    )
    top = ranking.loc[: TOP_FEATURES - 1, ~ranking.columns.str.endswith(" raw")]
    tables = [
        Table("table_5", "The top features (table 5)", top),
        Table("importance", "Every feature", ranking, folded=True),
    ]
    return Section("What drives it", text, tables)


def importance_verdict(ranking: pd.DataFrame) -> list[str]:
    if "p_holm" not in ranking:
        return []
    ensemble, top = ranking.columns[1].removesuffix(" rank"), ranking.head(3)
    clear = top["Feature"][(top[f"{ensemble} z"] >= CLEAR_Z) & (top["p_holm"] < ALPHA)]
    return [f"What matters most, as {ensemble} ranks it: {listed(clear)}."] if len(clear) else []
