"""What a log tells of each customer on the morning of a cutoff.

The blocks are Prinzie and Van den Poel's: how much was bought (general), in what sequence (order),
and how long ago (duration). A visit is a day on which a customer bought. The windows are fixed,
and do not follow the horizon, so a column means the same in every snapshot.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import pandas as pd

NO_CATEGORY = -1
WINDOWS = (30, 90)

Block: TypeAlias = dict[str, pd.Series]
"""Features by name, each indexed by customer."""


@dataclass(frozen=True, eq=False)
class Lines:
    """Some customers' purchases and returns, with the columns customer, day, amount and category.

    They are sorted by customer, then time, then falling amount.
    """

    purchases: pd.DataFrame
    returns: pd.DataFrame
    categories: list[str] | None
    """A category is a position in this list."""

    @cached_property
    def visits(self) -> pd.DataFrame:
        """One row a customer and day, in order. Its category is that of its largest line."""
        days = self.purchases.groupby(["customer", "day"], sort=False)["amount"]
        visits = days.agg(spend="sum", lines="size", largest="idxmax").reset_index()
        by_customer = visits.groupby("customer")
        return visits.assign(
            category=self.purchases["category"].loc[visits["largest"]].to_numpy(),
            gap=by_customer["day"].diff(),
            number=by_customer.cumcount() + 1,
        ).set_index("customer")


def features_at(lines: Lines, cutoff: int, tracked: list[int]) -> pd.DataFrame:
    """One row for each customer who bought before the cutoff, from those lines alone."""
    visits = lines.visits[lines.visits["day"] < cutoff]
    from_last = visits.groupby("customer").cumcount(ascending=False)
    visits = visits.assign(age=cutoff - visits["day"], from_last=from_last)
    blocks = {
        "general": _general(visits, lines.returns[lines.returns["day"] < cutoff]),
        "order": _order(visits),
        "duration": _duration(visits),
    }
    if lines.categories is not None:
        purchases = lines.purchases[lines.purchases["day"] < cutoff]
        additions = _by_category(purchases, visits, cutoff, lines.categories, tracked)
        blocks = {name: block | additions[name] for name, block in blocks.items()}
    columns = {
        f"{prefix}_{name}": values for prefix in blocks for name, values in blocks[prefix].items()
    }
    return pd.DataFrame(columns, index=blocks["general"]["visits"].index, copy=False).round(4)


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
