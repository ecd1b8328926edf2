"""A scored file's customers, each once and in order, without those who are excluded."""

from churnflow.commands.score.scored_file import ScoredFile
from churnflow.commands.score.shortlist import Shortlist, once_each
from churnflow.lists.columns import KEY
from churnflow.lists.exclusions import Exclusions
from churnflow.lists.open_campaigns import OpenCampaigns
from churnflow.lists.partitions import Partitions
from churnflow.model.policies.base import Policy
from churnflow.notices import Notice


class RankedFile:
    """Ranks the scored rows into `listed`. It also checks the file, which needs their number."""

    def __init__(
        self, file: ScoredFile, parts: Partitions, policy: Policy, campaigns: OpenCampaigns | None
    ) -> None:
        options, self.shortlist = file.options, Shortlist(policy, file.options.top)
        exclusions = Exclusions(options.exclude, options.id or "")
        file.progress.begin("Ranking")
        repeats = blanks = customers = 0
        if options.id:
            for rows in parts:
                has_id = rows[KEY] != ""
                repeats += int((rows[KEY].duplicated() & has_id).sum())
                blanks += int((~has_id).sum())
        if file.period_error and (repeats or policy.holds_out):
            raise file.period_error
        # Ids that repeat in a table with periods make it a panel.
        latest = file.window.start if repeats and file.window.is_period else None
        for rows in parts:
            own = once_each(rows, latest, policy) if repeats else rows
            customers += len(own)
            if options.exclude:
                own = own[~exclusions.among(own[KEY])]
            self.shortlist.add(campaigns.applied_to(own) if campaigns else own)

        self.notices = [*file.notes, *policy.blank_warnings(file.blank_values)]
        gone = parts.rows - repeats - customers
        self.notices += _id_notices(repeats, gone, blanks, is_panel=latest is not None)
        self.notices += [*exclusions.check(), *_day_notices(file)]
        self.notices += file.check(parts.rows / customers)
        self.listed, self.excluded = self.shortlist.finish(), customers - self.shortlist.customers
        self.window = file.window if campaigns is None else campaigns.window


def _id_notices(repeats: int, gone: int, blanks: int, *, is_panel: bool) -> list[Notice]:
    notices = []
    if repeats:
        which = "their latest period" if is_panel else "the row that is worth most"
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
    # Only models of formats 1 and 2 have dates that are not counted from a reference day.
    if dates := [name for name, kind in file.model.schema.kinds.items() if kind == "date"]:
        text = (
            f"This model takes {dates[0]!r} as an absolute date, so it decays as time passes, and"
            " --as-of has no effect. Train it again to count dates from the day of scoring."
        )
        return [Notice("absolute_dates", text)]
    return []
