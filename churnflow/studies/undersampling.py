"""Does under-sampling help, and at which rate? Burez and Van den Poel's tables 4 and 5."""

import numpy as np
import pandas as pd

from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA, Comparison, Pair
from churnflow.evaluation.sections import paper_table
from churnflow.families import PRESETS
from churnflow.options.studies import UndersamplingOptions
from churnflow.report.content import Line, LineChart, Section, Table
from churnflow.sampling import UnderSampler
from churnflow.studies.candidates import learner, sampled
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, curves_section
from churnflow.text import listed, p_is, percent

PAPER_TABLES = {"LR": 4, "RF": 5}


def study(plan: Plan, options: UndersamplingOptions) -> StudyResult:
    """Compare each learner with itself at each sampling rate above the table's own."""
    churn_rate = float(plan.dataset.y.mean())
    rates = sorted({rate for rate in options.rates if rate > churn_rate})
    if not rates:
        raise InputError(f"Churners are {churn_rate:.1%} already: --rates must have a higher one.")

    asked = list(dict.fromkeys(options.learners))
    candidates = []
    for name in asked:
        plain = learner(name, options)
        candidates.append(plain)
        for rate in rates:
            sampler = UnderSampler(rate, random_state=None)
            candidates.append(sampled(plain, sampler, "random", _name(name, rate)))
    rate_of: dict[Pair, float] = {
        (_name(name, rate), name): rate for name in asked for rate in rates
    }
    comparison = plan.compare(candidates).planning(rate_of)

    learners = comparison.finished(asked)
    remedies = _against_no_remedy(comparison, rate_of)
    tables = [_rate_table(comparison, name, rates) for name in learners]
    caption = "Each rate against no sampling. p_holm is corrected over the rows of this table."
    tables.append(Table("remedies", "Does the remedy help?", remedies, caption, folded=True))
    charts = [_rate_chart(comparison, metric, learners, rates) for metric in ("auc", "error")]
    text = "All churners are kept, and stayers drawn until churners are the given share."
    leaders = [*learners, comparison.leaderboard["name"].iloc[0]]
    sections = [
        Section("Sampling rates", text, tables, charts),
        *curves_section(plan.task, comparison, leaders),
    ]
    verdict = [*_verdict(remedies), *_standings(comparison, learners)]
    return conclude(plan.task, "Does under-sampling help?", verdict, sections, comparison)


def _name(learner: str, rate: float) -> str:
    return f"{learner} {percent(rate)}"


def _against_no_remedy(comparison: Comparison, rate_of: dict[Pair, float]) -> pd.DataFrame:
    """Return a row for each pair of a sampled learner and its plain self that both finished."""
    rows = []
    for pair in comparison.planned:
        gain = comparison.difference(*pair).difference
        rows.append((pair[1], rate_of[pair], gain, comparison.pvalue(*pair)))
    return pd.DataFrame(rows, columns=["learner", "rate", "auc_gain", "p_holm"])


def _verdict(remedies: pd.DataFrame) -> list[str]:
    helped, details = [], []
    for name, rows in remedies.groupby("learner", sort=False):
        significant = rows[rows["p_holm"] < ALPHA]
        gains, losses = significant.query("auc_gain > 0"), significant.query("auc_gain < 0")
        if len(gains):
            best = gains.loc[gains["auc_gain"].idxmax()]
            helped.append(f"{PRESETS[name].title} (most at {percent(best['rate'])} churners)")
            gain = f"{best['auc_gain']:.4f} AUC at {percent(best['rate'])}"
            detail = f"{name} gains {gain} ({p_is(best['p_holm'])})"
        else:
            detail = f"{name} gains nothing significant at any rate"
        if len(losses):
            rates = listed(map(percent, losses["rate"]))
            detail += f", and its AUC is significantly worse at {rates}"
        details.append(f"{detail}.")
    opening = f"helps {listed(helped)}" if helped else "is not shown to help"
    return [f"Under-sampling {opening}.", *details]


def _standings(comparison: Comparison, learners: list[str]) -> list[str]:
    """Say who leads, since a remedy can help a learner that is still not the one to use."""
    aucs, best = comparison.means["auc"], comparison.leaderboard["name"].iloc[0]
    figures = [f"{name} has {aucs[name]:.3f}" for name in learners]
    plain = listed(figures) if figures else "all failed"
    return [f"The highest AUC is {aucs[best]:.3f}, by {best}; with no sampling, {plain}."]


def _rate_table(comparison: Comparison, name: str, rates: list[float]) -> Table:
    columns = {name: "Original"} | {_name(name, rate): percent(rate) for rate in rates}
    title = f"Under-sampling and {PRESETS[name].title}"
    if name not in PAPER_TABLES:
        return paper_table(comparison, f"undersampling_{name}", title, columns)
    number = PAPER_TABLES[name]
    return paper_table(comparison, f"table_{number}", f"{title} (table {number})", columns)


def _rate_chart(
    comparison: Comparison, metric: str, learners: list[str], rates: list[float]
) -> LineChart:
    lines, as_good = [], comparison.as_good_as_best(metric)
    for name in learners:
        shares = {name: comparison.dataset.y.mean()} | {_name(name, rate): rate for rate in rates}
        names = comparison.finished(shares)
        x, y = np.array([shares[each] for each in names]), comparison.means.loc[names, metric]
        lines.append(Line(name, x, y.to_numpy(), "points", np.isin(names, as_good)))
    x_label = "Churners in the training set (large points cannot be told from the best)"
    label = comparison.scoring.titles[metric]
    title = f"{label} against sampling rate"
    return LineChart(f"{metric}_by_rate", title, x_label, label, lines, "percent")
