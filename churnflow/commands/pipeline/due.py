"""Whether the champion should be challenged in a period, and why."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from churnflow.commands.pipeline.journal import FollowUp, Journal
from churnflow.evaluation.comparison import ALPHA
from churnflow.monitoring.advice import Advice

LONGEST_UNCONFIRMED = timedelta(days=365)

SLIGHT_FALL, REST = 0.25, timedelta(days=180)
"""A very good model, or a very long list, shows every small fall, and training takes long. So one
of under this share of the lead over guessing is answered only so often."""


@dataclass(frozen=True)
class Due:
    step: Literal["recalibrate", "run"]
    why: str
    list_of: date | None = None
    """The period whose list calls for it."""


def change_due(
    journal: Journal, cutoff: date, training_digest: str, *, has_champion: bool
) -> Due | None:
    """Return what to try, if anything. What failed in an earlier run is still due."""
    if not has_champion:
        return Due("run", "There was no champion.")
    if is_trained_otherwise(journal, training_digest):
        return Due("run", "The recipe, or an option of `run`, has changed.")

    changes = {
        day: record.change
        for day, record in journal.records.items()
        if record.change and record.change.outcome
    }
    verdicts = {day: each for day, each in journal.follow_ups.items() if each.conclusive}
    if verdicts:
        # After skipped periods several lists are followed up at once, and the latest knows best.
        day, latest = max(verdicts.items())
        is_answered = any(changed >= latest.made_in for changed in changes)
        is_resting = _is_slight(latest) and any(
            change.step == "run" and change.list_of and cutoff - changed < REST
            for changed, change in changes.items()
        )
        if latest.advice is Advice.RETRAIN and not (is_answered or is_resting):
            return Due("run", f"The list of {day} was further off than expected.", day)
        if latest.advice is Advice.RECALIBRATE and not is_answered:
            return Due("recalibrate", f"The churn rate had moved in the list of {day}.", day)

    # A small company's lists may never show a fall, and its model would then stay for ever.
    news = [*changes, *(each.made_in for each in verdicts.values()), min(journal.records)]
    if cutoff - max(news) >= LONGEST_UNCONFIRMED:
        return Due("run", "For a year, no list could tell whether the model still holds.")
    return None


def _is_slight(follow_up: FollowUp) -> bool:
    expected, realised = follow_up.expected.get("auc"), follow_up.realised.get("auc")
    if expected is None or realised is None:
        return False
    if (follow_up.realised.get("p_value") or 0) >= ALPHA:
        return False  # it is not the ranking that is off
    return expected - realised < SLIGHT_FALL * (expected - 0.5)


def is_trained_otherwise(journal: Journal, training_digest: str) -> bool:
    """Whether the latest training went by another recipe or other options than the present ones."""
    records = journal.records.values()
    # A champion that was trained by hand is taken to go with the file as it first was.
    digests = [record.listing.training_digest for record in records if record.listing][:1]
    for record in records:
        if record.change and record.change.step == "run" and record.change.outcome:
            digests.append(record.change.training_digest)
    return bool(digests) and digests[-1] != training_digest
