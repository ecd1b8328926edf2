"""What a study returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.sections import audit_section, evidence_section
from churnflow.notices import Notice
from churnflow.report.content import ReportContent, Section
from churnflow.report.notebook import embedded
from churnflow.tasks import Task
from churnflow.text import listed, p_is


@dataclass(frozen=True, eq=False)
class StudyResult:
    """A study's findings: `verdict`, `leaderboard`, `folds`, `tests`, `failed` and `warnings`.

    The other attributes are churnflow's own, and may change.
    """

    content: ReportContent
    comparison: Comparison
    figures: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    """Metrics of the study as a whole, beyond the leaderboard's. A sequence is logged as steps."""
    winner: str | None = None
    """The candidate that a search chose."""
    test: Mapping[str, float] = field(default_factory=dict)
    """The figures of `run` on its holdout."""
    usable: bool = False
    """Whether the model of `run` is clearly better than guessing."""

    def adding(self, sentence: str) -> Self:
        """Return the same result, with one more sentence at the end of its verdict."""
        remarks = [*self.content.remarks, sentence]
        return replace(self, content=replace(self.content, remarks=remarks))

    def explaining(self, title: str, text: str) -> Self:
        """Return the same result with one more folded section in its report."""
        sections = [*self.content.sections, Section(title, text, folded=True)]
        return replace(self, content=replace(self.content, sections=sections))

    def cautioning(self, caveat: Notice) -> Self:
        """Return the same result, with a caveat before all else."""
        caveats = [caveat, *self.content.caveats]
        return replace(self, content=replace(self.content, caveats=caveats))

    def advising(self, command: str) -> Self:
        """Return the same result, with a report that offers this command as the next step."""
        return replace(self, content=replace(self.content, command=command))

    @property
    def verdict(self) -> str:
        return " ".join(self.content.sentences)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """One row a candidate, best first."""
        return self.comparison.leaderboard

    @property
    def folds(self) -> pd.DataFrame:
        """Each candidate's metrics in each fold."""
        return self.comparison.fold_table

    @property
    def tests(self) -> pd.DataFrame:
        """The significance tests of each pair."""
        return self.comparison.tests

    @property
    def failed(self) -> dict[str, str]:
        """Why each candidate that failed did so."""
        return self.comparison.failures

    @property
    def warnings(self) -> list[Notice]:
        return list(self.content.warnings)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.leaderboard.to_string(index=False, float_format='%.4f')}"

    def _repr_html_(self) -> str:
        from churnflow.report.page import render  # `compare` needs matplotlib only for this

        return embedded(render(self.content).html)


def conclude(
    task: Task,
    title: str,
    verdict: Sequence[str],
    sections: Sequence[Section],
    comparison: Comparison,
    warnings: Sequence[Notice] = (),
    caveats: Sequence[Notice] | None = None,
) -> StudyResult:
    """Add to a study's own findings what every study reports. A model brings its `caveats`."""
    dataset = comparison.dataset
    size = f"{dataset.name}: {len(dataset):,} rows, {dataset.X.shape[1]} features"
    fits = [warning for each in comparison.predictions.values() for warning in each.warnings]
    content = ReportContent(
        title=title,
        subject=f"{size}, {task.describe_target(dataset, comparison.base_rate)}.",
        verdict=verdict,
        sections=[*sections, evidence_section(comparison), audit_section(dataset.audit)],
        warnings=list(dict.fromkeys([*dataset.audit.warnings, *fits, *warnings])),
        facts=task.facts(dataset),
        caveats=task.leader_caveats(comparison) if caveats is None else caveats,
    )
    return StudyResult(content, comparison)


def curves_section(task: Task, comparison: Comparison, names: Sequence[str]) -> list[Section]:
    """Return the section with these candidates' curves, or nothing for a task that has none."""
    tests = {}
    for name in comparison.finished(names):
        predictions = comparison.predictions[name]
        tests[name] = [
            (comparison.dataset.y[fold.tested], result.scores)
            for fold, result in zip(predictions.folds, predictions.results, strict=True)
        ]
    text = "Drawn on each test fold, then averaged at equal shares of customers called."
    charts = task.curves(tests, comparison.base_rate)
    return [Section("Curves", text, charts=charts, folded=True)] if charts else []


def ranking_verdict(comparison: Comparison) -> list[str]:
    """Say who leads, and who cannot be told from the leader."""
    board, metric = comparison.leaderboard, comparison.metric
    title = comparison.scoring.titles[metric]
    best, others = board.iloc[0], board.iloc[1:]
    figure = f"{title} {best[metric]:.3f}"
    if not comparison.beats_guessing():
        return [
            f"No candidate is clearly better than guessing: the best, {best['name']}, has {figure}."
        ]
    if others.empty:
        return [f"{best['name']} has {figure}."]

    if (others["p_value"] < ALPHA).all():
        second = others.iloc[0]
        return [
            f"{best['name']} is best, with {figure}, and significantly so.",
            f"Next comes {second['name']} with {second[metric]:.3f} ({p_is(second['p_value'])}).",
        ]
    ties, worse = comparison.as_good_as_best()[1:], comparison.significantly_worse()
    unproven = [name for name in others["name"] if name not in (*ties, *worse)]
    lead = f"{best['name']} leads with {figure}"
    if ties:
        most = max(comparison.interval(best["name"], name)[1] for name in ties)
        lead += f", but {listed(ties)} cannot be told from it on these rows"
        lead += f", and may be up to {most:.3f} behind"
    verdict = [f"{lead}."]
    if worse:
        verdict.append(f"{_are(worse)} significantly worse in {title}.")
    if unproven:
        verdict.append(f"{_are(unproven)} behind, but too erratic for the test to confirm it.")
    return verdict


def _are(names: Sequence[str]) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"
