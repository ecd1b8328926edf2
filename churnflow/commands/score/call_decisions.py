"""The calls of a churn or uplift list, made in the light of the contact history and added to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

import pandas as pd
from scipy.stats import mannwhitneyu

from churnflow.campaigns.power import control_outlook
from churnflow.campaigns.randomisation import STRICT_ALPHA
from churnflow.commands.score.ranked_file import RankedFile
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.lists import columns
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ARM, CONTROL, KEY, PROBABILITY
from churnflow.lists.controls import with_controls
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.lists.open_campaigns import OpenCampaigns
from churnflow.model.deployable import Model
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.notices import Notice
from churnflow.options.score import ScoreOptions
from churnflow.text import percent

FEWEST_TO_COMPARE = 100

NO_BETTER = "the model is no better than guessing"

IF_A_TRIAL = "If list {0} was only a trial, `churnflow contacts --forget {0}` takes it out."


def policy_for(model: Model, options: ScoreOptions) -> Policy:
    """The model's, on the terms that `score` was given."""
    policy = model.policy.with_terms(dict(options))
    if options.control and not isinstance(policy, CallPolicy):
        raise InputError(
            "--control holds out some of those worth calling, and this list has no calls."
        )
    is_unbounded = not (model.audience or options.top or "budget" in policy.given_terms)
    if model.has_caveat("selective") and is_unbounded:
        raise InputError(
            "This model learned only from the customers whom a list chose, and does not remember"
            " what they were like. Train it again, or call no more than that list did with --top."
        )
    return policy.idle(NO_BETTER) if model.has_caveat("unreliable") else policy


@dataclass(frozen=True, eq=False)
class CallDecisions:
    file: ScoredFile
    policy: CallPolicy
    history: ContactHistory
    standing: OpenCampaigns
    number: int | None = None
    """The list's own in the history, once it is there."""

    @classmethod
    def of(cls, file: ScoredFile, policy: CallPolicy, history: ContactHistory) -> Self:
        target, name = file.model.schema.target, _registered_name(file.options.model)
        standing = OpenCampaigns.of(history, file.window, target, name, file.checksum)
        if (standing.own or standing.others) and not file.options.id:
            raise InputError(
                f"A campaign in {history} is still open, and its controls are known by their ids."
                " Name that column in --id, or give `--contacts none` if these are other customers."
            )
        if standing.own or file.options.control:
            _require_a_present_period(file, standing, history)
        share = standing.share or file.options.control or 0.0
        return cls(file, policy.holding_out(share), history, standing)

    @property
    def has_controls(self) -> bool:
        return self.policy.holds_out

    def require_the_same_customers(self, groups: Iterable[pd.DataFrame]) -> None:
        """Another model's campaign bars its customers here too. But if they are no riskier than
        the rest by this model, it is of other people whose ids happen to be alike."""
        name = _registered_name(self.file.options.model)
        for entry, listed in self.standing.others.items():
            if None in (entry.name, name) or entry.name == name:
                continue
            rows = pd.concat(each[[KEY, PROBABILITY]] for each in groups)
            is_in = rows[KEY].isin(listed.keys)
            if min(is_in.sum(), (~is_in).sum()) < FEWEST_TO_COMPARE:
                continue
            own, others = rows[PROBABILITY][is_in], rows[PROBABILITY][~is_in]
            if mannwhitneyu(own, others, alternative="greater").pvalue > STRICT_ALPHA:
                raise InputError(
                    f"{is_in.sum():,} of these ids are in an open campaign of {entry.name!r} in"
                    f" {self.history}, but seem to be other customers, or of another product. Give"
                    f" {name!r} a history of its own in --contacts."
                )

    def drawn(self, ranked: RankedFile) -> RankedFile:
        listed, options, terms = ranked.listed, self.file.options, self.policy.terms
        if not self.has_controls:
            return ranked
        for name in (CONTROL, *columns.TERM_COLUMNS.values(), columns.PLACEHOLDERS):
            if name != columns.VALUE and (own := headers.find(name, listed.columns)):
                raise InputError(f"The list has a column {own!r} of its own. Rename yours.")
        seed = f"{options.seed} {options.as_of}"
        listed = with_controls(listed, self.policy.control, terms, seed)
        return replace(ranked, listed=listed)

    def recorded(self, ranked: RankedFile, model_uri: str) -> Self | None:
        """None if another list was recorded meanwhile, of which this one knows nothing."""
        drawn = ranked.listed[ranked.listed[ARM].notna()] if self.has_controls else pd.DataFrame()
        if self.history.is_off or drawn.empty:
            return self
        entry = Entry(
            self.history.next_number,
            model_uri,
            self.file.model.schema.target,
            date.today(),
            ranked.window,
            self.policy.terms,
            self.policy.control,
            self.file.checksum,
            _registered_name(self.file.options.model),
        )
        for earlier, listed in list(self.standing.own.items())[-1:]:
            if earlier.is_like(entry) and _has_the_same_customers(listed, drawn):
                return replace(self, number=earlier.number)
        return replace(self, number=entry.number) if self.history.record(entry, drawn) else None

    def take_back(self) -> None:
        """A list that could not be written was no campaign."""
        if self.number and self.number not in (entry.number for entry in self.standing.own):
            self.history.forget(self.number)

    def outlook(self, ranked: RankedFile) -> tuple[dict[str, Any], list[str]]:
        """The figures to expect of the list, and sentences."""
        figures: dict[str, Any]
        figures, sentences = self.policy.outlook(ranked.listed, ranked.unlisted)
        if self.has_controls:
            drawn = ranked.listed[ranked.listed[ARM].notna()]
            rate, effect = drawn[PROBABILITY].mean(), pd.Series(self.policy.effects(drawn)).mean()
            sizes, said = control_outlook(
                len(drawn), int(drawn[CONTROL].sum()), rate, effect, self.file.model.sign
            )
            figures, sentences = figures | sizes, [*sentences[:2], *said, *sentences[2:]]
        sentences += [f"{n:,} are not called ({why})." for why, n in sorted(ranked.barred.items())]
        return figures, [*sentences, *self._history_sentences(ranked)]

    def _history_sentences(self, ranked: RankedFile) -> list[str]:
        said, window = [], ranked.window
        if self.standing.own:
            last = max(entry.number for entry in self.standing.own)
            said += [f"Whoever was in the campaign of {window} keeps their arm."]
            said += [IF_A_TRIAL.format(last)]
        if self.number:
            until = window.spell(window.end)
            said += [f"This is list {self.number} in {self.history}, open until {until}."]
        elif self.standing.own or self.standing.others:
            said += [f"Open campaigns were looked up in {self.history}."]
        return said

    @property
    def notices(self) -> list[Notice]:
        asked, kept = self.file.options.control, self.standing.share
        if not (asked and kept) or abs(asked - kept) < 0.005:
            return self.policy.warnings
        text = (
            f"The campaign of {self.standing.window} holds out {percent(round(kept, 3))}, and stays"
            f" so. {IF_A_TRIAL.format(min(entry.number for entry in self.standing.own))}"
        )
        return [*self.policy.warnings, Notice("share_kept", text)]


def _require_a_present_period(
    file: ScoredFile, standing: OpenCampaigns, history: ContactHistory
) -> None:
    """Arms are for calls that are still to be made, in a period that outcomes can be joined by."""
    name, window, period = file.options.data.name, standing.window, file.model.schema.period
    if later := standing.ended_by:
        raise InputError(
            f"{name} is of {window}, which is over by list {later.number} ({later.window}) of"
            f" {history}. Score today's table, or give `--contacts none` to look back. If that list"
            f" was a slip and nobody was called, `churnflow contacts --forget {later.number}`."
        )
    if file.has_outcomes:
        raise InputError(
            f"{name} has the outcomes of {window}, so no call can change them. Score a table"
            " without labels, or give `--contacts none` and no --control to look back."
        )
    if period and period.kind != "date" and not window.is_period:
        raise InputError(
            f"A campaign is joined to its outcomes by {period.name!r}, and {name} lacks that"
            " column. Add it."
        )


def _registered_name(uri: str) -> str | None:
    """Of models:/NAME@ALIAS or models:/NAME/VERSION."""
    found = re.fullmatch(r"models:/([^/@]+)[/@].+", uri)
    return found[1] if found else None


def _has_the_same_customers(listed: CallList, drawn: pd.DataFrame) -> bool:
    values = (each.set_index(KEY)[columns.VALUE].to_dict() for each in (listed.rows, drawn))
    return bool(next(values) == next(values))
