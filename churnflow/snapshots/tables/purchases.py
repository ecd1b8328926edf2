"""The label's table as a log of purchases and returns, which its labels and features share."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Ints
from churnflow.schema.levels import level_key, level_spelling
from churnflow.snapshots.recipe.model import Label
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Field, Table

NO_CATEGORY = -1
HEADINGS = {
    "no_customer": "id IS NULL",
    "no_date": "time IS NULL",
    "no_amount": "coalesce(amount, 0) = 0",
    "returns": "amount < 0",
    "purchases": "true",
}
"""Each line is counted once, under the first heading that fits it."""


@dataclass(frozen=True, eq=False)
class Lines:
    """Some customers' lines, each with its `customer`, `time` (a day), `amount` and `category`."""

    purchases: pd.DataFrame
    """Of those made at one moment, the largest comes first."""
    returns: pd.DataFrame
    visits: pd.DataFrame
    """The days on which a customer bought, each with the category of its largest line. They also
    have their number of `lines`, and the `gap` since the visit before."""
    categories: list[str]
    """A line's category is a position in this list."""

    def category_at(self, lines: pd.DataFrame, positions: Ints) -> pd.Series:
        """The names of some lines' categories. They are blank at the position -1."""
        codes = np.append(lines["category"], NO_CATEGORY)[positions]
        return pd.Series(pd.array(self.categories, "str").take(codes, allow_fill=True))


class Purchases:
    """`relation` has every line's `id`, `time`, `amount`, `category` and `heading`."""

    def __init__(self, customers: Customers, table: Table, label: Label) -> None:
        self.store, self.table = customers.store, table
        self.categories: list[str] = []
        self.relation = self._typed_lines(label)
        self._rows_of = customers.arrange(
            self.relation,
            ["time", "-amount AS falling", "category"],
            "heading IN ('purchases', 'returns')",
        )
        # The label and then the features ask for the same batch.
        self.of = lru_cache(maxsize=1)(self._lines_of)

    def _lines_of(self, batch: range) -> Lines:
        rows = self._rows_of(batch).to_pandas()
        rows = rows.assign(time=np.floor(rows["time"]), amount=rows["falling"].abs())
        purchases, returns = rows[rows["falling"] < 0], rows[rows["falling"] > 0]
        days = purchases.groupby(["customer", "time"], sort=False)["amount"]
        visits = days.agg(amount="sum", lines="size", largest="idxmax").reset_index()
        visits["category"] = purchases["category"].loc[visits["largest"]].to_numpy()
        visits["gap"] = visits.groupby("customer")["time"].diff()
        return Lines(purchases, returns, visits, self.categories)

    def _typed_lines(self, label: Label) -> str:
        price = self._column("amount", label.amount) or "1.0::DOUBLE"
        count = self._column("quantity", label.quantity) or "1"
        # A negative quantity or a negative price marks a return, and so do both together.
        amount = f"if({price} < 0 OR {count} < 0, -1, 1) * abs({price} * {count})"
        category, join = str(NO_CATEGORY), ""
        if column := self._column("category", label.category):
            codes = self._number_categories(self.table.roles["category"], label.category_digits)
            category = f"coalesce(code, {NO_CATEGORY})"
            join = f"LEFT JOIN {codes} ON {column} = stored"
        cases = " ".join(f"WHEN {test} THEN '{heading}'" for heading, test in HEADINGS.items())
        return self.store.view(
            f"SELECT id, time, {amount} AS amount, {category} AS category, "
            f"CASE {cases} END AS heading FROM {self.table.relation} {join}"
        )

    def _column(self, role: str, name: str | None) -> str | None:
        return self.table.column_for(role, name) if name else None

    def _number_categories(self, field: Field, digits: int | None) -> str:
        """Fill `categories`, and return a table with the `code` of each `stored` text."""
        values = self.store.frame(
            f"SELECT {field.column} AS stored, min(time) AS first_seen FROM {self.table.relation} "
            "WHERE stored IS NOT NULL GROUP BY stored"
        )
        texts = field.texts.by_code[values["stored"]]
        values["spelling"] = [level_spelling(text)[:digits].strip() for text in texts]
        keys = values["spelling"].map(level_key)
        values["code"], _ = pd.factorize(keys.mask(keys == ""), sort=True)
        # A category goes by its earliest spelling, which no later line can change.
        earliest = values[values["code"] >= 0].sort_values(["first_seen", "spelling"])
        self.categories = earliest.groupby("code")["spelling"].first().tolist()
        return self.store.table("FROM codes", codes=pa.table(values[["stored", "code"]]))
