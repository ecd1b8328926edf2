"""Does balanced sampling beat random sampling? Burez and Van den Poel's table 6."""

from churnflow.errors import InputError, did_you_mean
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.options.studies import CubeOptions
from churnflow.sampling import CubeSampler, UnderSampler
from churnflow.studies.catalogue import FULL_NAMES, learner, sampled
from churnflow.studies.exhibits import Section
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude
from churnflow.studies.sections import curves_section, paper_table
from churnflow.studies.wording import listed, p_is, percent


def study(plan: Plan, options: CubeOptions) -> StudyResult:
    plan.require_two_classes()
    _check(plan, options)
    rate, learners = percent(options.rate), list(dict.fromkeys(options.learners))
    samplers = {
        "CUBE": CubeSampler(options.rate, random_state=None, columns=list(options.balance) or None),
        "random": UnderSampler(options.rate, random_state=None),
    }
    candidates = []
    for name in learners:
        plain = learner(name, options, share_bins=False)
        candidates += [
            sampled(plain, sampler, method, f"{name} {method}")
            for method, sampler in samplers.items()
        ]
        candidates.append(plain)
    comparison = plan.compare(candidates)

    tables = [
        paper_table(
            comparison,
            f"table_6_{name}",
            f"CUBE and {FULL_NAMES[name]} (table 6)",
            {
                f"{name} CUBE": f"CUBE, {rate}",
                f"{name} random": f"Random, {rate}",
                name: "Original",
            },
        )
        for name in learners
    ]
    text = "CUBE draws stayers whose means match those of all stayers. Both keep every churner."
    sections = [
        Section("CUBE against random sampling", text, tables),
        curves_section(comparison, list(comparison.predictions)),
    ]
    verdict = _verdict(comparison, list(learners))
    return conclude("Does CUBE beat random sampling?", verdict, sections, comparison)


def _check(plan: Plan, options: CubeOptions) -> None:
    churn_rate, features = plan.dataset.y.mean(), plan.dataset.schema.features
    if options.rate <= churn_rate:
        raise InputError(f"Churners are {churn_rate:.1%} already: give a higher --rate.")
    if options.balance and options.stepwise:
        raise InputError("--stepwise balances on the selected features, so leave --balance out.")
    for name in options.balance:
        if name not in features:
            raise InputError(f"--balance: {name!r} is not a feature.{did_you_mean(name, features)}")


def _verdict(comparison: Comparison, learners: list[str]) -> list[str]:
    pairs = {(f"{name} CUBE", f"{name} random"): name for name in learners}
    pvalues = comparison.corrected([pair for pair in pairs if len(comparison.finished(pair)) == 2])
    if not pvalues:
        return ["CUBE could not be compared with random sampling: see the warnings."]
    helped, details = [], []
    for pair, pvalue in pvalues.items():
        gain = comparison.difference(*pair).difference
        if gain > 0 and pvalue < ALPHA:
            helped.append(FULL_NAMES[pairs[pair]])
        details.append(f"It changes the AUC of {pairs[pair]} by {gain:+.4f} ({p_is(pvalue)}).")
    if helped:
        return [f"CUBE beats random under-sampling for {listed(helped)}.", *details]
    return ["CUBE does not beat random under-sampling.", *details]
