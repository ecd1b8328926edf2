"""The promotion gate: it finds rows whose outcome neither model has seen, and tests on those."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import dataset_like
from churnflow.data.seen_rows import seen_rows
from churnflow.data.targets import target_values
from churnflow.errors import InputError
from churnflow.evaluation.scoring import ScoredRows
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.model.outputs import Output
from churnflow.model.terms_in_words import as_flags
from churnflow.options.files import FileOptions
from churnflow.options.promote import GateOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.classes import learn_classes
from churnflow.schema.schema import NO_OPTIONS, Schema
from churnflow.tasks import TASKS, Task, infer_task, task_of
from churnflow.tasks.calibration import rate_tolerance
from churnflow.tasks.recalibration import calibration_test
from churnflow.training.decisions import Decision, against_champion, against_chance
from churnflow.training.foreign import UNKNOWN_ROWS, ForeignModel

BARRING = {"unreliable", "implausible", "undated"}
"""The codes of the caveats with which a version does not become champion, however well it tests."""

OLD_FILE = 0.25
"""A file with this share of our own training rows has probably trained another's model too."""

NEEDS_NEW_ROWS = (
    "The gate needs rows that it cannot have seen: --test, or a later period by --time."
)

AnyModel: TypeAlias = Model | ForeignModel


def evaluate_gate(
    challenger: AnyModel,
    champion: AnyModel | None,
    raw: RawTable,
    reading: FileOptions,
    gate: GateOptions,
) -> Decision:
    """Whether the challenger should become champion, going by the labelled table `raw`."""
    if problem := _untestable(challenger, champion, raw):
        return Decision(False, problem)
    pair = [challenger, champion] if champion else [challenger]
    ours = [each for each in pair if isinstance(each, Model)]
    unknown = [UNKNOWN_ROWS.format(each.name) for each in pair if isinstance(each, ForeignModel)]
    # Each of our models reads the table as it read its own. Any of these has the outcomes.
    datasets = _as_read_by(ours, raw, reading) or [_outcomes_alone(raw, reading)]
    whole = datasets[0]
    task = task_of(ours[0]) if ours else infer_task(whole.schema.classes)
    if "margin" not in gate.model_fields_set:
        gate = gate.model_copy(update={"margin": task.margin})

    seen = np.zeros(len(whole), bool)
    for model, dataset in zip(ours, datasets, strict=False):
        seen |= seen_rows(model.fingerprints, dataset)
    if unknown:
        # What another's model has seen is not known, so only later periods are safe, if any.
        later = _later_rows(ours, whole)
        if later.any():
            seen |= ~later
        elif seen.mean() > OLD_FILE:
            return Decision(False, f"{unknown[0]} {raw.name} is no new file. {NEEDS_NEW_ROWS}")
    fresh = whole.take(~seen)

    if problem := _too_few(task, fresh, whole, ours) or task.test_flaw(fresh):
        decision = Decision(False, problem, {"rows": len(fresh)})
    else:
        scores = [
            each.ensemble.scores(datasets[ours.index(each)].take(~seen).X)
            if isinstance(each, Model)
            else each.scores(task, raw.at(fresh.lines), fresh, reading)
            for each in pair
        ]
        groups = next((each.groups[~seen] for each in datasets if each.groups is not None), None)
        rows = ScoredRows(fresh.target, scores[0], float(fresh.y.mean()), groups)
        decision = _tested(task, pair, rows, scores[-1], gate)
        decision = replace(decision, reason=" ".join([decision.reason, *unknown]))
        if decision.passed and (objection := _objection(pair, fresh, scores)):
            reason = f"{objection} Otherwise it would pass. {decision.reason}"
            decision = replace(decision, passed=False, reason=reason)
    warnings = dict.fromkeys(warning for each in datasets for warning in each.audit.warnings)
    caveats = challenger.caveats if isinstance(challenger, Model) else ()
    return replace(decision, warnings=[*warnings, *caveats])


def _objection(pair: list[AnyModel], fresh: Dataset, scores: list[Floats]) -> str | None:
    """What keeps a version out although it passed the test, which looks at the ranking alone."""
    challenger, champion = pair[0], pair[-1]
    if not isinstance(challenger, Model):
        return None
    if barring := [caveat for caveat in challenger.caveats if caveat.code in BARRING]:
        return barring[0]
    if not isinstance(champion, Model):
        return None
    own, its = challenger.policy.given_terms, champion.policy.given_terms
    if lost := {name: given for name, given in its.items() if name not in own}:
        return f"It lacks the champion's {as_flags(lost)}. A new `run --name` keeps those."
    is_recalibrated = champion.ensemble.shift and not challenger.base_rate
    if is_recalibrated and _falls_back(champion, fresh, scores[0].mean(), scores[-1].mean()):
        return (
            f"The champion was recalibrated to {scores[-1].mean():.1%} churn on these rows, and"
            f" this version predicts {scores[0].mean():.1%}. A new `run --name` keeps that rate."
        )
    return None


def _falls_back(champion: Model, fresh: Dataset, own_rate: float, champions_rate: float) -> bool:
    """Whether it would undo the champion's recalibration, with no outcomes as late to back that."""
    # `run` closes any gap of one tolerance. The gate has other rows, and so allows twice that.
    if abs(own_rate - champions_rate) <= 2 * rate_tolerance(champions_rate):
        return False
    since, seen = champion.ensemble.calibrated_on, fresh.y.mean()
    is_older = since is not None and fresh.times is not None and fresh.times.max() < since
    return bool(is_older or abs(seen - champions_rate) < abs(seen - own_rate))


def _untestable(challenger: AnyModel, champion: AnyModel | None, raw: RawTable) -> str | None:
    for role, model in ("It", challenger), ("The champion", champion):
        if isinstance(model, Model) and (missing := _missing_column(model.schema, raw)):
            return f"{role} cannot be tested: {raw.name} lacks {missing!r}."
    if not (isinstance(challenger, Model) and isinstance(champion, Model)):
        ours = [each for each in (challenger, champion) if isinstance(each, Model)]
        if champion and ours and not task_of(ours[0]).is_classifier:
            return f"A model of {task_of(ours[0]).name} cannot be compared with a classifier."
        return None
    problem = why_incomparable(champion, challenger.output, challenger.schema, raw)
    return problem and f"The champion {problem}"


def why_incomparable(model: Model, output: Output, schema: Schema, raw: RawTable) -> str | None:
    """How `model` differs from one of this output and schema, in words that follow its name."""
    own = model.schema
    if model.output == output and _have_same_outcome(own, schema, raw):
        difference = schema.label.difference(own.label)
        return difference and f"predicts an outcome that {difference}. Use another name."
    if all(TASKS[each.key].is_classifier for each in (model.output, output)):
        return (
            f"predicts {own.target!r} as {list(own.classes)}, and this model {schema.target!r} as"
            f" {list(schema.classes)}, so they cannot be compared."
        )
    if model.output == output:
        return (
            f"predicts another outcome ({own.target!r}, not {schema.target!r}). Use another name."
        )
    return f"is of another task or goal ({model.output.key}, not {output.key}). Use another name."


def _have_same_outcome(one: Schema, other: Schema, raw: RawTable) -> bool:
    """The labels may be spelled otherwise, or be in another column, as long as every row agrees."""
    try:
        values = [
            target_values(raw, each.target, each.classes, NO_OPTIONS, others=each.other_classes)
            for each in (one, other)
        ]
    except InputError:
        return False
    return len(one.classes) == len(other.classes) and values[0].tolist() == values[1].tolist()


def _outcomes_alone(raw: RawTable, options: FileOptions) -> Dataset:
    spec = TableSpec.of(options)
    if spec.target is None:
        raise InputError("Neither model is churnflow's, so name the outcome's column in --target.")
    labels = RawColumn(raw, spec.target)
    classes = learn_classes(labels, spec.positive, any_positive=False)
    return dataset_like(raw, Schema((), labels.name, classes), options)


def _later_rows(models: list[Model], dataset: Dataset) -> Mask:
    end = models[0].fingerprints.labels_end if models else None
    if end is None or dataset.times is None:
        return np.zeros(len(dataset), bool)
    return dataset.times >= end


def _as_read_by(models: list[Model], raw: RawTable, reading: FileOptions) -> list[Dataset]:
    """The table as each model reads it. Both go by one treatment, and so have the same rows."""
    as_of = TableSpec.of(reading).as_of
    datasets, times = {}, None
    treatment = next((model.schema.treatment for model in models if model.schema.treatment), None)
    # A model without periods borrows its rival's, or it would count all dates from the last.
    for model in sorted(models, key=lambda each: each.schema.period is None):
        schema = replace(model.schema, treatment=treatment)
        datasets[model] = dataset_like(raw, schema, reading, (), as_of, times)
        times = datasets[model].times
    return [datasets[model] for model in models]


def _tested(
    task: Task, pair: list[AnyModel], rows: ScoredRows, rival: Floats, gate: GateOptions
) -> Decision:
    challenger, champion, scores = pair[0], pair[-1], rows.scores
    if len(pair) == 1:
        return against_chance(task, rows)
    decision = against_champion(task, rows, rival, gate)
    if not (isinstance(challenger, Model) and isinstance(champion, Model)):
        return decision
    is_same = scores.shape == rival.shape and np.allclose(scores, rival, rtol=0, atol=1e-9)
    # A recalibrated copy ranks as the champion does, so only its probabilities can be better.
    if task.recalibrates and challenger.ranks_like(champion) and not is_same:
        decision = Decision(*calibration_test(rows, rival, fitted=False))
    own, its = challenger.policy.given_terms, champion.policy.given_terms
    changed = {name: given for name, given in own.items() if given != its.get(name)}
    if decision.passed or gate.force or not changed:
        return decision
    terms = as_flags(changed)
    if is_same:
        reason = f"It predicts exactly as the champion does, and brings new terms: {terms}."
        return replace(decision, passed=True, reason=reason)
    advice = f"The champion keeps its own costs; `score` takes the new ones: {terms}."
    return replace(decision, reason=f"{decision.reason} {advice}")


def _missing_column(schema: Schema, raw: RawTable) -> str | None:
    # Without the id or the period, rows that the model was trained on would pass for fresh.
    needed = [*schema.features, schema.target, schema.id, schema.time]
    if durations := schema.durations:
        needed += [durations.column, durations.entry, durations.revenue]
    return next((name for name in needed if name and not raw.find(name)), None)


def _too_few(task: Task, fresh: Dataset, whole: Dataset, models: list[Model]) -> str | None:
    scarcest = fresh.target.scarcest()
    if scarcest.rows >= task.fewest_to_gate:
        return None
    return (
        f"Too few fresh rows: {len(fresh):,} of the {len(whole):,} have an outcome that"
        f" {'it cannot' if len(models) == 1 else 'neither model can'} have seen, {scarcest.rows}"
        f" of them of class {scarcest.name!r}, and the test needs {task.fewest_to_gate}."
        f" {_where_to_find_more(whole, models)}"
    )


def _where_to_find_more(whole: Dataset, models: list[Model]) -> str:
    if not all(model.fingerprints.known for model in models):
        return (
            "This store has no record of the rows that one of them was trained on, as when its run"
            " was deleted. Give a period after its training labels ended, or --force."
        )
    schemas = [model.schema for model in models]
    ends = [model.fingerprints.labels_end for model in models]
    if not models:
        return "Give `promote` a longer file."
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
