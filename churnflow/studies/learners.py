"""Which learner is really best? Burez and Van den Poel's table 7."""

from churnflow.evaluation.comparison import Comparison
from churnflow.options.studies import LearnersOptions
from churnflow.report.content import Section
from churnflow.report.sections import curves_section, paper_table
from churnflow.studies.candidates import FULL_NAMES, learner
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, ranking_verdict


def study(plan: Plan, options: LearnersOptions) -> StudyResult:
    plan.require_two_classes()
    names = dict.fromkeys(["LR", *options.learners])
    comparison = plan.compare([learner(name, options) for name in names])
    legend = "; ".join(f"{name} is {FULL_NAMES[name]}" for name in names)
    return conclude_ranking(comparison, f"{legend}.")


def conclude_ranking(comparison: Comparison, legend: str = "") -> StudyResult:
    columns = {name: name for name in comparison.predictions}
    table = paper_table(comparison, "table_7", "Predictive performance (table 7)", columns)
    sections = [Section("Learners", legend, [table])]
    if comparison.churn:
        sections.append(curves_section(comparison, list(columns)))

    verdict = ranking_verdict(comparison)
    if "LR" in comparison.as_good_as_best() and comparison.beats_guessing:
        verdict.append("Nothing is shown to beat logistic regression here.")
    return conclude("Which learner is best?", verdict, sections, comparison)
