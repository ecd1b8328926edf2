"""`campaign`: what a randomised offer did, from a table of its customers."""

from contextlib import suppress
from dataclasses import replace

from churnflow.campaigns.from_lists import OutcomeTable, measure_lists
from churnflow.campaigns.from_table import measure_table, outcome_of, stated_horizon
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.campaigns.summary import CampaignSummary
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import CALL
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.formats import named_models
from churnflow.lists.history import ContactHistory
from churnflow.lists.joining import given_lists, recorded_lists
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.lists.window import horizon_in_words
from churnflow.model.deployable import Model
from churnflow.monitoring.matching import require_a_closed_window, require_the_same_window
from churnflow.notices import Notice
from churnflow.options.campaigns import CampaignOptions
from churnflow.progress import Progress
from churnflow.report.content import ReportContent
from churnflow.schema.label import Label
from churnflow.schema.schema import outcome_codes
from churnflow.terms import TERMS
from churnflow.tracking.opening import open_model
from churnflow.tracking.reports import log_options, log_report
from churnflow.tracking.runs import tracked_run


def campaign_command(options: CampaignOptions, progress: Progress) -> CommandResult:
    report_path("campaign", options)  # a report that could not be written stops it before any work
    progress.begin(f"Reading {options.data.name}")
    roles = [options.target, options.id, options.group, options.time, options.strata]
    raw = read_file(options.data, options, [*filter(None, roles), *options.value_columns])
    from_lists = options.lists or (options.treatment == CALL and not raw.find(CALL))
    measured = _of_lists(raw, options) if from_lists else measure_table(raw, options)
    summary, warnings = CampaignSummary(measured), list(measured.notices)
    content = ReportContent(
        "Did the campaign work?",
        f"{len(measured.values):,} customers of {options.data.name}.",
        [summary.decision, *summary.evidence],
        [*summary.sections, summary.method],
        warnings,
        summary.headlines,
        facts=summary.facts,
        remarks=summary.remarks,
    )
    with tracked_run("campaign", options.data.name, options.experiment) as run:
        report, path = write_report("campaign", options, content)
        log_options(run, options)
        log_report(run, content, report, {})
        run.log(measured.metrics, tags={"finding": measured.finding.value})
    fields = summary.fields | {"run_id": run.id, "report": str(path)}
    text = "\n".join([*content.sentences, *map(": ".join, content.facts.items())])
    return CommandResult(fields, text, warnings, links={"Report": str(path)}, html=report.html)


def _of_lists(raw: RawTable, options: CampaignOptions) -> MeasuredCampaign:
    """Measure a campaign whose lists say who was in which arm, when and on which terms."""
    if options.treatment != CALL or options.share or options.strata:
        raise InputError("A list records its own draw. Omit --treatment, --share and --strata.")
    history = ContactHistory(options.contacts)
    if not (options.lists or history.with_controls):
        raise InputError(
            f"{raw.name} has no column {CALL!r}, and {history} has no list with controls. Name the"
            " column that says who got the offer in --treatment, or give the --lists."
        )
    model = _author(options, history)
    schema = model.schema if model else None  # it knows the roles that the options leave out
    id, time, group = (
        getattr(options, role) or getattr(schema, role, None) for role in ("id", "time", "group")
    )
    if not id:
        raise InputError("Lists are joined by id. Name the column in --id.")
    raw.require([options.time] if options.time else [])
    table = CustomerTable.of(raw, id, time, options)
    outcome = _outcome(raw, options, model)
    lists = given_lists(options.lists, table) or _recorded(history, table, outcome.target)
    waiting = [each for each in lists if not each.period_in(table).any()]
    if len(waiting) < len(lists):  # or else joining says why none fits
        lists = [each for each in lists if each not in waiting]
    if options.horizon is None:
        for listed in lists:
            require_the_same_window(listed, table)
            require_a_closed_window(listed, table, schema.label if schema else Label())

    labels = outcome_codes(raw, outcome.target, outcome.classes, options)
    given = options.model_dump(include=options.model_fields_set & set(TERMS))
    outcomes = OutcomeTable(table, labels, outcome, group)
    measured = measure_lists(lists, outcomes, given=given, by=options.by)
    notices = [*raw.notes, *measured.notices]
    for each in waiting:
        text = f"{raw.name} has no outcomes of {each.window}, so {each.name} was left out."
        notices.append(Notice("list_left_out", text))
    if not options.lists:
        periods = ", ".join(dict.fromkeys(str(each.window) for each in lists))
        notices.append(Notice("history_used", f"The arms are those of {periods} in {history}."))
    return replace(measured, notices=notices)


def _author(options: CampaignOptions, history: ContactHistory) -> Model | None:
    """Open the last list's model if possible. A list can be measured away from its store."""
    if options.lists:
        uris = named_models(read_file(options.lists[-1], AS_WRITTEN, [CALL]))
    else:
        uris = {history.with_controls[-1].model}
    with suppress(InputError):
        return open_model(min(uris)).model if uris else None
    return None


def _outcome(raw: RawTable, options: CampaignOptions, model: Model | None) -> Outcome:
    """Return the model's outcome if the target is its own, and else read the table's."""
    if model and not (options.positive or options.goal):
        schema = model.schema
        if (own := raw.find(schema.target)) and own == raw.find(options.target):
            horizon = stated_horizon(raw, options) or horizon_in_words(schema.label, schema.period)
            return Outcome(own, schema.labels, model.sign, horizon)
    return outcome_of(raw, options)


def _recorded(history: ContactHistory, table: CustomerTable, target: str) -> list[CallList]:
    """Return the history's lists of which the table has the outcomes."""
    periods = dict.fromkeys(str(entry.window) for entry in history.with_controls)
    if table.times is None and len(periods) > 1:
        raise InputError(
            f"{table.name} does not say which period it is of, and {history} has campaigns of"
            f" {', '.join(periods)}. Name its period column in --time, or give the --lists."
        )
    if table.times is None:
        return [history.list_of(entry).spelled_like(table) for entry in history.with_controls]
    if lists := recorded_lists(history, table, target):
        return lists
    raise InputError(
        f"{table.name} has no outcomes of a campaign in {history}, whose periods are"
        f" {', '.join(periods)}. Give one of those, once its outcomes are known."
    )
