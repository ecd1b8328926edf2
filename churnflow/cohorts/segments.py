"""The segments that --by names, with each customer in the one that they were in on the day."""

from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Floats, Ints
from churnflow.data.segments import BANDS, BLANK, MOST_SEGMENTS, OTHER
from churnflow.errors import InputError, did_you_mean
from churnflow.io.headers import fold, listing
from churnflow.schema.levels import level_spelling
from churnflow.snapshots.company import Company
from churnflow.snapshots.cover import DATES, Contracts, paid_contracts
from churnflow.snapshots.features.undated import seems_rewritten
from churnflow.snapshots.tables.store import Field, Store, Table
from churnflow.snapshots.timeline import ALWAYS, Rows, Timeline
from churnflow.text import number

MOST_NUMBERS = 12
"""A column with more different numbers is cut into bands."""
FEWEST_RUNNING = 20


class Segmentation:
    """One column's segments. A segment is a position in `names`, whose last is that of the rest."""

    def __init__(self, company: Company, table: Table, field: Field) -> None:
        customers, self._is_dated = company.customers, _has_history(table, company)
        store, self._table, self.column = customers.store, table, field.name
        values = store.frame(
            f"SELECT {field.column} AS stored, count(DISTINCT id) AS customers "
            f"FROM {table.relation} WHERE stored IS NOT NULL GROUP BY stored ORDER BY stored"
        )
        named = _bands(values) if field.kind == "number" else _levels(values, field)
        self.names = [*named.categories, BLANK, OTHER]
        self._blank = len(self.names) - 2
        values["segment"] = np.where(named.codes < 0, len(self.names) - 1, named.codes)
        codes = store.table("FROM codes", codes=pa.table(values[["stored", "segment"]]))
        is_contract = table.recipe.is_contract
        relation = paid_contracts(store, table) if is_contract else table.relation
        # An event that leaves the column blank does not undo the value before it.
        join = "LEFT JOIN" if is_contract else "JOIN"
        joined = store.view(f"FROM {relation} {join} {codes} ON {field.column} = stored")
        dates = DATES if is_contract else ["time" if self._is_dated else f"{ALWAYS} AS time"]
        segment = f"coalesce(segment, {self._blank}) AS segment"
        self._rows_of = lru_cache(maxsize=1)(customers.arrange(joined, [*dates, segment]))

    @classmethod
    def by(cls, name: str, company: Company) -> Self:
        """The segments of a column, which may be written as `table.column`."""
        # A table with dates knows what a value was, where the customers' table has only today's.
        tables = sorted(
            company.tables,
            key=lambda table: (
                not _has_history(table, company),
                table.name != company.recipe.label.table,
            ),
        )
        usable = [
            (table, field)
            for table in tables
            for field in (*table.of_kind("category"), *table.of_kind("number"))
        ]
        for table, field in usable:
            owners = [table.name, *company.recipe.lookups_of(table.name)]
            spellings = [field.name, *(f"{owner}.{field.name}" for owner in owners)]
            if fold(name) in map(fold, spellings):
                _check_is_no_outcome(table, field, company)
                return cls(company, table, field)
        names = list(dict.fromkeys(field.name for _, field in usable))
        advice = did_you_mean(name, names) or (f" There are {listing(names)}." if names else "")
        raise InputError(
            f"--by: {name!r} is no column of categories or numbers that the recipe uses. Ids, "
            f"dates, what is in `drop` and what tells of an ending cannot make segments.{advice}"
        )

    @property
    def origin(self) -> str:
        """A sentence on where the values come from."""
        table = self._table
        if table.recipe.is_contract:
            return f"It is that of the customer's newest contract in {table.name!r} at the time."
        if self._is_dated:
            return f"It is the customer's latest in {table.name!r} at the time."
        return f"It is today's value, since {table.name!r} has no history."

    def at(self, batch: range, rows: Rows) -> Ints:
        """Each row's segment, by what was known before its cutoff."""
        cells = self._rows_of(batch)
        if self._table.recipe.is_contract:
            current = Contracts(cells, rows).current
        else:
            current = Timeline.of(cells, rows).last
        return np.append(cells["segment"].to_numpy(), self._blank)[current]


def _has_history(table: Table, company: Company) -> bool:
    """The date in a table of customers is that of their joining, and dates no other cell."""
    return table.dated and not company.recipe.lists_customers(table.name)


def _check_is_no_outcome(table: Table, field: Field, company: Company) -> None:
    """Today's status would put the leavers in one segment, long before they left."""
    is_updated = table.recipe.is_contract or not _has_history(table, company)
    if field.is_fixed or not is_updated:
        return
    if seems_rewritten(field.name, False) or _is_filled_on_ending(table, field, company.store):
        raise InputError(
            f"--by: {field.name!r} seems to be rewritten as things happen, so its segments would "
            f"be made by who has left. If it never changes, name it in `keep` of {table.name!r}."
        )


def _is_filled_on_ending(table: Table, field: Field, store: Store) -> bool:
    """Whether only cancelled contracts have a value, as with the reason for leaving."""
    if not table.recipe.cancelled:
        return False
    running, filled = store.row(
        f"SELECT count(*), count({field.column}) FROM {table.relation} "
        "WHERE cancelled IS NULL AND notice IS NULL"
    )
    return bool(running >= FEWEST_RUNNING and not filled)


def _levels(values: pd.DataFrame, field: Field) -> pd.Categorical:
    """Each stored text's level in its commonest spelling. Beyond the largest levels it is NaN."""
    values = values.assign(
        key=field.texts.keys[values["stored"]].to_numpy(),
        spelling=field.texts.by_code[values["stored"]].to_numpy(),
    )
    levels = values.sort_values(["customers", "spelling"]).groupby("key")
    largest = levels["customers"].sum().nlargest(MOST_SEGMENTS).index
    spellings = levels["spelling"].last()[largest].map(level_spelling).sort_index()
    spellings = spellings[~spellings.isin([BLANK, OTHER])]
    return pd.Categorical.from_codes(spellings.index.get_indexer(values["key"]), list(spellings))


def _bands(values: pd.DataFrame) -> pd.Categorical:
    """Each stored number's band. The bands have about equally many customers."""
    numbers: Floats = values["stored"].to_numpy(np.float64)
    if len(numbers) <= MOST_NUMBERS:
        return pd.Categorical.from_codes(
            np.arange(len(numbers)), [f"{each:.15g}" for each in numbers]
        )
    shares = np.arange(1, BANDS) / BANDS
    edges = np.quantile(numbers, shares, weights=values["customers"], method="inverted_cdf")
    # The edges are rounded and the ends are open, so that no name is one customer's own figure.
    digits = 3 if np.ptp(edges) > np.abs(edges).max() / 10 else 6
    edges = np.unique([float(f"{edge:.{digits}g}") for edge in edges])
    spelled = [number(edge) for edge in edges]
    inner = [f"over {low} to {high}" for low, high in pairwise(spelled)]
    names = [f"up to {spelled[0]}", *inner, f"over {spelled[-1]}"]
    return pd.Categorical.from_codes(np.searchsorted(edges, numbers), names)
