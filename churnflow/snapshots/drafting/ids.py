"""Which columns hold ids: a table's own, another table's, and the customer's."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import find, listing
from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile
from churnflow.snapshots.drafting.questions import OpenQuestionError
from churnflow.snapshots.drafting.vocabulary import CUSTOMER, LOADER, noun, words

FAIR_SHARE = 0.5
FEWEST_IDS = 20
LOOKED_AT = 1000
FEW = 0.02
"""A column with so few ids, beside another's, names the seller or a branch."""


@dataclass(frozen=True)
class Link:
    """One table's `column`, which holds another table's `key`."""

    column: str
    key: str


@dataclass(frozen=True)
class IdColumn:
    """A column that may hold the customer's id. Its ids are of some `noun`."""

    profile: Profile
    column: str
    noun: str
    is_own: bool
    """Whether it names the rows of its own table."""

    @property
    def ids(self) -> pd.Series:
        return self.profile.ids(self.column).dropna()


def own_ids(profile: Profile) -> list[str]:
    """The columns that name a table's own rows, though a row may be there in several versions."""
    own = noun(profile.name)
    named = [
        column
        for column in profile.columns
        if profile.could_be_id(column) and column not in vocabulary.ANOTHER
        if words(column) in ("id", "uuid", "guid")
        or (_are_alike(noun(column), own) and noun(column) != words(column))
    ]
    if not named and own in CUSTOMER:
        ids = [column for column in profile.columns if ID_NAME.search(column)]
        named = [column for column in ids if profile.is_unique(column) and column not in LOADER][:1]
    declared = [profile.entry.key] if profile.entry.key in profile.columns else []
    return [str(each) for each in dict.fromkeys([*declared, *named])]


def find_link(table: Profile, other: Profile, columns: list[str], keys: list[str]) -> Link | None:
    """One of a table's `columns` that holds one of the other's `keys`.

    A declared link is trusted. One that the names suggest needs half its values to match, and one
    that nothing suggests needs nearly all, of values that would not match by chance.
    """
    found: dict[Link, tuple[int, float]] = {}
    for column in filter(table.could_be_id, columns):
        ids = table.ids(column)
        is_declared = table.entry.references.get(column) == other.name
        for key in keys:
            is_named = _are_alike(noun(column), noun(other.name)) or _is_shared(column, key)
            if not (is_declared or is_named or _is_worded(ids)):
                continue
            share = share_in(ids, other.ids(key))
            if is_declared or (is_named and (share >= FAIR_SHARE or not other.is_whole)):
                found[Link(column, key)] = 1 + is_declared, share
            elif share >= NEARLY_ALL:
                found[Link(column, key)] = 0, share
    return max(found, key=found.__getitem__, default=None)


def share_in(ids: pd.Series, others: pd.Series) -> float:
    """The share of some distinct ids that are among the others."""
    distinct = pd.Index(ids.dropna().unique())
    return len(distinct.intersection(pd.Index(others.unique()))) / max(len(distinct), 1)


def is_distinctive(ids: pd.Series) -> bool:
    """Whether these are many codes such as cus_81x, which no other column holds by chance."""
    first = ids.dropna().drop_duplicates().head(LOOKED_AT)
    return len(first) >= FEWEST_IDS and _is_worded(first) and not first.str.contains(" ").any()


def _is_worded(ids: pd.Series) -> bool:
    first = ids.dropna().head(LOOKED_AT)
    return bool(first.nunique() > 1 and first.str.contains(r"[A-Za-z]").all())


def _are_alike(one: str, other: str) -> bool:
    """Whether one ends as the other: "order" and "shop order" do, but not "order item"."""
    return f" {one}".endswith(f" {other}") or f" {other}".endswith(f" {one}")


def _is_shared(column: str, key: str) -> bool:
    return words(column) == words(key) and noun(key) not in ("", words(key))


def customer_columns(profiles: list[Profile], named: str | None) -> dict[str, str]:
    """The column of each table that has the customer's id. `named` is --id.

    The likeliest is the seed, which comes first and names the id. The others must match its ids.
    """
    candidates = [each for profile in profiles for each in _candidates(profile, named)]
    if named and not (seeds := [each for each in candidates if find(named, [each.column])]):
        raise InputError(f"No table has a column {named!r}. Correct --id.")
    seed = max(seeds, key=_likelihood) if named else _likeliest(profiles, candidates)
    found = {seed.profile.name: seed}
    for profile in profiles * 2:  # the customers' own table may bring ids that others have
        known = pd.concat([each.ids.drop_duplicates() for each in found.values()])
        own = [each for each in candidates if each.profile is profile]
        shares = {each.column: _match(each, seed, known, candidates) for each in own}
        if any(shares.values()):
            found.setdefault(profile.name, max(own, key=lambda each: shares[each.column]))
    return {name: each.column for name, each in found.items()}


def _candidates(profile: Profile, named: str | None) -> list[IdColumn]:
    keys, declared = own_ids(profile), profile.entry.references
    return [
        IdColumn(profile, column, noun(profile.name), True)
        if column in keys
        else IdColumn(profile, column, noun(declared.get(column, column)), False)
        for column in profile.columns
        if profile.could_be_id(column) and column not in LOADER
        if column in (*keys, *declared)
        or find(named or "", [column])
        or ID_NAME.search(column)
        or is_distinctive(profile.ids(column))
        or noun(column) in CUSTOMER
    ]


def _likeliest(profiles: list[Profile], candidates: list[IdColumn]) -> IdColumn:
    """The id of whoever holds the contracts or pays, or else of whom most tables name."""
    tables = Counter(name for name, _ in {(each.noun, each.profile.name) for each in candidates})
    if people := [each for each in candidates if each.noun in CUSTOMER]:
        most = max(each.ids.nunique() for each in people)
        people = [each for each in people if each.ids.nunique() > FEW * most]
        return max(people, key=lambda each: (*_likelihood(each), tables[each.noun]))
    named = [
        each for each in candidates if not each.is_own and each.noun not in vocabulary.NO_CUSTOMER
    ]
    if not (named := named or [each for each in candidates if each.is_own]):
        names = listing(profile.name for profile in profiles)
        raise InputError(f"No column of {names} looks like a customer's id. Set --id.")
    most = max(tables[each.noun] for each in named)
    best = {each.noun: each for each in sorted(named, key=_likelihood) if tables[each.noun] == most}
    if len(best) > 1:
        choices = {each.column: f"in {each.profile.name!r}" for each in best.values()}
        raise OpenQuestionError("id", "Which column is the customer's id?", choices)
    return next(iter(best.values()))


def _likelihood(each: IdColumn) -> tuple[int, ...]:
    table = noun(each.profile.name)
    return (
        table in vocabulary.CONTRACT,
        table in vocabulary.PAYMENTS,
        -CUSTOMER.rank(each.noun),
        not each.is_own,
        -len(each.noun.split()),
        round(each.ids.size / len(each.profile)),
    )


def _match(each: IdColumn, seed: IdColumn, known: pd.Series, others: list[IdColumn]) -> float:
    """How well a column's ids are the customers'. Numbers match by chance, and need a name."""
    share = max(share_in(each.ids, known), share_in(known, each.ids))
    if each.noun == seed.noun:
        is_cut = not (each.profile.is_whole and seed.profile.is_whole)
        return 1 + share if share or is_cut else 0
    # A referrer's id is a customer's too, though not that of the row's customer.
    if CUSTOMER.excludes(each.column):
        return 0
    if is_distinctive(each.ids):
        return share if share >= FAIR_SHARE else 0
    # Ids that stand beside the seed's in some table, as users beside accounts, are not the same.
    with_seed = {other.profile.name for other in others if other.noun == seed.noun}
    is_another = each.noun in {other.noun for other in others if other.profile.name in with_seed}
    return share if each.noun in CUSTOMER and not is_another and share >= NEARLY_ALL else 0
