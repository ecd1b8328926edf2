"""Which column of each table is the customer's id."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import find, listing
from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting.links import FAIR_SHARE, is_distinctive, own_ids, share_in
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile
from churnflow.snapshots.drafting.questions import OpenQuestionError
from churnflow.snapshots.drafting.vocabulary import (
    CONTRACT,
    CUSTOMER,
    LOADER,
    NO_CUSTOMER,
    PAYMENTS,
    thing,
)

FEW = 0.02
"""A column with so few ids, beside another's, names the seller or a branch."""


@dataclass(frozen=True)
class Candidate:
    profile: Profile
    column: str
    thing: str
    """What the column's ids are of."""
    is_own: bool

    @property
    def ids(self) -> pd.Series:
        return self.profile.ids(self.column).dropna()


def customer_columns(profiles: list[Profile], named: str | None) -> dict[str, str]:
    """By table, starting with the one whose name for the id is used. `named` is --id."""
    candidates = [each for profile in profiles for each in _candidates(profile, named)]
    if named and not (seeds := [each for each in candidates if find(named, [each.column])]):
        raise InputError(f"No table has a column {named!r}. Correct --id.")
    seed = max(seeds, key=_standing) if named else _likeliest(profiles, candidates)
    found = {seed.profile.name: seed}
    for profile in profiles * 2:  # the customers' own table may bring ids that others have
        known = pd.concat([each.ids.drop_duplicates() for each in found.values()])
        own = [each for each in candidates if each.profile is profile]
        shares = {each.column: _match(each, seed, known, candidates) for each in own}
        if any(shares.values()):
            found.setdefault(profile.name, max(own, key=lambda each: shares[each.column]))
    return {name: each.column for name, each in found.items()}


def _candidates(profile: Profile, named: str | None) -> list[Candidate]:
    keys, declared = own_ids(profile), profile.entry.references
    return [
        Candidate(profile, column, thing(profile.name), True)
        if column in keys
        else Candidate(profile, column, thing(declared.get(column, column)), False)
        for column in profile.columns
        if profile.could_be_id(column) and column not in LOADER
        if column in (*keys, *declared)
        or find(named or "", [column])
        or ID_NAME.search(column)
        or is_distinctive(profile.ids(column))
        or thing(column) in CUSTOMER
    ]


def _likeliest(profiles: list[Profile], candidates: list[Candidate]) -> Candidate:
    """Whoever holds the contracts or pays, and failing a telling name, whom most tables name."""
    tables = Counter(thing for thing, _ in {(each.thing, each.profile.name) for each in candidates})
    if people := [each for each in candidates if each.thing in CUSTOMER]:
        most = max(each.ids.nunique() for each in people)
        people = [each for each in people if each.ids.nunique() > FEW * most]
        return max(people, key=lambda each: (*_standing(each), tables[each.thing]))
    named = [each for each in candidates if not each.is_own and each.thing not in NO_CUSTOMER]
    if not (named := named or [each for each in candidates if each.is_own]):
        names = listing(profile.name for profile in profiles)
        raise InputError(f"No column of {names} looks like a customer's id. Set --id.")
    most = max(tables[each.thing] for each in named)
    best = {each.thing: each for each in sorted(named, key=_standing) if tables[each.thing] == most}
    if len(best) > 1:
        choices = {each.column: f"in {each.profile.name!r}" for each in best.values()}
        raise OpenQuestionError("id", "Which column is the customer's id?", choices)
    return next(iter(best.values()))


def _standing(each: Candidate) -> tuple[int, ...]:
    table = thing(each.profile.name)
    return (
        table in CONTRACT,
        table in PAYMENTS,
        -CUSTOMER.rank(each.thing),
        not each.is_own,
        -len(each.thing.split()),
        round(each.ids.size / len(each.profile)),
    )


def _match(each: Candidate, seed: Candidate, known: pd.Series, others: list[Candidate]) -> float:
    """How well a column's ids are the customers'. Numbers match by chance, and need a name."""
    share = max(share_in(each.ids, known), share_in(known, each.ids))
    if each.thing == seed.thing:
        is_cut = not (each.profile.is_whole and seed.profile.is_whole)
        return 1 + share if share or is_cut else 0
    # A referrer's id is a customer's too, though not that of the row's customer.
    if CUSTOMER.excludes(each.column):
        return 0
    if is_distinctive(each.ids):
        return share if share >= FAIR_SHARE else 0
    beside_seed = {other.profile.name for other in others if other.thing == seed.thing}
    is_another = any(
        other.thing == each.thing and other.profile.name in beside_seed for other in others
    )
    return share if each.thing in CUSTOMER and not is_another and share >= NEARLY_ALL else 0
