"""The calls of a churn or uplift list, made in the light of the contact history and added to it."""

import re
from collections.abc import Collection
from datetime import date

import pandas as pd
import scipy

from churnflow.campaigns.power import Outlook, control_outlook
from churnflow.campaigns.randomisation import STRICT_ALPHA
from churnflow.commands.score.ranked_file import RankedFile
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.lists import columns
from churnflow.lists.columns import ARM, CALL, CONTROL, KEY, PROBABILITY, VALUE
from churnflow.lists.controls import with_controls
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.lists.open_campaigns import OpenCampaigns
from churnflow.lists.partitions import Partitions
from churnflow.model.deployable import Model
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.notices import Notice
from churnflow.options.score import ScoreOptions
from churnflow.schema.treatment import TREATED
from churnflow.text import percent

FEWEST_TO_COMPARE = 100

GONE = "has left since the cutoff"

IF_A_TRIAL = "If list {0} was only a trial, `churnflow contacts --forget {0}` takes it out."


def policy_for(model: Model, options: ScoreOptions) -> Policy:
    """Return the model's policy on the terms that `score` was given."""
    policy = model.policy.with_terms(dict(options))
    if options.control and not model.call_policy:
        raise InputError(
            "--control holds out some of those worth calling, and this list has no calls."
        )
    is_unbounded = not (model.audience or options.top or "budget" in policy.given_terms)
    if model.has_caveat("selective") and is_unbounded:
        raise InputError(
            "This model learned only from the customers whom a list chose, and does not remember"
            " what they were like. Train it again, or call no more than that list did with --top."
        )
    if model.has_caveat("unreliable"):
        return policy.idle("the model is no better than guessing")
    return policy


class CallDecisions:
    """Ranks the customers and draws the controls, given the history as it stands now."""

    def __init__(
        self, file: ScoredFile, parts: Partitions, policy: CallPolicy, always_record: bool
    ) -> None:
        self.file, options, target = file, file.options, file.model.schema.target
        found = re.fullmatch(r"models:/([^/@]+)[/@].+", options.model)
        self.name = found[1] if found else None  # of the registered model
        self.number: int | None = None  # of this list in the history, once it is there
        self.history = ContactHistory(options.contacts)
        self.campaigns = OpenCampaigns(self.history, file.window, target, self.name, file.checksum)
        if self.campaigns and not options.id:
            raise InputError(
                f"A campaign in {self.history} is still open, and its controls are known by their"
                " ids. Name that column in --id, or give `--contacts none` if these are other"
                " customers."
            )
        self.is_campaign = bool(self.campaigns.own or options.control or always_record)
        if self.is_campaign:
            self._require_a_present_period()
        self._require_the_same_customers(parts)
        share = self.campaigns.control_share if self.campaigns.own else options.control
        self.policy = policy.holding_out(share or 0.0)
        self.ranked = RankedFile(file, parts, self.policy, self.campaigns)
        if self.policy.holds_out:
            self._draw_controls()

    @property
    def drawn(self) -> pd.DataFrame:
        """The rows of both arms. Without controls, all the called who have an id are one arm."""
        listed = self.ranked.listed
        if self.policy.holds_out:
            return listed.dropna(subset=ARM)
        return listed[listed[CALL] & (listed[KEY] != "")].assign(**{ARM: TREATED})

    def record(self, model_uri: str) -> bool:
        """Add a campaign's list to the history. Return False if another got there first."""
        if self.history.is_off or not self.is_campaign or self.drawn.empty:
            return True
        entry = Entry(
            self.history.next_number,
            model_uri,
            self.file.model.schema.target,
            date.today(),
            self.ranked.window,
            self.policy.terms,
            self.policy.control,
            self.file.checksum,
            self.name,
        )
        # Scoring the same file again makes no second list.
        last = next(reversed(self.campaigns.own), None)
        if last and last.is_like(entry) and _same_values(self.campaigns.own[last].rows, self.drawn):
            self.number = last.number
            return True
        self.number = entry.number
        return self.history.record(entry, self.drawn)

    def cancel(self, gone: Collection[str]) -> None:
        """Call none of those who have left.

        They keep their arms and places. Leaving out known churners would flatter the campaign.
        """
        listed = self.ranked.listed
        is_cancelled = listed[CALL] & listed[KEY].isin(gone)
        listed.loc[is_cancelled, [CALL, columns.WHY_NOT]] = False, GONE
        self.ranked.shortlist.barred.update(listed[columns.WHY_NOT][is_cancelled])

    def take_back(self) -> None:
        """Forget a list that could not be written, as it was no campaign."""
        if self.number and self.number not in (entry.number for entry in self.campaigns.own):
            self.history.forget(self.number)

    def outlook(self) -> Outlook:
        """Return what to expect of the list."""
        listed, shortlist = self.ranked.listed, self.ranked.shortlist
        figures, sentences = self.policy.outlook(listed, shortlist.calls_below_top)
        controls = Outlook({}, [])
        if self.policy.holds_out:
            drawn, sign = self.drawn, self.file.model.sign
            rate, effect = drawn[PROBABILITY].mean(), pd.Series(self.policy.effects(drawn)).mean()
            controls = control_outlook(len(drawn), int(drawn[CONTROL].sum()), rate, effect, sign)
        sentences[2:2] = controls.sentences  # before the sentence on those below --top
        for why, count in sorted(shortlist.barred.items()):
            sentences.append(f"{count:,} are not called ({why}).")
        return Outlook({**figures, **controls.figures}, [*sentences, *self._history_sentences()])

    @property
    def notices(self) -> list[Notice]:
        asked, kept = self.file.options.control, self.campaigns.control_share
        if asked is None or kept is None or abs(asked - kept) < 0.005:
            return self.policy.warnings
        text = (
            f"The campaign of {self.ranked.window} holds out {percent(round(kept, 3))}, and stays"
            f" so. {IF_A_TRIAL.format(min(entry.number for entry in self.campaigns.own))}"
        )
        return [*self.policy.warnings, Notice("share_kept", text)]

    def _history_sentences(self) -> list[str]:
        said, window = [], self.ranked.window
        if self.campaigns.own:
            said.append(f"Whoever was in the campaign of {window} keeps their arm.")
            said.append(IF_A_TRIAL.format(max(entry.number for entry in self.campaigns.own)))
        if self.number:
            said.append(f"This is list {self.number} in {self.history}, open until {window.until}.")
        elif self.campaigns:
            said.append(f"Open campaigns were looked up in {self.history}.")
        return said

    def _draw_controls(self) -> None:
        listed, options, policy = self.ranked.listed, self.file.options, self.policy
        for name in (CONTROL, *columns.TERM_COLUMNS.values(), columns.PLACEHOLDERS):
            carried = headers.find(name, listed.columns)
            if carried and name != VALUE:
                raise InputError(f"The list has a column {carried!r} of its own. Rename yours.")
        seed = f"{options.seed} {options.as_of}"
        self.ranked.listed = with_controls(listed, policy.control, policy.terms, seed)

    def _require_a_present_period(self) -> None:
        """Arms are for calls still to be made, in a period that outcomes can be joined by."""
        name, window = self.file.options.data.name, self.campaigns.window
        if later := self.campaigns.ended_by:
            raise InputError(
                f"{name} is of {window}, which is over by list {later.number} ({later.window}) of"
                f" {self.history}. Score today's table, or give `--contacts none` to look back. If"
                " that list was a slip and nobody was called, `churnflow contacts --forget"
                f" {later.number}`."
            )
        if self.file.is_labelled:
            raise InputError(
                f"{name} has the outcomes of {window}, so no call can change them. Score a table"
                " without labels, or give `--contacts none` and no --control to look back."
            )
        period = self.file.model.schema.period
        if period and period.kind != "date" and not window.is_period:
            raise InputError(
                f"A campaign is joined to its outcomes by {period.name!r}, and {name} lacks that"
                " column. Add it."
            )

    def _require_the_same_customers(self, parts: Partitions) -> None:
        """Stop if another model's campaign, which bars its customers here too, is of other people.

        Ids of two tables may be alike by chance. Then those in that campaign are no riskier by this
        model than the rest.
        """
        for entry, listed in self.campaigns.others.items():
            if None in (entry.name, self.name) or entry.name == self.name:
                continue
            rows = pd.concat(each[[KEY, PROBABILITY]] for each in parts)
            is_in = rows[KEY].isin(listed.keys)
            inside, outside = rows[PROBABILITY][is_in], rows[PROBABILITY][~is_in]
            if min(len(inside), len(outside)) < FEWEST_TO_COMPARE:
                continue
            test = scipy.stats.mannwhitneyu(inside, outside, alternative="greater")
            if test.pvalue > STRICT_ALPHA:
                raise InputError(
                    f"{len(inside):,} of these ids are in an open campaign of {entry.name!r} in"
                    f" {self.history}, but seem to be other customers, or of another product. Give"
                    f" {self.name!r} a history of its own in --contacts."
                )


def _same_values(rows: pd.DataFrame, others: pd.DataFrame) -> bool:
    return bool(rows.set_index(KEY)[VALUE].to_dict() == others.set_index(KEY)[VALUE].to_dict())
