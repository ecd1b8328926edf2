"""Does balanced sampling beat random sampling? Burez and Van den Poel's table 6."""

from churnflow.errors import InputError, did_you_mean
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.sections import paper_table
from churnflow.families import PRESETS
from churnflow.options.studies import CubeOptions
from churnflow.report.content import Section, Table
from churnflow.sampling import CubeSampler, UnderSampler
from churnflow.studies.candidates import learner, sampled
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, curves_section
from churnflow.text import listed, p_is, percent


def study(plan: Plan, options: CubeOptions) -> StudyResult:
    """Compare each learner with CUBE, with random under-sampling and with neither."""
    _check(plan, options)
    learners = list(dict.fromkeys(options.learners))
    samplers = {
        "CUBE": CubeSampler(options.rate, random_state=None, columns=list(options.balance) or None),
        "random": UnderSampler(options.rate, random_state=None),
    }
    candidates = []
    for name in learners:
        plain = learner(name, options, share_bins=False)  # CUBE balances values, and not bins
        candidates += [
            sampled(plain, sampler, method, f"{name} {method}")
            for method, sampler in samplers.items()
        ]
        candidates.append(plain)
    pairs = [(f"{name} CUBE", f"{name} random") for name in learners]
    comparison = plan.compare(candidates).planning(pairs)

    tables = [_table(comparison, name, percent(options.rate)) for name in learners]
    text = "CUBE draws stayers whose means match those of all stayers. Both keep every churner."
    sections = [
        Section("CUBE against random sampling", text, tables),
        *curves_section(plan.task, comparison, list(comparison.predictions)),
    ]
    verdict = _verdict(comparison)
    return conclude(plan.task, "Does CUBE beat random sampling?", verdict, sections, comparison)


def _check(plan: Plan, options: CubeOptions) -> None:
    churn_rate, features = plan.dataset.y.mean(), plan.dataset.schema.features
    if options.rate <= churn_rate:
        raise InputError(f"Churners are {churn_rate:.1%} already: give a higher --rate.")
    if options.balance and options.stepwise:
        raise InputError("--stepwise balances on the selected features, so leave --balance out.")
    for name in options.balance:
        if name not in features:
            raise InputError(f"--balance: {name!r} is not a feature.{did_you_mean(name, features)}")


def _table(comparison: Comparison, name: str, rate: str) -> Table:
    title = f"CUBE and {PRESETS[name].title} (table 6)"
    samplers = {f"{name} CUBE": f"CUBE, {rate}", f"{name} random": f"Random, {rate}"}
    return paper_table(comparison, f"table_6_{name}", title, samplers | {name: "Original"})


def _verdict(comparison: Comparison) -> list[str]:
    if not comparison.planned:
        return ["CUBE could not be compared with random sampling: see the warnings."]
    helped, details = [], []
    for pair in comparison.planned:
        name, pvalue = pair[0].removesuffix(" CUBE"), comparison.pvalue(*pair)
        gain = comparison.difference(*pair).difference
        low, high = comparison.interval(*pair)
        if gain > 0 and pvalue < ALPHA:
            helped.append(PRESETS[name].title)
        details.append(
            f"It changes the AUC of {name} by {gain:+.4f} (95% interval {low:+.4f} to {high:+.4f};"
            f" corrected {p_is(pvalue)})."
        )
    if helped:
        return [f"CUBE beats random under-sampling for {listed(helped)}.", *details]
    return ["CUBE is not shown to beat random under-sampling.", *details]
