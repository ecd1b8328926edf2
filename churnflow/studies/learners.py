"""Which learner is really best? Burez and Van den Poel's table 7."""

from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.sections import paper_table
from churnflow.families import PRESETS
from churnflow.options.studies import LearnersOptions
from churnflow.report.content import Section
from churnflow.studies.candidates import learner
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, curves_section, ranking_verdict
from churnflow.tasks import Task


def study(plan: Plan, options: LearnersOptions) -> StudyResult:
    """Compare the learners, with logistic regression always among them."""
    names = dict.fromkeys(["LR", *options.learners])
    comparison = plan.compare([learner(name, options) for name in names])
    legend = "; ".join(f"{name} is {PRESETS[name].title}" for name in names)
    return conclude_ranking(plan.task, comparison, f"{legend}.")


def conclude_ranking(task: Task, comparison: Comparison, legend: str = "") -> StudyResult:
    """Report a comparison as a plain ranking. `legend` spells out the candidates' names."""
    columns = {name: name for name in comparison.predictions}
    table = paper_table(comparison, "table_7", "Predictive performance (table 7)", columns)
    sections = [
        Section("Learners", legend, [table]),
        *curves_section(task, comparison, list(columns)),
    ]

    verdict = ranking_verdict(comparison)
    if "LR" in comparison.as_good_as_best() and comparison.beats_guessing():
        verdict.append("Nothing is shown to beat logistic regression here.")
    return conclude(task, "Which learner is best?", verdict, sections, comparison)
