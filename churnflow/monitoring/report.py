"""The report of `monitor`."""

from collections.abc import Sequence

import pandas as pd

from churnflow.campaigns.summary import CampaignSummary
from churnflow.monitoring.review import Review
from churnflow.monitoring.verdict import ListCheck
from churnflow.notices import Notice
from churnflow.report.content import Headline, ReportContent, Section, Table


def report_content(review: Review, model_uri: str, warnings: Sequence[Notice]) -> ReportContent:
    """Lay out a review: the decisions, then what happened and to whom, and last how it is known."""
    joined, window, verdict = review.joined, review.joined.whole.window, review.verdict
    customers = joined.matched.sum() if review.campaign else joined.counts["matched"]
    period = f" ({window})" if window and window.is_period else ""
    subject = f"{customers:,} customers of {joined.whole.name}{period}."
    title, sentences, remarks = "Did the model perform as expected?", verdict.sentences, []
    facts = {"Outcome": f"{joined.outcomes.outcome}."} if joined.model.call_policy else {}
    headlines = _headlines(review.check) if review.check else []
    sections = [review.segments.section] if review.segments else []
    if review.check:
        sections += _performance(review.check, joined.model.schema.labels, model_uri)
    if review.campaign:
        campaign = CampaignSummary(review.campaign)
        title, facts = "Did the campaign work, and did the model hold?", campaign.facts
        sentences = [campaign.decision, verdict.opening, *campaign.evidence]
        remarks = [*campaign.remarks, *verdict.reasons]
        headlines = campaign.headlines or headlines
        sections = [*campaign.sections, *sections, campaign.method]
    return ReportContent(
        title, subject, sentences, sections, warnings, headlines, facts=facts, remarks=remarks
    )


def performance_table(check: ListCheck) -> pd.DataFrame:
    return check.performance.realised.table({"Promised": check.promised})


def _headlines(check: ListCheck) -> list[Headline]:
    task, realised, headlines = check.task, check.performance.realised.metrics, []
    for key, promised in check.promised.items():
        spell, title = task.headlines[key].format, task.titles[key]
        headlines.append(Headline(title, spell(realised[key]), f"expected {spell(promised)}"))
    return [*headlines, *task.outcome_headlines(check.performance.rows)]


def _performance(check: ListCheck, classes: Sequence[str], model_uri: str) -> list[Section]:
    text = "The expected figures are those that the model reached on its holdout."
    if check.performance.rate_shift:
        text = "The expected figures are the holdout's, adjusted to these customers' churn rate."
    if not check.is_whole:
        text = (
            "These customers are not the whole population that the model was tested on. Those who"
            " are more alike are harder to rank, so their probabilities say what to expect."
        )
    # The headlines say "expected". Programs know this column of the result as "Promised".
    figures = performance_table(check).rename(columns={"Promised": "Expected"})
    table, rows = Table("monitoring", "Measured against expected", figures), check.performance.rows
    diagnostics = check.task.diagnostics("the list", rows, classes)
    curves = check.task.curves({"realised": [(rows.y, rows.scores)]}, None)
    text += f" The model is {model_uri}."
    sections = [Section("How well the model predicted", text, [table], [diagnostics])]
    if curves:
        sections.append(Section("The model's curves", charts=curves, folded=True))
    return sections
