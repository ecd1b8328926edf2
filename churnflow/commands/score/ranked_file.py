"""A scored file's customers, each once and in order, without those who are excluded."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from churnflow.arrays import Floats
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.commands.score.shortlist import Shortlist, once_each, repeats_in
from churnflow.lists.columns import BARRED, KEY
from churnflow.lists.exclusions import Exclusions
from churnflow.lists.open_campaigns import OpenCampaigns
from churnflow.lists.partitions import Partitions
from churnflow.lists.window import Window
from churnflow.model.policies.base import Policy
from churnflow.notices import Notice


@dataclass(frozen=True, eq=False)
class RankedFile:
    listed: pd.DataFrame
    window: Window
    unlisted: Floats
    """The number of calls below --top, and their expected profit."""
    customers: int
    excluded: int
    barred: Counter[str]
    """How many may not be called, by the reason."""
    notices: list[Notice]


def rank(
    file: ScoredFile, groups: Partitions, policy: Policy, standing: OpenCampaigns | None = None
) -> RankedFile:
    options, shortlist = file.options, Shortlist(policy, file.options.top)
    exclusions = Exclusions(options.exclude, options.id or "")
    file.progress.begin("Ranking")
    repeats = blanks = customers = 0
    for rows in groups if options.id else ():
        repeats, blanks = repeats + repeats_in(rows), blanks + int((rows[KEY] == "").sum())
    if file.period_error and (repeats or policy.holds_out):
        raise file.period_error
    latest, barred = (
        file.window.start if repeats and file.window.is_period else None,
        Counter[str](),
    )
    for rows in groups:
        own = once_each(rows, latest, policy) if repeats else rows
        customers += len(own)
        own = own[~exclusions.among(own[KEY])] if options.exclude else own
        own = standing.marked(own) if standing and (standing.own or standing.others) else own
        barred.update(own[BARRED].value_counts().to_dict() if BARRED in own else {})
        shortlist.add(own)

    notices = [*file.notes, *policy.blank_warnings(file.blanks)]
    notices += _id_notices(repeats, groups.rows - repeats - customers, blanks, latest is not None)
    notices += [*exclusions.check(), *_day_notices(file)]
    file.lapsing.check(options.data.name)
    drift = file.drift.result(file.model.ensemble.explained, groups.rows / customers)
    drift.check(options.data.name, strict=options.strict)
    file.check_values()
    listed, unlisted = shortlist.finish()
    window, excluded = standing.window if standing else file.window, customers - shortlist.customers
    return RankedFile(
        listed, window, unlisted, shortlist.customers, excluded, barred, [*notices, *drift.warnings]
    )


def _id_notices(repeats: int, gone: int, blanks: int, by_period: bool) -> list[Notice]:
    notices = []
    if repeats:
        which = "their latest period" if by_period else "the row that is worth most"
        text = f"{repeats:,} rows repeat an id. Each customer is listed once, by {which}."
        notices.append(Notice("repeated_ids", text))
    if gone:
        text = (
            f"{gone:,} customers have no row in the latest period, and are left off the list. To"
            " list them, score the rows of their own period."
        )
        notices.append(Notice("not_in_latest_period", text))
    if blanks:
        text = f"{blanks:,} rows have no id. Each is listed as a customer of its own."
        notices.append(Notice("blank_ids", text))
    return notices


def _day_notices(file: ScoredFile) -> list[Notice]:
    if file.days:
        return list(file.days.reference.warnings)
    if dates := [name for name, kind in file.model.schema.kinds.items() if kind == "date"]:
        text = (
            f"This model takes {dates[0]!r} as an absolute date, so it decays as time passes, and"
            " --as-of has no effect. Train it again to count dates from the day of scoring."
        )
        return [Notice("absolute_dates", text)]
    return []
