"""From a folder or a database to its recipe."""

import os
import re
from datetime import date
from math import inf
from pathlib import Path

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.options.files import FileOptions
from churnflow.options.snapshot import SnapshotCommandOptions
from churnflow.options.source import DATABASE_FILE, Database, Place, S3Path
from churnflow.redaction import with_password_variable
from churnflow.schema.dates import day_number, spell_date
from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.catalog import catalog_of
from churnflow.snapshots.drafting.export import Export
from churnflow.snapshots.drafting.ids import customer_columns, own_ids, share_in
from churnflow.snapshots.drafting.joins import join_tables, start_of
from churnflow.snapshots.drafting.label import DraftLabel, draft_label
from churnflow.snapshots.drafting.leaks import drop_undatable, has_lost_leavers, lists_by_outcome
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile, profiles_of
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.rows import leave_out_deleted, leave_out_tests, split_off_failures
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.text import recipe_text
from churnflow.snapshots.drafting.vocabulary import noun

HISTORY_DAYS = 90
MOST_DAYS, FEWEST_DAYS = 730, 270
"""The first cutoff is so many days before the end of the data, if that is long enough."""
CALENDAR_KEY = re.compile(r"(?i)(^|_)(year|quarter|month|week|day|hour|date|dt|ds|yyyy|mm|dd|hh)$")
SNAPSHOT_COLUMN = re.compile(r"label_end|general_visits|.*_(count_last_\d+_days|tenure_days)")


def draft_recipe(place: Place | Database, options: SnapshotCommandOptions, home: Path) -> str:
    """A recipe for the tables of a folder or a database, as YAML that will lie in `home`.

    Where a wrong guess would change the label, it raises `OpenQuestionError` instead.
    """
    answers = Answers(options.answer)
    profiles = profiles_of(catalog_of(place, answers), options)
    left_out = {each.name: reason for each in profiles if (reason := _why_unread(each))}
    if not (profiles := [each for each in profiles if each.name not in left_out]):
        raise InputError(f"{place} has no tables to draft a recipe for.")

    columns = customer_columns(profiles, options.id)
    tables = join_tables(profiles, columns)
    owned = [table for table in tables if not table.is_lookup]
    for table in owned:
        leave_out_tests(table)
    export = Export(tables, _today(owned), answers, left_out)
    for profile in profiles:
        if profile.name not in {table.name for table in tables}:
            left_out[profile.name] = _why_unreached(profile, export)
    label = draft_label(export)
    tables = _cleaned(_usable(export, label), label)

    settings = options.model_dump(mode="json")
    is_monthly = label.keys["kind"] != "churn" and "horizon" not in options.model_fields_set
    last = min(export.today, int(day_number(options.until)) - 1) if options.until else export.today
    top = {
        "source": _source(place, home),
        **{name: settings[name] for name in FileOptions.model_fields if settings[name]},
        "id": next(iter(columns.values())),
        "horizon": "1 month" if is_monthly else settings["horizon"],
        "cutoffs": {"from": _first_cutoff(tables, label, last), "every": "month"},
        "label": {"table": label.table.name} | label.keys | _asked_for(options, label),
    }
    return recipe_text(top, tables, left_out)


def _asked_for(options: SnapshotCommandOptions, label: DraftLabel) -> dict[str, str]:
    """The kind that --label names, if that is a form of the label which the tables have."""
    forms = ("spend", "partial") if label.keys["kind"] == "churn" else ("duration",)
    return {"kind": options.label} if options.label in forms else {}


def _why_unread(profile: Profile) -> str | None:
    """Why a table is no input at all. A folder may also hold what churnflow wrote."""
    columns = set(profile.columns)
    if not len(profile):
        return "it has no rows"
    if "cutoff" in columns and any(map(SNAPSHOT_COLUMN.fullmatch, columns)):
        return "it is a snapshot"
    is_list = "rank" in columns and {"scored_on", "probability", "call"} & columns
    return "it is a call list" if is_list else None


def _why_unreached(profile: Profile, export: Export) -> str:
    keys = own_ids(profile)
    own = keys if noun(profile.name) in vocabulary.CUSTOMER else []
    for column in filter(profile.could_be_id, profile.columns):
        if column in own or noun(column) in vocabulary.CUSTOMER:
            return f"its {column!r} does not hold the customers' ids as the other tables write them"
        for table in export.tables:
            if noun(column) == table.noun:
                return f"its {column!r} does not hold the key of {table.name!r}"
    named = [each for each in profile.columns if ID_NAME.search(each) and each not in keys]
    ids = [each for each in named if share_in(profile.ids(each), export.everyone) >= NEARLY_ALL]
    if ids and noun(profile.name) in vocabulary.CONTRACT:
        return f"no name says that its {listing(ids)} could be the customer's id. If so, set --id"
    return "no column links it to a customer, or to a table that is used"


def _today(tables: list[Draft]) -> int:
    """The day of the export, as nearly as the rows show it."""
    dates = {table: table.keys.get("date") or start_of(table) for table in tables}
    spans = [table.profile.span(column) for table, column in dates.items() if column]
    # A small table may be dated in advance, as next month's renewals are.
    large = [span for span in spans if span.lines >= max(each.lines for each in spans) / 2]
    return int(min(max((span.last for span in large), default=inf), day_number(date.today())))


def _usable(export: Export, label: DraftLabel) -> list[Draft]:
    """The tables that can make features. The others join those that are `left_out`."""
    left_out = export.left_out
    for table in export.tables:
        if table is not label.table and (reason := _why_unusable(table, export, label)):
            left_out[table.name] = reason
        elif table.keys.get("parent") in left_out:
            left_out[table.name] = f"it belongs to {table.keys['parent']!r}"
        elif described := table.keys.get("describes"):
            table.keys["describes"] = [name for name in described if name not in left_out]
            if not table.keys["describes"]:
                left_out[table.name] = f"it describes only {described[0]!r}"
    return [table for table in export.tables if table.name not in left_out]


def _why_unusable(table: Draft, export: Export, label: DraftLabel) -> str | None:
    if table.is_log and table.profile.is_whole and has_lost_leavers(table, label):
        return "those who have left have no rows in it, so theirs seem to have been deleted"
    is_dated = any("date" in each.keys for each in (table, *export.lookups_of(table)))
    is_parent = any(each.keys.get("parent") == table.name for each in export.tables)
    if table.is_lookup or is_dated or is_parent:
        return None
    if lists_by_outcome(table, label):
        return "it has no date, and whether a customer is in it shows whether they have left"
    parents = [each for each in export.tables if each.name == table.keys.get("parent")]
    inherits_date = any({"date", "parent"} & each.keys.keys() for each in parents)
    if not inherits_date and table.customers.dropna().duplicated().mean() > 0.05:
        return "it has several rows for a customer, and no date that says when each came"
    return None


def _cleaned(tables: list[Draft], label: DraftLabel) -> list[Draft]:
    """The tables without void rows and undatable columns, and with their failed charges apart."""
    cleaned = []
    for table in tables:
        cleaned.append(table)
        # A deleted customer is often one who has left, and must stay in the cutoffs before that.
        if table.is_log and table is not label.table and table.noun not in vocabulary.CUSTOMER:
            leave_out_deleted(table)
            if f"failed_{table.name}" not in {each.name for each in tables}:
                cleaned += filter(None, [split_off_failures(table)])
    for table in cleaned:
        table.drop(*_calendar_keys(table))
        drop_undatable(table, label, tables)
        source = table.profile.entry.source
        if isinstance(source, Database) and source.table != table.name:
            table.keys["table"] = source.table
    return cleaned


def _calendar_keys(table: Draft) -> list[str]:
    """The partition keys that only repeat a row's date. A sum of years would be no feature."""
    keys = [each for each in table.features if each in table.profile.entry.partition_keys]
    dated = [each for each in keys if each in table.profile.dates or CALENDAR_KEY.search(each)]
    return dated if "date" in table.keys else []


def _source(place: Place | Database, home: Path) -> str:
    """The recipe's `source`, as seen from `home` and without a password."""
    if isinstance(place, Path):
        return str(place if place.is_absolute() else os.path.relpath(place, home))
    if isinstance(place, S3Path):
        return place.url
    local = DATABASE_FILE.fullmatch(place.url)
    if local and not local[2].startswith("/"):
        return local[1] + os.path.relpath(local[2], home)
    return with_password_variable(place.url)


def _first_cutoff(tables: list[Draft], label: DraftLabel, today: int) -> date:
    """The first of a month, once every table has some history."""
    dated = [table for table in tables if "date" in table.keys and table.days.notna().any()]
    firsts = {table: table.profile.span(table.keys["date"]).first for table in dated}
    own = firsts[label.table]
    ready = min(max(firsts.values()) + HISTORY_DAYS, today - FEWEST_DAYS)
    day = max(ready, today - MOST_DAYS, own + min(HISTORY_DAYS, (today - own) // 4))
    month: date = (pd.Timestamp(spell_date(day)) + pd.offsets.MonthBegin(0)).date()
    return month.replace(day=15) if _has_calendar_months(label.table) else month


def _has_calendar_months(table: Draft) -> bool:
    """Whether many rows last from one first of a month to the next, and so run on no first."""
    first = pd.to_datetime(table.days, unit="D")
    month_end = (table.days + first.dt.days_in_month - 1).where(first.dt.is_month_start)
    ends = {table.keys.get("term_end"), table.keys.get("cancelled")} & set(table.profile.dates)
    return any((table.profile.days(str(end)) == month_end).mean() > 0.2 for end in ends)
