"""Which column of one table refers to the rows of another."""

from dataclasses import dataclass

import pandas as pd

from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile
from churnflow.snapshots.drafting.vocabulary import ANOTHER, CUSTOMER, LOADER, thing, words

FAIR_SHARE = 0.5
FEWEST_IDS = 20
LOOKED_AT = 1000


@dataclass(frozen=True)
class Link:
    column: str
    key: str
    """The other table's column."""


def own_ids(profile: Profile) -> list[str]:
    """The columns that name a table's own rows, though a row may be there in several versions."""
    own = thing(profile.name)
    named = [
        column
        for column in profile.columns
        if profile.could_be_id(column) and column not in ANOTHER
        if words(column) in ("id", "uuid", "guid")
        or (_are_alike(thing(column), own) and thing(column) != words(column))
    ]
    if not named and own in CUSTOMER:
        ids = [column for column in profile.columns if ID_NAME.search(column)]
        named = [column for column in ids if profile.is_unique(column) and column not in LOADER][:1]
    declared = [profile.entry.key] if profile.entry.key in profile.columns else []
    return [str(each) for each in dict.fromkeys([*declared, *named])]


def link_between(
    table: Profile, other: Profile, columns: list[str], keys: list[str]
) -> Link | None:
    """One of a table's `columns` that holds one of the other's `keys`.

    A declared link is trusted. One that the names suggest needs half its values to match, and one
    that nothing suggests needs nearly all, of values that would not match by chance.
    """
    found: dict[Link, tuple[int, float]] = {}
    for column in filter(table.could_be_id, columns):
        ids = table.ids(column)
        is_declared = table.entry.references.get(column) == other.name
        for key in keys:
            is_named = _are_alike(thing(column), thing(other.name)) or _is_shared(column, key)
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
    """As "order" and "shop order" are, but not "order" and "order item"."""
    return f" {one}".endswith(f" {other}") or f" {other}".endswith(f" {one}")


def _is_shared(column: str, key: str) -> bool:
    return words(column) == words(key) and thing(key) not in ("", words(key))
