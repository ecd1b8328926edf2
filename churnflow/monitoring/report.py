"""The report of `monitor`."""

from collections.abc import Sequence

import pandas as pd

from churnflow.monitoring.review import Review
from churnflow.monitoring.verdict import ListCheck
from churnflow.notices import Notice
from churnflow.report.content import Headline, ReportContent, Section, Table


def report_content(review: Review, model_uri: str, warnings: Sequence[Notice]) -> ReportContent:
    """Lay out a review. Its campaign comes first, if it has one."""
    joined, window = review.joined, review.joined.whole.window
    customers = joined.matched.sum() if review.campaign else joined.counts["matched"]
    period = f" ({window})" if window and window.is_period else ""
    subject = f"{customers:,} customers of {joined.whole.name}{period}, by {model_uri}."
    title, sentences = "Did the model perform as expected?", review.verdict.sentences
    headlines = _headlines(review.check) if review.check else []
    sections = [_performance(review.check, joined.model.schema.classes)] if review.check else []
    if review.segments:
        sections.append(review.segments.section)
    if campaign := review.campaign:
        title = "Did the campaign work, and did the model hold?"
        sentences = [*campaign.sentences, *sentences]
        headlines = [*campaign.headlines, *headlines[:2]]
        sections = [*campaign.sections, *sections, campaign.method]
    return ReportContent(title, subject, sentences, sections, warnings, headlines)


def performance_table(check: ListCheck) -> pd.DataFrame:
    return check.performance.realised.table({"Promised": check.promised})


def _headlines(check: ListCheck) -> list[Headline]:
    task, realised, headlines = check.task, check.performance.realised.metrics, []
    for key, promised in check.promised.items():
        spell, title = task.headlines[key].format, task.titles[key]
        headlines.append(Headline(title, spell(realised[key]), f"expected {spell(promised)}"))
    return [*headlines, *task.outcome_headlines(check.performance.rows)]


def _performance(check: ListCheck, classes: Sequence[str]) -> Section:
    text = "The expected figures are those that the model reached on its holdout."
    if not check.is_whole:
        text = (
            "These customers are not the whole population that the model was tested on. Those who"
            " are more alike are harder to rank, so their probabilities say what to expect."
        )
    table = Table("monitoring", "Realised against expected", performance_table(check))
    rows = check.performance.rows
    charts = [
        check.task.diagnostics("the list", rows, classes),
        *check.task.curves({"realised": [(rows.y, rows.scores)]}, None),
    ]
    return Section("Since the list was made", text, [table], charts)
