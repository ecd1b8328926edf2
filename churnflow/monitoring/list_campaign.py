"""The campaign that a list with a control group stands for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.data.lists import TERM_COLUMNS
from churnflow.errors import InputError
from churnflow.evaluation.effects import CampaignRows
from churnflow.evaluation.randomisation import unbalanced, unevenly_missing
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.monitoring.campaign import MeasuredCampaign
from churnflow.monitoring.followed import FollowedList
from churnflow.options.files import FileOptions
from churnflow.policy.effects import EFFECT
from churnflow.policy.targeting import CallPolicy
from churnflow.schema.columns import numbers_of


def list_campaign(
    model: Model, followed: FollowedList, by: tuple[str, ...]
) -> MeasuredCampaign | None:
    """None if the list has no control group."""
    called, held_out, policy = followed.called, followed.held_out, model.policy
    if called is None or not held_out.any() or not isinstance(policy, CallPolicy):
        return None
    assigned, known = called | held_out, followed.matched
    used = assigned & known
    rows = CampaignRows(followed.y(used), called[used], model.sign, followed.groups(used))
    if not rows.has_both_arms:
        raise InputError(
            f"{followed.outcomes.name} has the outcomes of {(called & known).sum():,} of the"
            f" {called.sum():,} to call, and {(held_out & known).sum():,} of the"
            f" {held_out.sum():,} controls. Add both arms', with the ids written alike."
        )
    listed = followed.listed.take(used)
    scores = model.task.read_scores(lambda name: _numbers(listed, name), model.schema.classes)
    predicted = model.task.tabulate(scores, model.schema.classes)
    risk = predicted["probability"].to_numpy()
    ranked = {"risk": risk} | (
        {"predicted effect": predicted[EFFECT].to_numpy()} if EFFECT in predicted else {}
    )
    flaw = unevenly_missing(known[assigned], called[assigned])
    flaw = flaw or unbalanced(risk, rows.treated, rows.groups)
    terms, values = _terms(policy, listed)
    expected = float(policy.effects(predicted).mean()) if EFFECT in predicted else None
    return MeasuredCampaign(
        rows,
        model.schema,
        terms,
        values,
        flaw,
        ranked,
        followed.segments(used, by),
        _expected(terms, listed, risk, values) if expected is None else expected,
    )


def _terms(policy: CallPolicy, listed: RawTable) -> tuple[CallPolicy, Floats]:
    """`score` may have been given other costs than the model's, and then the list states them."""
    stated = {name: _numbers(listed, c) for name, c in TERM_COLUMNS.items() if listed.find(c)}
    values = stated.pop("value", None)
    if values is None:
        if not all(map(listed.find, policy.value_columns)):
            listed.require([TERM_COLUMNS["value"]])
        columns = {name: _numbers(listed, name) for name in policy.value_columns}
        values = policy.values(columns, len(listed))
    given: dict[str, Any] = {name: float(pd.Series(each).median()) for name, each in stated.items()}
    given |= {"value": float(values[0]) if not np.ptp(values) else TERM_COLUMNS["value"]}
    kept = [name for name in policy.placeholders if given.get(name) == policy.terms[name]]
    return replace(policy, placeholders=kept, **given), values


def _expected(terms: CallPolicy, listed: RawTable, risk: Floats, values: Floats) -> float | None:
    """The acceptance that the list assumed follows from its expected profits."""
    worth = np.mean(risk * (values - terms.offer_cost))
    if not listed.find("expected_profit") or worth <= 0:
        return None
    costs = terms.offer_cost * (1 - risk) + terms.contact_cost
    return float(np.mean(_numbers(listed, "expected_profit") + costs) / worth * risk.mean())


def _numbers(listed: RawTable, name: str) -> Floats:
    numbers = numbers_of(listed, name, FileOptions())
    if (blank := np.isnan(numbers)).any():
        raise InputError(
            f"{listed.name}, {listed.place(int(blank.argmax()))}: {name!r} is blank. Give the list"
            " as `score` wrote it."
        )
    return numbers
