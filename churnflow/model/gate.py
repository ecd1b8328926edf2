"""The promotion gate: a one-sided paired test on rows whose outcome neither model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.data.dataset import Dataset, dataset_like
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.options.files import AsOfOptions, FileOptions
from churnflow.options.registry import GateOptions
from churnflow.report.text import number, p_is
from churnflow.schema.schema import Schema
from churnflow.stats.paired import chance_test, paired_test

FEWEST_ROWS = 20
"""Fresh rows needed of each of two classes. Below this the test's level cannot be trusted."""


@dataclass(frozen=True)
class Decision:
    passed: bool
    reason: str
    figures: dict[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def evaluate_gate(
    challenger: Model,
    champion: Model | None,
    raw: RawTable,
    reading: FileOptions,
    gate: GateOptions,
) -> Decision:
    models = [challenger, champion] if champion else [challenger]
    for role, model in zip(("It", "The champion"), models, strict=False):
        if missing := _missing_column(model.schema, raw):
            return Decision(False, f"{role} cannot be tested: {raw.name} lacks {missing!r}.")
    if champion and (problem := _incomparable(challenger, champion, raw)):
        return Decision(False, problem)
    datasets = _as_read_by(models, raw, reading)
    seen = [model.has_seen(dataset) for model, dataset in zip(models, datasets, strict=True)]
    rows = np.flatnonzero(~np.any(seen, axis=0))
    fresh = [dataset.take(rows) for dataset in datasets]
    if problem := _too_few(fresh[0], datasets[0], models):
        decision = Decision(False, problem, {"rows": len(rows)})
    else:
        decision = _tested(challenger, champion, fresh, gate)
    warnings = dict.fromkeys(warning for each in datasets for warning in each.audit.warnings)
    return replace(decision, warnings=[*warnings, *challenger.doubts])


def _as_read_by(models: list[Model], raw: RawTable, reading: FileOptions) -> list[Dataset]:
    """A model without periods borrows its rival's, or it would count all dates from the last."""
    as_of = reading.as_of if isinstance(reading, AsOfOptions) else None
    datasets, times = {}, None
    for model in sorted(models, key=lambda each: each.schema.period is None):
        datasets[model] = dataset_like(raw, model.schema, reading, (), as_of, times)
        times = datasets[model].times
    return [datasets[model] for model in models]


def _tested(
    challenger: Model, champion: Model | None, fresh: list[Dataset], gate: GateOptions
) -> Decision:
    y, scores = fresh[0].y, challenger.ensemble.scores(fresh[0].X)
    groups = fresh[-1].groups if fresh[0].groups is None else fresh[0].groups
    rows = ScoredRows(y, scores, float(y.mean()), groups)
    if champion is None:
        return against_chance(challenger.task, rows)
    rival = champion.ensemble.scores(fresh[1].X)
    decision = against_champion(challenger.task, rows, rival, gate)
    terms = challenger.policy.changes_from(champion.policy)
    if decision.passed or not terms:
        return decision
    if np.array_equal(scores, rival):
        reason = f"It predicts exactly as the champion does, and brings new terms: {terms}."
        return replace(decision, passed=True, reason=reason)
    advice = f"The champion keeps its own costs; `score` takes the new ones: {terms}."
    return replace(decision, reason=f"{decision.reason} {advice}")


def against_chance(scoring: Scoring, rows: ScoredRows) -> Decision:
    metric, chance = scoring.metrics[0], scoring.chance(rows)
    measured = HoldoutEvaluation(scoring, rows).influences[metric.key]
    pvalue = chance_test(measured, chance).pvalue_above()
    passed = pvalue < ALPHA
    reason = (
        f"There was no champion, and its {metric.title} of {measured.estimate:.4f} on"
        f" {len(rows.y):,} fresh rows is {'' if passed else 'not '}significantly above chance,"
        f" {chance:.4f} (one-sided {p_is(pvalue)})."
    )
    figures = {
        "rows": len(rows.y),
        metric.key: measured.estimate,
        "chance": chance,
        "p_value": pvalue,
    }
    return Decision(passed, reason, figures)


def against_champion(
    scoring: Scoring, rows: ScoredRows, champion: Floats, gate: GateOptions
) -> Decision:
    metric = scoring.metrics[0]
    new, old = (
        HoldoutEvaluation(scoring, each).influences[metric.key]
        for each in (rows, replace(rows, scores=champion))
    )
    test = paired_test(new, old)
    pvalue = test.pvalue_above(0 if gate.policy == "better" else -gate.margin)
    figures = {
        "rows": len(rows.y),
        metric.key: new.estimate,
        f"champion_{metric.key}": old.estimate,
    }
    figures |= {"difference": test.difference, "p_value": pvalue}
    if np.array_equal(rows.scores, champion):
        return Decision(False, "It predicts exactly as the champion does.", figures)
    passed = pvalue < ALPHA
    claim = (
        "it is better"
        if gate.policy == "better"
        else f"it is worse by less than {number(gate.margin)}"
    )
    reason = (
        f"Its {metric.title} is {new.estimate:.4f} against the champion's {old.estimate:.4f} on"
        f" {len(rows.y):,} fresh rows, which {'shows' if passed else 'does not show'} that {claim}"
        f" (one-sided {p_is(pvalue)})."
    )
    return Decision(passed, reason, figures)


def _missing_column(schema: Schema, raw: RawTable) -> str | None:
    """Without the id or the period, rows that the model was trained on would pass for fresh."""
    needed = [*schema.features, schema.target, schema.id, schema.time]
    return next((name for name in needed if name and not raw.find(name)), None)


def _incomparable(challenger: Model, champion: Model, raw: RawTable) -> str | None:
    new, old = challenger.schema, champion.schema
    try:
        same = np.array_equal(new.labels_of(raw), old.labels_of(raw))
    except InputError:
        same = False
    if same and challenger.task is champion.task and len(new.classes) == len(old.classes):
        return None
    return (
        f"The champion predicts {old.target!r} as {list(old.classes)}, and this model"
        f" {new.target!r} as {list(new.classes)}, so they cannot be compared."
    )


def _too_few(fresh: Dataset, whole: Dataset, models: list[Model]) -> str | None:
    counts = np.bincount(fresh.y, minlength=len(fresh.schema.classes))
    second = int(np.argsort(-counts, kind="stable")[1])
    if counts[second] >= FEWEST_ROWS:
        return None
    return (
        f"Too few fresh rows: {len(fresh):,} of the {len(whole):,} have an outcome that"
        f" {'it cannot' if len(models) == 1 else 'neither model can'} have seen, {counts[second]}"
        f" of them of class {fresh.schema.classes[second]!r}, and the test needs {FEWEST_ROWS}."
        f" {_where_to_find_more(whole, models)}"
    )


def _where_to_find_more(whole: Dataset, models: list[Model]) -> str:
    schemas = [model.schema for model in models]
    ends = [model.fingerprints.labels_end for model in models]
    if all(schema.time for schema in schemas):
        known = max((end for end in ends if end is not None), default=None)
        period = whole.schema.period
        since = f", from {period.spell(known)} on" if period and known is not None else ""
        return f"Give `promote` a file with more customers or more periods{since}."
    if all(schema.id for schema in schemas):
        return (
            "Give `promote` a file of other customers. Where the same customers recur each period,"
            " train with --time, so that their later outcomes count."
        )
    return (
        "Give `promote` a file of other customers. Without an id, rows that equal a training row"
        " do not count, so train with --id if there is one."
    )
