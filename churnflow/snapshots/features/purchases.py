"""Features of the label's table, if it is a log of purchases.

The blocks are Prinzie and Van den Poel's: how much was bought (general), in what sequence (order),
and how long ago (duration). A visit is a day on which a customer bought. The windows are fixed,
and do not follow the horizon, so a column means the same in every snapshot.
"""

from functools import partial

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.feature_names import DURATION, GENERAL, LOG_BLOCKS, ORDER, Feature
from churnflow.snapshots.features.events import SHORT_WINDOWS, Features
from churnflow.snapshots.features.levels import leading_categories
from churnflow.snapshots.tables.purchases import NO_CATEGORY, Lines, Purchases
from churnflow.snapshots.timeline import Rows, Timeline, change, numbers_of, pick, ratio

OF_MONEY = ("spend", "largest", "return")
"""Words in the aggregates that mean nothing in a log without amounts."""

general, order, duration = (partial(Feature, block) for block in (GENERAL, ORDER, DURATION))


class PurchaseBlock:
    """A log's columns in the snapshot. Its lines before `anchor` choose the categories."""

    name = ""

    def __init__(self, purchases: Purchases, anchor: int) -> None:
        leading = leading_categories(purchases, anchor) if purchases.categories else []
        self.cells_of = purchases.of
        self.features = partial(_log_features, set(purchases.table.roles), leading)

    def undated_pattern(self, feature: Feature) -> None:
        """A purchase is never rewritten."""


def _log_features(roles: set[str], leading: list[int], lines: Lines, rows: Rows) -> Features:
    visits = Timeline.of(lines.visits, rows)
    found = [*_amounts(lines, visits), *_order(lines, visits, roles), *_durations(lines, visits)]
    if "category" in roles:
        found += _by_category(lines, rows, leading)
    for feature, values in sorted(found, key=lambda each: LOG_BLOCKS.index(each[0].table)):
        if "amount" in roles or not any(word in feature.aggregate for word in OF_MONEY):
            yield feature, values


def _order(lines: Lines, visits: Timeline, roles: set[str]) -> Features:
    previous = np.where(visits.count() > 1, visits.last - 1, -1)
    positions = {"first": visits.first, "previous": previous, "last": visits.last}
    for which, at in positions.items():
        yield order(aggregate=f"{which}_spend"), pick(numbers_of(lines.visits, "amount"), at)
    if "category" in roles:
        for which, at in positions.items():
            yield order(aggregate=f"{which}_category"), lines.category_at(lines.visits, at)


def _by_category(lines: Lines, rows: Rows, leading: list[int]) -> Features:
    named = lines.purchases[lines.purchases["category"] != NO_CATEGORY]
    firsts = named.drop_duplicates(["customer", "category"])
    firsts = firsts.assign(rank=firsts.groupby("customer")["time"].rank(method="dense"))
    yield general(aggregate="categories"), Timeline.of(firsts, rows).count()
    for category in leading:
        name = lines.categories[category]
        own, first = (each[each["category"] == category] for each in (named, firsts))
        bought, tried = Timeline.of(own, rows), Timeline.of(first, rows)
        yield general(name, "spend_on"), bought.total(numbers_of(own, "amount"))
        yield order(name, "rank_of"), pick(numbers_of(first, "rank"), tried.last)
        yield duration(name, "since_buying"), bought.since_last


def _amounts(lines: Lines, visits: Timeline) -> Features:
    amounts, cutoffs = numbers_of(lines.visits, "amount"), visits.rows.cutoff
    yield general(aggregate="visits"), visits.count()
    yield general(aggregate="lines"), Timeline.of(lines.purchases, visits.rows).count()
    yield general(aggregate="spend"), visits.total(amounts)
    yield general(aggregate="spend_per_visit"), _mean_amounts(lines.visits, visits.rows)
    yield general(aggregate="largest_visit"), visits.reduce(np.maximum, amounts)
    for days in SHORT_WINDOWS:
        recent = visits.total(amounts, days)
        earlier = visits.between(cutoffs - 2 * days, cutoffs - days).total(amounts)
        yield general(aggregate="visits", window=days), visits.count(days)
        yield general(aggregate="spend", window=days), recent
        yield general(aggregate="trend", window=days), change(recent, earlier)
    returns = Timeline.of(lines.returns, visits.rows)
    yield general(aggregate="returns"), returns.count()
    yield general(aggregate="returned"), returns.total(numbers_of(lines.returns, "amount"))


def _mean_amounts(visits: pd.DataFrame, rows: Rows) -> Floats:
    # A mean of cents often lies halfway between two roundings, as 1.00125 does. pandas' compensated
    # sums decide which it gets, so plain ones would change some cells.
    means = {
        cutoff: visits[visits["time"] < cutoff].groupby("customer")["amount"].mean()
        for cutoff in np.unique(rows.cutoff)
    }
    return np.asarray(pd.concat(means)[pd.MultiIndex.from_arrays([rows.cutoff, rows.customer])])


def _durations(lines: Lines, visits: Timeline) -> Features:
    gaps, n = numbers_of(lines.visits, "gap"), visits.count() - 1
    total, squares = visits.since_first - visits.since_last, visits.total(np.nan_to_num(gaps) ** 2)
    # Gaps are whole days, so this short formula for their variance loses no digits.
    variance = ratio(n * squares - total**2, n * (n - 1))
    yield duration(aggregate="since_last"), visits.since_last.astype(np.int32)
    yield duration(aggregate="since_first"), visits.since_first.astype(np.int32)
    yield duration(aggregate="last_gap"), pick(gaps, visits.last)
    yield duration(aggregate="mean_gap"), ratio(total, n)
    yield duration(aggregate="gap_spread"), np.sqrt(variance)
    yield duration(aggregate="overdue"), visits.since_last / ratio(total, n)
