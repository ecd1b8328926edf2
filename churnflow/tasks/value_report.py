"""The value task's part of the report of `run`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.outcomes import Figures, Mean, Words, share_in_words
from churnflow.inspection.segments import Segments
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.spend import capped, gini
from churnflow.model.spend import SpendPolicy, errors_in_words, expected_spend, past_errors_in_words
from churnflow.report.content import Headline, Line, LineChart, Section, Table
from churnflow.stats.paired import paired_test
from churnflow.tasks.base import Findings, SegmentFigures, Summary
from churnflow.tasks.earnings import Earnings
from churnflow.tasks.facts import within
from churnflow.tasks.spend_checks import last_spend, last_spend_column
from churnflow.tasks.value_metrics import CAPPED_GINI, leaving, total_error
from churnflow.text import number, p_is

TOP = 0.1
DEPTHS = np.linspace(0, 1, 51)

CAPPING = (
    "The capped Gini counts the largest 1% of the amounts as the next one, so that no few customers"
    " decide a test."
)
UNTESTED_TOTALS = (
    "No later period was tested, so do not add the predictions up to a forecast: seasons can move a"
    " total by a third."
)
PAST_PERIODS = (
    "Each period was predicted from earlier ones alone: the holdout by this model, and the others"
    " by a linear one. Seasons move a total far more than chance does, so it has no interval, and"
    " the next one may miss by more. The ranking suffers much less."
)


def money(amount: float) -> str:
    return number(amount, 3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Spending(Mean):
    """The mean of the capped spend. A group also has its `rate` of spending nothing."""

    @classmethod
    def of(cls, rows: ScoredRows) -> Self:
        """One wholesaler would make any group that they are in stand out, and be known by it."""
        amounts = capped(rows.y)
        words = Words(
            "Spend, capped",
            "Worth most",
            "Worth least",
            "they spend {} each (capped)",
            "the capped spend",
            money,
        )
        predicted = np.minimum(expected_spend(rows.scores), amounts.max())
        return cls(rows=rows, values=amounts, predicted=predicted, words=words, key="spend")

    @cached_property
    def _leaving(self) -> Mean:
        rows = leaving(self.rows)
        return Mean(rows=rows, values=rows.y, predicted=rows.scores, words=self.words)

    def figures(self, inside: Mask, level: float = 0.95) -> Figures:
        rates = self._leaving.figures(inside, level)
        rates = {key: rates[key] for key in ("rate", "rate_low", "rate_high")}
        return super().figures(inside, level) | rates

    def cells(self, figures: Figures) -> dict[str, str]:
        nothing = self._leaving._with_interval(figures, share_in_words)
        return super().cells(figures) | {"Spend nothing": nothing}


def with_calls(
    test: HoldoutEvaluation, split: HoldoutSplit, policy: SpendPolicy, earnings: Earnings
) -> Summary:
    """Return the summary of a model that also says whom to call."""
    plain, rows = without_calls(test, split, policy), test.rows
    at_risk = rows.scores.prod(axis=1)
    reached = _gains(rows.scores[:, 1] * (rows.y <= 0), at_risk, np.array([TOP]))[0]
    by_risk = _gains(rows.scores[:, 1] * (rows.y <= 0), rows.scores[:, 0], np.array([TOP]))[0]
    evidence = (
        f"The tenth with the most value at risk have {reached:.0%} of the predicted value of those"
        f" who then spent nothing, and the riskiest tenth {by_risk:.0%}."
    )
    saved = "A leaver who is kept is taken to spend as similar buyers do, for one horizon."
    return replace(
        plain,
        title="What customers are worth, and whom to call",
        advice=[earnings.advice],
        policy=policy.idle() if earnings.loses else policy,
        remarks=earnings.remarks,
        evidence=[*plain.evidence, evidence],
        reservations=earnings.reservations,
        headlines=[*earnings.headlines, *plain.headlines],
        facts={"Costs": f"{earnings.costs} {saved}"},
        sections=[earnings.section, *plain.sections],
        figures=earnings.advised_figures,
        warnings=policy.warnings,
    )


def without_calls(test: HoldoutEvaluation, split: HoldoutSplit, policy: SpendPolicy) -> Summary:
    """Return the summary where hardly anybody spends nothing, and so nobody is at risk."""
    rows, window = test.rows, within(split.train.schema)
    expected, errors = expected_spend(rows.scores), policy.past_errors
    mean, top = money(rows.y.mean()), _gains(rows.y, expected, np.array([TOP]))[0]
    nothing = share_in_words(float(np.mean(rows.y <= 0)))
    observed = f"The tested customers spent {mean} each{window}, and {nothing} of them nothing."
    if errors:
        totals = past_errors_in_words(errors)
    else:
        missed = errors_in_words([total_error(rows.y, rows.scores)])
        totals = f"Their predicted total was {missed}. {UNTESTED_TOTALS}"
    return Summary(
        "What customers are worth",
        ["Call nobody: too few customers spend nothing for a risk to be tested."],
        _gains_chart(test, split),
        policy.idle(),
        observations=[observed, totals],
        evidence=[f"The tenth of whom the model expected most brought {top:.0%} of the spend."],
        headlines=[
            Headline("Spend a customer", mean, window.strip() or "on average"),
            Headline("The best tenth", f"{top:.0%}", "of the spend"),
        ],
        sections=[_totals_section(policy)] if errors else [],
    )


def against_last_period(split: HoldoutSplit, test: HoldoutEvaluation) -> Findings:
    """Test the model against ranking by last period's spend, if the table has that."""
    column = last_spend_column(split.train)
    if column is None:
        return Findings([CAPPING])
    past = last_spend(split.test, column)
    as_scores = np.column_stack([np.zeros(len(past)), past])
    rival = HoldoutEvaluation(test.scoring, replace(test.rows, scores=as_scores))
    key = CAPPED_GINI.key
    gain = paired_test(test.influences[key], rival.influences[key])
    relation = "cannot be told from"
    if gain.pvalue < ALPHA:
        relation = f"is significantly {'better' if gain.difference > 0 else 'worse'} than"
    sentence = (
        f"It {relation} ranking by past spend, in {column} ({gain.difference:+.3f},"
        f" {p_is(gain.pvalue)})."
    )
    figures = {f"last_period_{name}": rival.metrics[name] for name in rival.influences}
    return Findings([sentence, CAPPING], figures | {f"{key}_p_against_last_period": gain.pvalue})


def what_was_spent(spent: Floats, expected: Floats) -> Findings:
    """Set a past list's expected spend beside the real one. It has no bearing on the advice."""
    figures = {"gini": gini(spent, expected), "total_error": expected.sum() / spent.sum() - 1}
    sentence = (
        f"The {len(spent):,} customers who were judged spent {money(spent.sum())}, and their"
        f" predicted total was {errors_in_words([figures['total_error']])}. Their spend was ranked"
        f" with a Gini of {figures['gini']:.3f}."
    )
    return Findings([sentence], figures)


def with_spend(segments: Segments, rows: ScoredRows) -> SegmentFigures:
    """Add each segment's mean spend, real and predicted, to the figures of its risk."""
    expected = expected_spend(rows.scores)
    means = pd.DataFrame(
        {"spend": rows.y[own].mean(), "expected_spend": expected[own].mean()}
        for column in segments.columns
        for own in segments.masks(column).values()
    ).map(lambda mean: float(f"{mean:.3g}"))
    section = segments.section
    (table,) = section.tables
    shown = means.map(money).set_axis(["Spend", "Expected spend"], axis="columns")
    caption = f"Churn is to spend nothing. {table.caption}"
    table = replace(table, frame=table.frame.join(shown), caption=caption)
    return SegmentFigures(segments.table.join(means), replace(section, tables=[table]))


def _gains(amounts: Floats, score: Floats, depths: Floats) -> Floats:
    """Return the share of the amounts that the top shares of the customers have."""
    ranking = Ranking(score, len(amounts))
    shares = ranking.totals(amounts) / amounts.sum()
    return np.asarray(np.interp(depths, ranking.cuts / len(amounts), shares))


def _gains_chart(test: HoldoutEvaluation, split: HoldoutSplit) -> LineChart:
    amounts, scores = test.rows.y, {"the model": expected_spend(test.rows.scores)}
    if column := last_spend_column(split.train):
        scores["past spend"] = last_spend(split.test, column)
    scores["hindsight"] = amounts
    lines = [Line(name, DEPTHS, _gains(amounts, each, DEPTHS)) for name, each in scores.items()]
    lines.append(Line("guessing", DEPTHS, DEPTHS, "guide"))
    title = "Spend by the order of the customers"
    return LineChart("gains", title, "Customers", "Spend", lines, "percent", "percent")


def _totals_section(policy: SpendPolicy) -> Section:
    errors = policy.past_errors
    missed = [errors_in_words([each]) for each in errors.values()]
    frame = pd.DataFrame({"Period": list(errors), "Predicted total": missed})
    table = Table("totals", "Total spend in past periods", frame)
    return Section("How far a total can be trusted", PAST_PERIODS, [table])
