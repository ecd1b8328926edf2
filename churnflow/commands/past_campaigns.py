"""What the campaigns in a training table say beyond its labels."""

from dataclasses import dataclass, field, replace

import numpy as np

from churnflow.campaigns.from_lists import OutcomeTable, measure_lists
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import dataset_like
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.history import ContactHistory
from churnflow.lists.joining import given_lists, recorded_lists
from churnflow.model.audience import Audience
from churnflow.options.run import RunOptions
from churnflow.tasks import Task

LEAST_ACCEPTANCE = 0.001
"""Stands for none at all, at which the expected maximum profit is undefined."""


@dataclass(frozen=True)
class Correction:
    options: dict[str, float] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)


def corrected_acceptance(options: RunOptions, task: Task, dataset: Dataset) -> Correction:
    """The measured acceptance, if campaigns with this very offer show the guess to be too high."""
    if not (task.uses_acceptance and dataset.schema.treatment):
        return Correction()
    campaign = _measured(options, dataset)
    figures = campaign.figures if campaign else {}
    if figures.get("acceptance") is None or figures["acceptance_high"] >= options.acceptance:
        return Correction()
    measured = round(max(figures["acceptance"], LEAST_ACCEPTANCE), 3)
    sentence = (
        f"Against their controls, past campaigns with this offer kept {measured:.0%} of the"
        f" churners (at most {max(figures['acceptance_high'], 0):.0%}), so that replaces"
        f" --acceptance {options.acceptance:g}. For another offer, give its own cost or acceptance."
    )
    return Correction({"acceptance": measured}, [sentence])


def _measured(options: RunOptions, dataset: Dataset) -> MeasuredCampaign | None:
    schema, history = dataset.schema, ContactHistory(options.contacts)
    if not (schema.id and (options.lists or history.entries)):
        return None
    raw = read_file(options.data, options, [schema.target])
    table = CustomerTable.of(raw, schema.id, schema.time, options, schema.period)
    lists = [*recorded_lists(history, table, schema.target), *given_lists(options.lists, table)]
    is_guess = "acceptance" not in options.model_fields_set
    same_offer = [
        each
        for each in lists
        if each.terms
        and each.held_out.any()
        and each.period_in(table).any()
        and (
            each.terms.offer_cost == options.offer_cost
            or "offer_cost" not in options.model_fields_set
        )
        and (is_guess or np.isclose(each.terms.acceptance, options.acceptance))
    ]
    outcomes = OutcomeTable(
        table, schema.labels_of(raw, options=options), Outcome(schema.target, schema.labels, -1)
    )
    try:
        return measure_lists(same_offer, outcomes) if same_offer else None
    except InputError:
        return None  # `campaign` says why they cannot be measured, and training needs no figure


def audience_of(dataset: Dataset, options: RunOptions) -> Audience:
    """The customers of a list's two arms, told from the table's others in the same periods."""
    schema = replace(dataset.schema, treatment=None)
    raw = read_file(options.data, options, [schema.target])
    everyone = dataset_like(raw, schema, options, as_of=options.as_of)
    if everyone.times is not None and dataset.times is not None:
        everyone = everyone.take(np.isin(everyone.times, dataset.times))
    return Audience.learn(everyone.X, np.isin(everyone.lines, dataset.lines))
