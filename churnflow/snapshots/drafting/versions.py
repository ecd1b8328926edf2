"""Rows that are older versions of another, or were synced twice."""

from churnflow.schema.personal import ID_NAME
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ids import own_ids
from churnflow.snapshots.drafting.profiles import NEARLY_ALL
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import noun

MOST = 0.9


def settle_versions(table: Draft) -> None:
    """Give a table its `key`, and its `version` if the same thing has several rows."""
    own = [table.keys["key"]] if "key" in table.keys else own_ids(table.profile)
    _keep_flagged(table, [*own, *table.links][0])
    for key in dict.fromkeys([*own, *_other_keys(table)]):
        if not table.profile.texts[key].dropna().duplicated().any():
            continue
        version = _version_of(table, key)
        are_versions = _agree(table, key, _fixed(table, key, version))
        if are_versions and (key in own or _acts_as_key(table, key, version, bool(own))):
            table.keys |= {"key": key} | ({"version": version} if version else {})
            table.has_versions = True
            _keep_latest(table, key, version)
            return
    if own and not table.profile.texts[own[0]].dropna().duplicated().any():
        table.keys["key"] = own[0]


def _keep_flagged(table: Draft, id: str) -> None:
    """Filter by a flag that marks each id's latest row, and not by one that says it runs."""
    for column, latest in table.flags(vocabulary.LATEST, table.profile.columns):
        ids = table.profile.ids(id)
        marks_each = ids.duplicated().any() and latest.rows.groupby(ids).any().mean() > MOST
        if marks_each or column in vocabulary.LOADER:
            table.keep_only(latest, column)


def _other_keys(table: Draft) -> list[str]:
    """Columns that may name a row's thing, though not after the table."""
    profile = table.profile
    columns = [each for each in profile.columns if each not in vocabulary.ANOTHER]
    if table.noun not in vocabulary.CONTRACT:
        columns = [each for each in columns if ID_NAME.search(each) and each not in table.links]
    columns.sort(key=lambda each: each in table.links)
    is_varied = profile.texts[columns].nunique() > len(profile) / 20
    return [each for each in columns if is_varied[each] and profile.could_be_id(each)]


def _fixed(table: Draft, key: str, version: str | None) -> list[str]:
    """What no later version would change. The lines of one order share a key too, but not these."""
    profile, own = table.profile, table.noun
    fixed = [*table.links, *filter(None, [table.keys.get("date")])]
    if table.is_lookup or own in vocabulary.CONTRACT or own in vocabulary.CUSTOMER:
        return fixed
    if not version or profile.texts.duplicated([key, version]).mean() > 1 - NEARLY_ALL:
        fixed += vocabulary.AMOUNT.among(profile.numbers)[:1]
    return fixed + [each for each in profile.columns if noun(each) in vocabulary.NO_CUSTOMER]


def _agree(table: Draft, key: str, columns: list[str]) -> bool:
    """Whether most keys that repeat have the same `columns` in all their rows."""
    repeated = table.profile.texts[table.profile.texts[key].duplicated(keep=False)]
    spreads = repeated.groupby(key)[list({key, *columns})].nunique()
    return bool((spreads <= 1).all(axis="columns").mean() >= MOST)


def _acts_as_key(table: Draft, key: str, version: str | None, has_id: bool) -> bool:
    """Whether a column names the things in a table, though it is not named after the table."""
    texts = table.profile.texts
    if table.noun not in vocabulary.CONTRACT:
        rewritten = (vocabulary.VERSION, vocabulary.LOADER, vocabulary.REWRITTEN)
        rest = [each for each in texts if not any(each in names for names in rewritten)]
        is_mostly_unique = texts[key].nunique() > 0.7 * len(texts)
        return not has_id and is_mostly_unique and _agree(table, key, rest)
    starts = texts[[*table.links, *filter(None, [table.keys.get("date")])]].drop_duplicates()
    if texts[key].nunique() < NEARLY_ALL * len(starts):
        return False
    if has_id:  # some systems number the versions, and give each an id of its own
        return version is not None and vocabulary.VERSION.rank(version) == 0
    is_anothers = key in table.links or key in vocabulary.PERSONAL
    return version is not None or (bool(ID_NAME.search(key)) and not is_anothers)


def _version_of(table: Draft, key: str) -> str | None:
    """The likeliest of the columns that tell a key's rows apart about as well as any does."""
    profile, ids = table.profile, table.profile.ids(key)
    names = [each for each in profile.values if each != table.keys.get("date")]
    versions = vocabulary.VERSION.among(names)
    if table.noun in vocabulary.CONTRACT and key in own_ids(profile):
        versions += [each for each in names if _could_date_a_version(table, each)]
    distinct = profile.values[list(dict.fromkeys(versions))].groupby(ids).nunique()
    told_apart = (distinct - 1).clip(lower=0).sum()
    return next(iter(told_apart.index[told_apart >= max(1, MOST * told_apart.max())]), None)


def _could_date_a_version(table: Draft, column: str) -> bool:
    """A date that every row has, and that is not one of the contract's own."""
    own = (vocabulary.END, vocabulary.ENDED, vocabulary.CANCELLED, vocabulary.PERIOD)
    is_filled = column in table.profile.dates and table.profile.values[column].notna().all()
    return bool(is_filled and not any(column in names for names in own))


def _keep_latest(table: Draft, key: str, version: str | None) -> None:
    """Keep one row for each key: the latest, or else the fullest, as a snapshot's merge is."""
    profile = table.profile
    order = profile.values[version] if version else profile.texts.notna().sum(axis="columns")
    ids = profile.ids(key)[order.sort_values(kind="stable", na_position="first").index]
    table.profile = profile.take(ids.index[~ids.duplicated(keep="last") | ids.isna()].sort_values())
