"""What is known of each customer on the morning of a cutoff.

The blocks are Prinzie and Van den Poel's: how much was bought (general), in what sequence (order),
and how long ago (duration). A visit is a day on which a customer bought. The windows are fixed,
and do not follow the horizon, so a column means the same in every snapshot.
"""

from typing import TypeAlias

import numpy as np
import pandas as pd

from churnflow.features.log import NO_CATEGORY, Log

WINDOWS = (30, 90)
LEADING_CATEGORIES = 20
MOST_CATEGORIES = 40

Block: TypeAlias = dict[str, pd.Series]
"""Features by name, each indexed by customer."""


def tracked_categories(log: Log, cutoff: int) -> list[int]:
    """The categories that get columns of their own: those that have ever been among the leaders.

    The leaders are noted after the log's first day and each week from then. A later cutoff only
    adds to this list, so a later snapshot has every column of an earlier one.
    """
    lines = log.purchases[["day", "category"]]
    first_day = lines["day"].min()
    weeks_past = (cutoff - first_day - 1) // 7
    lines = lines[lines["category"] != NO_CATEGORY]
    counts = np.zeros(len(log.categories or ()), dtype=np.int64)
    tracked: dict[int, None] = {}
    for week, bought in lines["category"].groupby((lines["day"] - first_day + 6) // 7):
        if week > weeks_past or len(tracked) >= MOST_CATEGORIES:
            break
        counts += np.bincount(bought, minlength=len(counts))
        leaders = np.argsort(-counts, kind="stable")[:LEADING_CATEGORIES]
        tracked |= dict.fromkeys(leaders[counts[leaders] > 0].tolist())
    return sorted(list(tracked)[:MOST_CATEGORIES])


def features_at(log: Log, cutoff: int, tracked: list[int]) -> pd.DataFrame:
    """One row for each customer who bought before the cutoff, from those lines alone."""
    lines = log.purchases[log.purchases["day"] < cutoff]
    visits = _visits(lines, cutoff)
    blocks = {
        "general": _general(visits, log.returns[log.returns["day"] < cutoff]),
        "order": _order(visits),
        "duration": _duration(visits),
    }
    if log.categories is not None:
        additions = _by_category(lines, visits, cutoff, log.categories, tracked)
        blocks = {name: block | additions[name] for name, block in blocks.items()}
    columns = {
        f"{prefix}_{name}": values for prefix in blocks for name, values in blocks[prefix].items()
    }
    return pd.DataFrame(columns, index=blocks["general"]["visits"].index, copy=False).round(4)


def _visits(lines: pd.DataFrame, cutoff: int) -> pd.DataFrame:
    """One row a customer and day, in order. A visit's category is that of its largest line."""
    days = lines.groupby(["customer", "day"], sort=False)["amount"]
    visits = days.agg(spend="sum", lines="size", largest="idxmax").reset_index()
    by_customer = visits.groupby("customer")
    return visits.assign(
        category=lines["category"].loc[visits["largest"]].to_numpy(),
        age=cutoff - visits["day"],
        gap=by_customer["day"].diff(),
        number=by_customer.cumcount() + 1,
        from_last=by_customer.cumcount(ascending=False),
    ).set_index("customer")


def _general(visits: pd.DataFrame, returns: pd.DataFrame) -> Block:
    def total(values: pd.Series) -> pd.Series:
        return values.groupby("customer").sum()

    spend, age = visits["spend"], visits["age"]
    by_customer = spend.groupby("customer")
    block = {
        "visits": by_customer.size(),
        "lines": total(visits["lines"]),
        "spend": by_customer.sum(),
        "spend_per_visit": by_customer.mean(),
        "largest_visit": by_customer.max(),
    }
    for days in WINDOWS:
        recent = total(spend * (age <= days))
        earlier = total(spend * age.between(days + 1, 2 * days))
        block[f"visits_last_{days}_days"] = total(age <= days)
        block[f"spend_last_{days}_days"] = recent
        block[f"trend_{days}_days"] = (recent - earlier) / (recent + earlier)
    returned = returns.groupby("customer")["amount"].agg(["size", "sum"])
    returned = returned.reindex(block["visits"].index, fill_value=0)
    return block | {"returns": returned["size"], "returned": returned["sum"]}


def _key_visits(visits: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "first": visits[visits["number"] == 1],
        "previous": visits[visits["from_last"] == 1],
        "last": visits[visits["from_last"] == 0],
    }


def _order(visits: pd.DataFrame) -> Block:
    return {f"{which}_spend": visit["spend"] for which, visit in _key_visits(visits).items()}


def _duration(visits: pd.DataFrame) -> Block:
    ages, gaps = visits["age"].groupby("customer"), visits["gap"].groupby("customer")
    return {
        "since_last": ages.min(),
        "since_first": ages.max(),
        "last_gap": gaps.last(),
        "mean_gap": gaps.mean(),
        "gap_spread": gaps.std(),
        "overdue": ages.min() / gaps.mean(),
    }


def _by_category(
    lines: pd.DataFrame, visits: pd.DataFrame, cutoff: int, names: list[str], tracked: list[int]
) -> dict[str, Block]:
    customers = visits.index.unique()
    bought = (
        lines[lines["category"] != NO_CATEGORY]
        .groupby(["category", "customer"])
        .agg(spend=("amount", "sum"), first=("day", "min"), last=("day", "max"))
    )
    by_customer = bought["first"].groupby("customer")
    bought["rank"] = by_customer.rank(method="dense")
    general = {"categories": by_customer.size().reindex(customers, fill_value=0)}
    order = {
        f"{which}_category": visit["category"].map(dict(enumerate(names))).astype("str")
        for which, visit in _key_visits(visits).items()
    }
    duration = {}
    for category in tracked:
        own = bought.loc[category:category].droplevel("category").reindex(customers)
        general[f"spend_on_{names[category]}"] = own["spend"].fillna(0.0)
        order[f"rank_of_{names[category]}"] = own["rank"]
        duration[f"since_buying_{names[category]}"] = cutoff - own["last"]
    return {"general": general, "order": order, "duration": duration}
