"""`campaign`: what a randomised offer did, from a table of its customers."""

import numpy as np

from churnflow.commands.result import CommandResult
from churnflow.commands.study import report_path, write_report
from churnflow.data.arms import arms_of
from churnflow.data.build import build_table, resolve
from churnflow.data.dataset import read_extra_columns, wanted_columns
from churnflow.data.lists import with_lists
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.evaluation.effects import CampaignRows
from churnflow.evaluation.randomisation import (
    cross_fitted,
    predictable,
    unbalanced,
    unevenly_missing,
    with_period,
)
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.monitoring.campaign import MeasuredCampaign
from churnflow.options.search import CampaignOptions
from churnflow.policy.effects import EffectPolicy
from churnflow.progress import Progress
from churnflow.report.content import ReportContent
from churnflow.schema.labels import class_codes, learn_classes
from churnflow.schema.offers import Offers
from churnflow.schema.schema import Schema
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.studies import log_options, log_report

UNCHECKED = "There is too little to check that the offer was assigned at random. That is assumed."

RISK_BEFORE = (
    "Risk is estimated from the table's other columns, so its bands hold only if all of those were"
    " known before the offer. Name any later ones in --drop."
)


def campaign_command(options: CampaignOptions, progress: Progress) -> CommandResult:
    report_path("campaign", options)
    progress.begin(f"Reading {options.data.name}")
    measured, warnings = _measure(options)
    warnings += [RISK_BEFORE] * ("bands" in measured.fields)
    content = ReportContent(
        "Did the campaign work?",
        f"{options.data.name}: {len(measured.values):,} customers, by {options.treatment}.",
        measured.sentences,
        [*measured.sections, measured.method],
        warnings,
        measured.headlines,
    )
    with tracked_run("campaign", options.data.name, options.experiment) as run:
        report, path = write_report("campaign", options, content)
        log_options(run, options)
        log_report(run, content, report, {})
        run.log(campaign_metrics(measured), tags={"finding": measured.finding})
    fields = measured.fields | {"run_id": run.id, "report": str(path)}
    summary, links = "\n".join(measured.sentences), {"Report": str(path)}
    return CommandResult(fields, summary, warnings, links=links, html=report.html)


def campaign_metrics(measured: MeasuredCampaign) -> dict[str, float]:
    figures = measured.figures.items()
    return {f"campaign/{key}": value for key, value in figures if value is not None}


def _measure(options: CampaignOptions) -> tuple[MeasuredCampaign, list[str]]:
    raw = read_file(options.data, options, wanted_columns(options, options.value_columns))
    raw = with_lists(raw, options.lists, options.id, options.time, options)
    offers, roles = Offers.learn(raw, options), resolve(raw, options)
    assert offers is not None
    arms = arms_of(raw, offers, None)
    assert arms.treated is not None
    labels = RawColumn(arms.raw, roles.target or "")
    classes = learn_classes(labels, options.positive, any_positive=False)
    known, assigned = class_codes(labels, classes) >= 0, arms.treated == 1
    if not 0 < assigned[known].sum() < known.sum():
        raise InputError(
            f"{raw.name} has the outcomes of {assigned[known].sum():,} treated customers and"
            f" {(~assigned[known]).sum():,} controls. An effect needs both: `score --control` holds"
            " a group out." + "".join(f" {note}" for note in arms.raw.notes)
        )
    table = build_table(arms.raw, roles, classes, ignored=offers.columns_in(raw))
    rows = CampaignRows(table.y, assigned[known], offers.sign, table.keys.groups)
    X = with_period(table.X.drop(columns=list(table.audit.leaks)), table.times)
    risk = cross_fitted(X, rows.y, rows.groups, options.seed)
    flaw = unevenly_missing(known, assigned) or predictable(
        X, rows.treated, rows.groups, options.seed
    )
    if risk is not None:
        flaw = flaw or unbalanced(risk, rows.treated, rows.groups)

    terms = EffectPolicy.of_costs(options, offers.sign)
    columns = read_extra_columns(table.raw, table.X, terms.value_columns, options)
    warnings = [*arms.raw.notes, *[UNCHECKED] * (risk is None)]
    if lost := int((~known).sum()):
        warnings.append(f"{lost:,} rows have no outcome in {labels.name!r}, and were left out.")
    ids = table.keys.ids if options.time is None else None
    if ids is not None and (repeats := len(ids) - len(np.unique(ids))):
        warnings.append(f"{repeats:,} rows repeat an id. Each is priced as an offer of its own.")
    warnings += [
        f"{blanks:,} rows have no {name!r}. That counts as 0."
        for name, values in columns.items()
        if (blanks := int(np.isnan(values).sum()))
    ]
    return MeasuredCampaign(
        rows,
        Schema((), labels.name, classes),
        terms,
        terms.values(columns, len(rows.y)),
        flaw,
        {} if risk is None else {"risk": risk},
        {name: segments_of(table.raw, name, options) for name in options.by},
    ), warnings
