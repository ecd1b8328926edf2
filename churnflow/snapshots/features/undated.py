"""Columns that may show what was not known at the cutoff.

A row that is updated in place has today's values at every cutoff. A snapshot names the features
that are made of such columns, so that `run` can tell whether a model rests on them.
"""

import csv
import io
import re
from collections.abc import Collection, Mapping

from churnflow.feature_names import fits
from churnflow.io.headers import fold, listing
from churnflow.snapshots.tables.store import Field, Store, Table

STATUS_NAME = re.compile(
    r"(?i)^(?!marital|civil).*status|(?<![a-z])(is)?(in)?active"
    r"|churn|cancel|terminat|closed|deleted|resolved|lifetime"
    r"|(?<![a-z])(left|ended|renewed)(?![a-z])"
)
MOVING_NAME = re.compile(r"(?i)updat|modif|(?<![a-z])(current|last|latest|next)(?![a-z])")
RARE = 0.02


def seems_rewritten(name: str, dates_an_event: bool) -> bool:
    """Whether a column's name suggests that it holds today's value.

    An event's other date is hidden until it has come. That is safe unless it then moves on.

    >>> [seems_rewritten(name, True) for name in ("closed_on", "updated_at", "LastPaidOn")]
    [False, True, True]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(MOVING_NAME.search(spaced) or (not dates_an_event and STATUS_NAME.search(spaced)))


def undated_fields(store: Store, table: Table) -> dict[str, Field]:
    """By name, the fields that may have changed since a cutoff. The likeliest get a warning."""
    plain = [*table.of_kind("category"), *table.of_kind("number")]
    plain = [each for each in plain if not each.is_fixed]
    dates = [each for each in table.of_kind("date") if not each.is_fixed]
    suspects = [each for each in plain if seems_rewritten(each.name, False)]
    suspects += [each for each in dates if seems_rewritten(each.name, table.dated)]
    if suspects:
        text = (
            f"Table {table.name!r}: {listing(each.name for each in suspects)} cannot be dated. If "
            "such a column is rewritten as things happen, today's value gives the label away: name "
            "it in `drop`. If it never changes, name it in `keep`."
        )
        store.warn("column_rewritten", text)
    is_updated = table.recipe.is_contract or _has_a_row_a_customer(store, table)
    undated = [*suspects, *(each for each in plain if is_updated or each.is_from_a_date)]
    if table.of_kind("date"):  # an invoice that gets its `paid_at` later may get its amount too
        undated += [each for each in plain if each.kind == "number"]
    return {each.name: each for each in undated}


def has_undated_terms(store: Store, table: Table) -> bool:
    """Whether `term_end` seems to be written later, and not agreed. If so, this warns of it."""
    name, term_end = table.name, table.recipe.term_end
    if not term_end or fold(term_end) in map(fold, table.recipe.keep):
        return False
    rows, customers, blank = store.row(
        f"SELECT count(*), count(DISTINCT id), count(*) - count(term_end) FROM {table.relation}"
    )
    if not table.recipe.cancelled and blank > RARE * rows:
        found = (
            f"Table {name!r}: {term_end!r} is blank in {blank / rows:.0%} of the rows. If it is "
            "filled in when a contract ends, it"
        )
    elif blank < rows and rows - customers < RARE * rows:
        found = (
            f"Table {name!r} has hardly any renewals. If a renewal moves {term_end!r} and adds no "
            "row, that column"
        )
    else:
        return False
    cure = "name it as `cancelled`, not as `term_end`. If it was agreed, name it in `keep`."
    store.warn("term_end_rewritten", f"{found} gives the label away: {cure}")
    return True


def undated_cell(features: Mapping[str, list[str]], names: Collection[str]) -> str:
    """A line of CSV with the `features` that have each pattern, among all the `names`.

    It is repeated in every row, so the pattern stands for them where it fits no other.

    >>> undated_cell({"fee_*": ["fee_now", "fee_max"], "": ["a,b"]}, ["fee_now", "fee_max", "a,b"])
    'fee_*,"a,b"'
    """
    items = []
    for pattern, own in features.items():
        is_exact = {name for name in names if fits(pattern, name)} == set(own)
        items += [pattern] if is_exact and len(own) > 1 else own
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()


def _has_a_row_a_customer(store: Store, table: Table) -> bool:
    """Whether the table lists customers. Its `date` is then their joining, and dates no cell."""
    if not table.dated:
        return True
    # A table of events shows its repeats in its first tenth, which saves counting them all.
    for rows in (f"(FROM {table.relation} WHERE line <= {table.rows // 10})", table.relation):
        count, customers = store.row(f"SELECT count(id), count(DISTINCT id) FROM {rows}")
        if count - customers > RARE * table.rows:
            return False
    return True
