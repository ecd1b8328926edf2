"""How each table reaches the customer, and which of its dates is a row's own."""

import pandas as pd

from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ids import FAIR_SHARE, Link, find_link, own_ids, share_in
from churnflow.snapshots.drafting.profiles import NEARLY_ALL, Profile
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.versions import settle_versions
from churnflow.snapshots.drafting.vocabulary import PERIOD, START, VALIDITY, Words, words

MONTH_AND_A_HALF = 45


def join_tables(profiles: list[Profile], columns: dict[str, str]) -> list[Draft]:
    """The tables that reach a customer, or describe one that does. `columns` has the customer's."""
    id, tables = next(iter(columns.values())), list[Draft]()
    for profile in profiles:
        if column := columns.get(profile.name):
            keys = {} if column == id else {"id": column}
            tables.append(_dated(Draft(profile, profile.ids(column), keys, [column])))
    _undate_the_customers(tables)
    for join in (_as_child, _as_lookup):
        for profile in profiles * len(profiles):  # a parent may have a parent
            if profile.name not in {table.name for table in tables}:
                tables += filter(None, [join(profile, tables)])
    return tables


def start_of(table: Draft) -> str | None:
    """The day on which a contract began, and not one that moves on with each bill or change."""
    starts = sorted(_filled(table.profile, START), key=lambda column: column in VALIDITY)
    for column in starts:
        # The day of signing may be long before a true start, so it can only unmask a period's.
        rivals = [each for each in starts if column in PERIOD or START.rank(each) == 0]
        if not any(_moves_on(table, column, each) for each in rivals):
            return column
    return None


def _moves_on(table: Draft, column: str, first: str) -> bool:
    """Whether a date is often long after another, which is the row's and not the customer's."""
    days = table.profile.days(first)
    is_shared = pd.DataFrame({"who": table.customers, "day": days}).duplicated().mean() > 0.2
    return not is_shared and (table.profile.days(column) - days).quantile(0.9) > MONTH_AND_A_HALF


def _date_of(table: Draft) -> str | None:
    """The column with the day on which a row came to be."""
    profile, own = table.profile, table.noun
    if own in vocabulary.CONTRACT:
        return start_of(table)
    dates = sorted(_filled(profile, vocabulary.HAPPENED), key=lambda column: column in VALIDITY)
    named = [column for column in dates if words(column).startswith(own) and column not in PERIOD]
    # An event that is named after its table may be its end: a refund's day, in refunds.
    named += [column for column in profile.dates if not dates and words(column).startswith(own)]
    return next(iter(named + dates), None)


def _filled(profile: Profile, names: Words) -> list[str]:
    """The dates that fit, the likeliest first. Those that are mostly blank come last."""
    filled = profile.values[profile.dates].notna().mean()
    return sorted(names.among(profile.dates), key=lambda column: filled[column] < FAIR_SHARE)


def _dated(table: Draft) -> Draft:
    leaving = _filled(table.profile, vocabulary.CHURN_DAY) if table.lists_leavers else []
    if date := next(iter(leaving), None) or _date_of(table):
        table.keys["date"] = date
    settle_versions(table)
    return table


def _undate_the_customers(tables: list[Draft]) -> None:
    """A table with one row for each customer describes them, and is no log."""
    for table in tables:
        own, id = table.noun, table.links[0]
        if table.lists_leavers or own in vocabulary.CONTRACT or not table.profile.is_unique(id):
            continue
        shares = (share_in(other.customers, table.customers) for other in tables)
        if id in own_ids(table.profile) or own in vocabulary.CUSTOMER or min(shares) > NEARLY_ALL:
            table.keys.pop("date", None)
            table.keys.pop("key", None)


def _as_child(profile: Profile, tables: list[Draft]) -> Draft | None:
    """The table as one that reaches the customer through a parent, if it has one."""
    columns = [column for column in profile.columns if words(column) != "id"]
    for parent in tables:
        if link := find_link(profile, parent.profile, columns, _keys_of(parent, tables)):
            parent.keys["key"] = link.key
            owners = parent.customers.groupby(parent.profile.ids(link.key)).first()
            keys = {"parent": parent.name} | _foreign_key(link)
            return _dated(Draft(profile, profile.ids(link.column).map(owners), keys, [link.column]))
    return None


def _as_lookup(profile: Profile, tables: list[Draft]) -> Draft | None:
    """The table as one whose key others hold, such as products or plans."""
    keys = _keys_of(Draft(profile), [])
    found = {table: find_link(table.profile, profile, table.features, keys) for table in tables}
    links = {table: link for table, link in found.items() if link}
    if not links:
        return None
    link = next(iter(links.values()))
    described = [table for table in links if links[table] == link]
    for table in described:
        table.links.append(link.column)
    lookup = Draft(profile, None, {"key": link.key} | _foreign_key(link))
    lookup.keys["describes"] = [table.name for table in described]
    if any(_needs_a_date(table) for table in described) and (date := _date_of(lookup)):
        lookup.keys["date"] = date
    else:
        settle_versions(lookup)
    return lookup


def _needs_a_date(table: Draft) -> bool:
    """Whether a table lacks a date, as one of who was in which campaign does."""
    is_settled = table.is_lookup or {"date", "parent"} & table.keys.keys()
    return not is_settled and not table.profile.is_unique(table.links[0])


def _keys_of(table: Draft, tables: list[Draft]) -> list[str]:
    """The columns by which another table may refer to this one's rows. A recipe takes one."""
    profile = table.profile
    is_parent = any(each.keys.get("parent") == table.name for each in tables)
    if "key" in table.keys and (is_parent or table.has_versions):
        return [table.keys["key"]]
    unique = filter(profile.is_unique, filter(profile.could_be_id, profile.columns))
    own = own_ids(profile)
    if not table.is_lookup:  # a campaign's id, say, is not one customer's
        owners = {each: table.customers.groupby(profile.ids(each)).nunique() for each in own}
        own = [each for each in own if (owners[each] <= 1).mean() >= NEARLY_ALL]
    return list(dict.fromkeys([*own, *unique]))


def _foreign_key(link: Link) -> dict[str, str]:
    is_same = link.column == link.key and words(link.key) != "id"
    return {} if is_same else {"foreign_key": link.column}
