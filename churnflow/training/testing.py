"""The chosen finalist meets the holdout, once, and becomes a model."""

from dataclasses import dataclass, replace

from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.who import Who, describe_customers
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble, shifted
from churnflow.notices import Notice
from churnflow.options.run import RunOptions
from churnflow.stats.paired import paired_test
from churnflow.tasks.base import Shift, Summary, Task
from churnflow.training.decisions import against_chance
from churnflow.training.profiling import profile_columns
from churnflow.training.selection import Choice, assemble


@dataclass(frozen=True, eq=False)
class Tested:
    """All that the report of `run` is made from."""

    task: Task
    choice: Choice
    split: HoldoutSplit
    model: Model
    evaluation: HoldoutEvaluation
    baseline: HoldoutEvaluation
    summary: Summary
    caveats: list[Notice]
    is_usable: bool
    """Whether the model is clearly better than guessing."""
    shift: Shift | None
    unshifted: ScoredRows
    who: Who

    @property
    def figures(self) -> dict[str, float]:
        """The model's metrics, beside the baseline's and with the tests against those."""
        figures, rival = self.evaluation.figures, self.task.baseline.key
        for key, own in self.evaluation.influences.items():
            test = paired_test(own, self.baseline.influences[key])
            figures[f"{rival}_{key}"] = self.baseline.metrics[key]
            figures[f"{key}_p_against_{rival}"] = test.pvalue
        if self.shift:
            # The rate that was predicted before the holdout's was known is the one to report.
            figures |= self.task.calibration(self.unshifted) | {"shift": self.shift.log_odds}
        return figures | dict(self.summary.figures)


def judge_on_holdout(
    task: Task, choice: Choice, split: HoldoutSplit, options: RunOptions
) -> Tested:
    # The out-of-fold scores are of the last round's rows, which may be a sample.
    train, test, base_rate = choice.validation.runner.dataset, split.test, options.base_rate

    def scored(ensemble: Ensemble) -> ScoredRows:
        scores = ensemble.scores(test.X)
        return ScoredRows(test.target, scores, train.y.mean(), test.groups, base_rate)

    ensemble, out_of_fold = assemble(task, choice.winner, choice.validation)
    baseline = scored(assemble(task, choice.baseline, choice.validation).ensemble)
    policy = task.fit_policy(train, out_of_fold, options)
    rows = unshifted = scored(ensemble)
    if shift := task.shift_to_holdout(split, rows):
        period = None if test.times is None else float(test.times.max())
        ensemble = replace(ensemble, shift=shift.log_odds, calibrated_on=period)
        rows = replace(rows, scores=shifted(rows.scores, shift.log_odds))
        out_of_fold, policy = shifted(out_of_fold, shift.log_odds), policy.recalibrated()

    evaluation = HoldoutEvaluation(task, rows)
    summary = task.summary(choice.winner.name, evaluation, split, policy, options)
    unreliable = no_better_than_guessing(task, evaluation)
    caveats = unreliable or task.leak_caveats(
        ensemble, replace(split, train=train), rows.scores, out_of_fold, options.seed
    )
    caveats = [*caveats, *summary.caveats]
    model = Model(
        ensemble,
        split.fingerprints,
        profile_columns(split.train, base_rate),
        summary.policy,
        task.stored_metrics(evaluation),
        [caveat for caveat in caveats if caveat.lasting],
    )
    return Tested(
        task=task,
        choice=choice,
        split=split,
        model=model,
        evaluation=evaluation,
        baseline=HoldoutEvaluation(task, baseline),
        summary=summary,
        caveats=caveats,
        is_usable=not unreliable,
        shift=shift,
        unshifted=unshifted,
        who=describe_customers(model, task.outcomes, split, train, out_of_fold, rows, options.seed),
    )


def no_better_than_guessing(task: Task, test: HoldoutEvaluation) -> list[Notice]:
    """The caveat that says so, or none."""
    if against_chance(task, test.rows).passed:
        return []
    return [Notice("unreliable", task.guessing.format(test.in_words), lasting=True)]
