"""A campaign whose table says itself who got the offer."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.campaigns.measured import RISK_SCORE, MeasuredCampaign, Outcome
from churnflow.campaigns.measuring import Assigned, measure
from churnflow.campaigns.randomisation import (
    cross_fitted,
    predictable_assignment,
    sample_ratio_mismatch,
)
from churnflow.data.arms import arms_of
from churnflow.data.build import build_table, resolve
from churnflow.data.loading import read_extra_columns
from churnflow.data.roles import with_evident_roles
from churnflow.data.segments import segments_of
from churnflow.data.targets import target_classes
from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.lists.customer_table import CustomerTable, periods_of
from churnflow.lists.window import horizon_in_words
from churnflow.notices import Notice
from churnflow.options.campaigns import CampaignOptions
from churnflow.schema.calendar import stated_label
from churnflow.schema.classes import class_codes
from churnflow.schema.levels import Levels, learn_levels
from churnflow.schema.treatment import NO_YES, Treatment, wants_more
from churnflow.terms import Terms


def outcome_of(raw: RawTable, options: CampaignOptions) -> Outcome:
    """Read from the table and the options what the offer should change, and which way."""
    target, classes = raw.require([options.target or ""])[0], target_classes(raw, options)
    if len(classes) > 2:
        raise InputError(
            f"{raw.name}: the target {target!r} has the labels {listing(classes)}, and a campaign's"
            " outcome needs two. Give a yes/no column."
        )
    sign = 1 if wants_more(raw, options) else -1
    return Outcome(target, classes, sign, stated_horizon(raw, options))


def stated_horizon(raw: RawTable, options: CampaignOptions) -> str | None:
    """Word the time over which the outcomes were observed, if the table or --horizon says."""
    # It is only told to the reader, so unclear dates need not stop the command.
    with suppress(InputError):
        period, times = periods_of(raw, options.time, options, None) or (None, None)
        if times is None or np.isfinite(times).all():
            label = stated_label(raw, period, times, options, options.horizon)
            return horizon_in_words(label, period)
    return None


def measure_table(raw: RawTable, options: CampaignOptions) -> MeasuredCampaign:
    """Measure the campaign. Nothing vouches for its draw, so the columns must bear it out."""
    raw, options = with_evident_roles(raw, options)
    offers, roles = Treatment.learn(raw, options), resolve(raw, options)
    assert offers is not None
    arms = arms_of(raw, offers, None)
    assert arms.treated is not None
    outcome = outcome_of(arms.raw, options)
    y = class_codes(RawColumn(arms.raw, outcome.target), outcome.classes)
    treated, once = arms.treated == 1, np.ones(len(y), bool)
    if roles.id:
        once = _first_rows(CustomerTable.of(arms.raw, roles.id, roles.time, options), y, treated)
    raw, y, treated, known = arms.raw.take(once), y[once], treated[once], y[once] >= 0
    notices = list(raw.notes)
    if repeats := int((~once).sum()):
        notices.append(Notice("repeated_ids", f"{repeats:,} repeated rows count only once."))

    table = build_table(raw, roles, outcome.classes, ignored=offers.columns_in(raw))
    terms = Terms.of(options).overridden({"acceptance": 1.0})  # it is measured, not assumed
    columns = read_extra_columns(table.raw, table.X, terms.value_columns, options)
    notices += [
        Notice("blank_values", f"{blanks:,} rows have no {name!r}. That counts as 0.")
        for name, values in columns.items()
        if (blanks := int(np.isnan(values).sum()))
    ]
    # The typed table has only the rows with an outcome. The others just need to be counted.
    place = np.maximum(known.cumsum() - 1, 0)
    groups, X = table.keys.groups, table.X.drop(columns=list(table.audit.leaks))
    assigned = Assigned(
        y,
        treated,
        np.broadcast_to(terms.for_rows(columns).value, len(X))[place],
        None if groups is None else groups[place],
        _codes(raw, roles.time),
        _codes(raw, options.strata),
        segments={name: segments_of(raw, name, options) for name in options.by},
    )
    flaw = predictable_assignment(X, treated[known], groups, options.seed, assigned.blocks[known])
    if options.share or not np.ptp(assigned.blocks):
        flaw = flaw or sample_ratio_mismatch(treated[known], groups, options.share)
    # A model of both arms would learn on whom the offer works, and take that for risk.
    risk = cross_fitted(X, table.y, groups, options.seed, learn_from=~treated[known])
    if risk is not None:
        assigned = replace(assigned, ranked={RISK_SCORE: risk[place]})
    if X.columns.empty:
        text = "There is too little to check that the offer was assigned at random."
        notices.append(Notice("unchecked", text))
    found = measure(assigned, terms, outcome, raw.name, flaw=flaw)
    control, offer = offers.labels or NO_YES
    names = f"{offers.column} = {offer}", f"{offers.column} = {control}"
    if marks := offers.control_column(raw):
        names = names[0], f"{marks} = yes"
    return replace(found, notices=[*notices, *found.notices], arm_names=names)


def _codes(raw: RawTable, name: str | None) -> Ints | None:
    if name is None:
        return None
    cells = RawColumn(raw, name)
    return np.asarray(Levels(learn_levels(cells)).categorical(cells).codes + 1, np.int64)


def _first_rows(table: CustomerTable, y: Ints, treated: Mask) -> Mask:
    """Mark the first row of each customer and period, as an offer is not made to a row."""
    rows = pd.DataFrame({"id": table.keys, "time": table.times, "arm": treated, "y": y})
    # A row with an outcome goes before one without.
    rows = rows[table.keys != ""].sort_values("y", key=lambda y: y < 0, kind="stable")
    who = ["id", "time"]
    if both := int(rows.drop_duplicates([*who, "arm"]).duplicated(who).sum()):
        raise InputError(
            f"{table.name}: {both:,} customers are in both arms. If the rows are of several"
            " campaigns, name their period in --time. If not, keep each one's first assignment."
        )
    if unsure := int(rows[rows["y"] >= 0].drop_duplicates([*who, "y"]).duplicated(who).sum()):
        raise InputError(
            f"{table.name}: {unsure:,} customers have rows with different outcomes. Keep one row a"
            " customer. If each row had an offer of its own, give --time, or --group for --id."
        )
    return ~np.isin(np.arange(len(y)), rows.index[rows.duplicated(who)])
