"""From a folder or a database to its recipe."""

import os
import re
from datetime import date
from pathlib import Path

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.options.files import FileOptions
from churnflow.options.snapshot import SnapshotCommandOptions
from churnflow.options.source import Database
from churnflow.redaction import with_password_variable
from churnflow.schema.dates import day_number, spell_date
from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.catalog import catalog_of
from churnflow.snapshots.drafting.customers import customer_columns
from churnflow.snapshots.drafting.joins import join_tables, start_of
from churnflow.snapshots.drafting.label import Label, draft_label
from churnflow.snapshots.drafting.leaks import drop_undatable, has_lost_leavers, lists_by_fate
from churnflow.snapshots.drafting.links import own_ids, share_in
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile, profiles_of
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.rows import leave_out_deleted, leave_out_tests, split_off_failures
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.text import recipe_text
from churnflow.snapshots.drafting.vocabulary import thing

HISTORY_DAYS = 90
MOST_DAYS, FEWEST_DAYS = 730, 270
"""From the first cutoff to the end of the data."""
SNAPSHOT_COLUMN = re.compile(r"label_end|general_visits|.*_(count_last_\d+_days|tenure_days)")


def draft_recipe(place: Path | Database, options: SnapshotCommandOptions, home: Path) -> str:
    """`home` is the folder in which the recipe will lie."""
    answers = Answers(options.answer)
    profiles = profiles_of(catalog_of(place, answers), options)
    left_out = {each.name: reason for each in profiles if (reason := _why_unread(each))}
    if not (profiles := [each for each in profiles if each.name not in left_out]):
        raise InputError(f"{place} has no tables to draft a recipe for.")

    columns = customer_columns(profiles, options.id)
    tables = join_tables(profiles, columns)
    for table in tables:
        if table.customer is not None:
            leave_out_tests(table)
    today = _today(tables)
    reached = {table.name for table in tables}
    left_out |= {
        each.name: _why_unreached(each, tables) for each in profiles if each.name not in reached
    }
    label = draft_label(tables, today, answers, left_out)
    tables = _cleaned(_usable(tables, label, left_out), label)

    settings = options.model_dump(mode="json")
    is_monthly = label.keys["kind"] != "churn" and "horizon" not in options.model_fields_set
    last = min(today, int(day_number(options.until)) - 1) if options.until else today
    top = {
        "source": _source(place, home),
        **{name: settings[name] for name in FileOptions.model_fields if settings[name]},
        "id": next(iter(columns.values())),
        "horizon": "1 month" if is_monthly else settings["horizon"],
        "cutoffs": {"from": _first_cutoff(tables, label, last), "every": "month"},
        "label": label.written(),
    }
    return recipe_text(top, tables, left_out)


def _why_unread(profile: Profile) -> str | None:
    columns = set(profile.columns)
    if not len(profile):
        return "it has no rows"
    if "cutoff" in columns and any(map(SNAPSHOT_COLUMN.fullmatch, columns)):
        return "it is a snapshot"
    is_list = "rank" in columns and {"scored_on", "probability", "call"} & columns
    return "it is a call list" if is_list else None


def _why_unreached(profile: Profile, tables: list[Draft]) -> str:
    own = own_ids(profile) if thing(profile.name) in vocabulary.CUSTOMER else []
    for column in filter(profile.could_be_id, profile.columns):
        if column in own or thing(column) in vocabulary.CUSTOMER:
            return f"its {column!r} does not hold the customers' ids as the other tables write them"
        for table in tables:
            if thing(column) == thing(table.name):
                return f"its {column!r} does not hold the key of {table.name!r}"
    everyone = pd.concat(each.customers for each in tables if each.customer is not None)
    named = [
        each for each in profile.columns if ID_NAME.search(each) and each not in own_ids(profile)
    ]
    ids = [each for each in named if share_in(profile.ids(each), everyone) >= NEARLY_ALL]
    if ids and thing(profile.name) in vocabulary.CONTRACT:
        return f"no name says that its {listing(ids)} could be the customer's id. If so, set --id"
    return "no column links it to a customer, or to a table that is used"


def _today(tables: list[Draft]) -> int:
    """The day of the export, as nearly as the rows show it."""
    owned = [table for table in tables if table.customer is not None]
    dates = [
        (each.profile, each.keys.get("date") or start_of(each.profile, each.customer))
        for each in owned
    ]
    spans = [profile.span(column) for profile, column in dates if column]
    if not spans:
        return int(day_number(date.today()))
    # A small table may be dated in advance, as next month's renewals are.
    most = max(span.lines for span in spans)
    last = max(span.last for span in spans if span.lines >= most / 2)
    return min(last, int(day_number(date.today())))


def _usable(tables: list[Draft], label: Label, left_out: dict[str, str]) -> list[Draft]:
    """`left_out` learns the reasons for the others."""
    for table in tables:
        if table is not label.table and (reason := _why_unusable(table, tables, label)):
            left_out[table.name] = reason
        elif table.keys.get("parent") in left_out:
            left_out[table.name] = f"it belongs to {table.keys['parent']!r}"
        elif described := table.keys.get("describes"):
            table.keys["describes"] = [name for name in described if name not in left_out]
            if not table.keys["describes"]:
                left_out[table.name] = f"it describes only {described[0]!r}"
    return [table for table in tables if table.name not in left_out]


def _why_unusable(table: Draft, tables: list[Draft], label: Label) -> str | None:
    if table.is_log and table.profile.is_whole and has_lost_leavers(table, label):
        return "those who have left have no rows in it, so theirs seem to have been deleted"
    dating = [each for each in tables if table.name in each.keys.get("describes", ())]
    if table.customer is None or any("date" in each.keys for each in (table, *dating)):
        return None
    parent = next((each for each in tables if each.name == table.keys.get("parent")), None)
    has_children = any(each.keys.get("parent") == table.name for each in tables)
    if lists_by_fate(table, label) and not has_children:
        return "it has no date, and whether a customer is in it shows whether they have left"
    if has_children or (parent and {"date", "parent"} & parent.keys.keys()):
        return None
    if table.customers.dropna().duplicated().mean() > 0.05:
        return "it has several rows for a customer, and no date that says when each came"
    return None


def _cleaned(tables: list[Draft], label: Label) -> list[Draft]:
    """The tables without void rows and undatable columns, and with their failed charges apart."""
    cleaned = []
    for table in tables:
        cleaned.append(table)
        # A deleted customer is often one who has left, and must stay in the cutoffs before that.
        is_people = thing(table.name) in vocabulary.CUSTOMER
        if table.is_log and table is not label.table and not is_people:
            leave_out_deleted(table)
            if f"failed_{table.name}" not in {each.name for each in tables}:
                cleaned += filter(None, [split_off_failures(table)])
    for table in cleaned:
        drop_undatable(table, label, tables)
        source = table.profile.entry.source
        if isinstance(source, Database) and source.table != table.name:
            table.keys["table"] = source.table
    return cleaned


def _source(place: Path | Database, home: Path) -> str:
    """As seen from `home`, and without a password."""
    if isinstance(place, Path):
        return str(place if place.is_absolute() else os.path.relpath(place, home))
    if local := re.fullmatch(r"(sqlite[\w+]*:///)(?!file:|\$|/)(.+)", place.url):
        return local[1] + os.path.relpath(local[2], home)
    return with_password_variable(place.url)


def _first_cutoff(tables: list[Draft], label: Label, today: int) -> date:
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
    ends = [
        end for end in map(table.keys.get, ("term_end", "cancelled")) if end in table.profile.dates
    ]
    return any((table.profile.days(str(end)) == month_end).mean() > 0.2 for end in ends)
