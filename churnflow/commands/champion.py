"""What the registered champion hands on to its challenger, and whether a list is still about it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import logit

from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import dataset_like
from churnflow.errors import ChurnflowError, InputError
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.model.ensemble import shifted
from churnflow.model.terms_in_words import as_flags
from churnflow.options.run import RunOptions
from churnflow.tasks import Task
from churnflow.tasks.calibration import rate_tolerance
from churnflow.tasks.recalibration import shift_to_rate
from churnflow.tracking.registry import CHAMPION, Registry, open_registry

GUESS = "guessed_acceptance"
"""Among the test metrics of a model whose acceptance was measured: the one that it replaced."""

RECALIBRATION_KEPT = (
    "The champion was recalibrated on later outcomes than these, and this model keeps that churn"
    " rate. The figures of this report are at the holdout's."
)


def champion_in(registry: Registry) -> Model | None:
    """The champion, if it is churnflow's and can be read. The gate tells of others."""
    with suppress(InputError):
        version = registry.alias(CHAMPION)
        return None if version is None else registry.load(version)
    return None


def champion_named(name: str | None) -> Model | None:
    # Whatever is wrong with the store shows later, where more can be said of it.
    with suppress(ChurnflowError):
        if name:
            with open_registry(name) as registry:
                return champion_in(registry)
    return None


def inherited_options(options: RunOptions, champion: Model | None) -> dict[str, object]:
    """The champion's costs, budget, horizon, entry and fee, where none are given."""
    if champion is None:
        return {}
    known = champion.policy.given_terms | {"horizon": champion.schema.label.as_option}
    if durations := champion.schema.durations:
        # A snapshot states its own horizon, unless the champion was given another.
        known["horizon"] = (
            None if durations.horizon == durations.label_horizon else durations.horizon
        )
        if options.duration or durations.label_horizon:
            known["entry"] = durations.entry
            known["revenue"] = None if "value" in options.model_fields_set else durations.revenue
    if GUESS in champion.test_metrics:  # what was measured holds only for that offer
        known["acceptance"] = champion.test_metrics[GUESS]
    return {
        name: given
        for name, given in known.items()
        if given is not None and name not in options.model_fields_set
    }


def inherited_base_rate(
    options: RunOptions, champion: Model | None, task: Task, dataset: Dataset
) -> dict[str, object]:
    """The champion's --base-rate, if this table over-samples churners as its table did."""
    if champion is None or champion.base_rate is None or options.base_rate is not None:
        return {}
    if champion.output != task.output:
        return {}
    sampled = champion.test_metrics["churners"] / champion.test_metrics["rows"]
    from_sample, from_real = np.abs(logit(dataset.y.mean()) - logit([sampled, champion.base_rate]))
    return {"base_rate": champion.base_rate} if from_sample < from_real else {}


def inheritance_sentences(inherited: dict[str, object]) -> list[str]:
    terms = {name: given for name, given in inherited.items() if name != "horizon"}
    return [f"It keeps the champion's {as_flags(terms)}."] if terms else []


def at_champions_rate(
    champion: Model, holdout: Dataset, raw: RawTable, options: RunOptions, model: Model
) -> Model:
    """The model with the champion's recalibration, unless its holdout knows better.

    `raw` has the holdout's rows. Those are mostly older than what the champion was recalibrated
    on, and then a new model would fall back to their churn rate.
    """
    if model.output != champion.output:
        return model
    try:
        rows = dataset_like(raw.at(np.unique(holdout.lines)), champion.schema, options)
    except InputError:
        return model  # the gate cannot compare the two, and says why
    its, own = champion.ensemble.scores(rows.X), model.ensemble.scores(holdout.X)
    wanted, seen = its.mean(), options.base_rate or holdout.y.mean()
    if options.base_rate or abs(own.mean() - wanted) <= rate_tolerance(wanted):
        return model
    since, shift = champion.ensemble.calibrated_on, champion.ensemble.shift
    if since is not None and holdout.times is not None:
        is_stale = holdout.times.max() < since or abs(seen - wanted) < abs(seen - own.mean())
    else:
        is_stale = abs(logit(seen) - logit(shifted(its, -shift).mean())) < abs(shift) / 2
    if not is_stale:
        return model
    shift = model.ensemble.shift + shift_to_rate(own, wanted)
    ensemble = replace(model.ensemble, shift=shift, calibrated_on=since)
    return replace(model, ensemble=ensemble, policy=model.policy.recalibrated())


def why_outdated(author: Model, period: float | None, champion: Model | None) -> str | None:
    """Why a list of `author` and `period` cannot recalibrate the champion, if so."""
    if champion is None or not champion.ranks_like(author):
        return "The model that wrote this list is not the champion."
    since, is_shifted = champion.ensemble.calibrated_on, champion.ensemble.shift != 0
    changed = is_shifted and champion.ensemble.shift != author.ensemble.shift
    if since is None or period is None or period == since:
        return "The champion was recalibrated after this list was written." if changed else None
    return "The champion is calibrated on a later period." if period < since else None
