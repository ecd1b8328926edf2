"""Warnings of what a recipe's tables may show that was not known at the cutoff."""

import re

from churnflow.features.blocks import Block
from churnflow.features.span import Span
from churnflow.features.store import Store, Table
from churnflow.io.headers import listing
from churnflow.schema.dates import spell_date

STATUS_NAME = re.compile(
    r"(?i)^(?!marital|civil).*status|(?<![a-z])(is)?(in)?active"
    r"|churn|cancel|terminat|closed|deleted|resolved|lifetime"
    r"|(?<![a-z])(left|ended|renewed)(?![a-z])"
)
MOVING_NAME = re.compile(r"(?i)updat|modif|(?<![a-z])(current|last|latest|next)(?![a-z])")
RARE = 0.02


def seems_rewritten(name: str, dates_an_event: bool) -> bool:
    """An event's other date is hidden until it has come. That is safe unless it then moves on.

    >>> [seems_rewritten(name, True) for name in ("closed_on", "updated_at", "LastPaidOn")]
    [False, True, True]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(MOVING_NAME.search(spaced) or (not dates_an_event and STATUS_NAME.search(spaced)))


def undated_warnings(blocks: list[Block]) -> list[str]:
    """A row that is updated in place shows today's values at every cutoff."""
    warnings, others = [], []
    for table, chosen in ((block.table, block.chosen) for block in blocks):
        plain = [field.name for field in (*chosen.categories, *chosen.numbers)]
        suspects = [name for name in plain if seems_rewritten(name, False)]
        suspects += [each.name for each in chosen.dates if seems_rewritten(each.name, table.dated)]
        if suspects:
            warnings.append(
                f"Table {table.name!r}: {listing(suspects)} cannot be dated. If such a column is "
                "rewritten as things happen, today's value gives the label away. Name it in "
                "`drop`, or give its history as a table with a `date`."
            )
        is_updated = not table.dated or table.recipe.is_contract or chosen.dates
        if is_updated and (rest := [name for name in plain if name not in suspects]):
            others.append(f"{listing(rest, 20)} in {table.name!r}")
    if others:
        warnings.append(
            "These columns cannot be dated, and are taken as they stand today: "
            f"{'; '.join(others)}. Name in `drop` any that is filled in or changed later."
        )
    return warnings


def contract_warnings(store: Store, table: Table) -> list[str]:
    """An end that was written later, and is taken for an agreed one, gives the label away."""
    rows, customers, blank, backwards = store.row(
        "SELECT count(*), count(DISTINCT id), count(*) - count(term_end), "
        f"count(*) FILTER (least(term_end, cancelled) < floor(time)) FROM {table.relation}"
    )
    name, term_end, warnings = table.name, table.recipe.term_end, []
    if backwards:
        warnings.append(
            f"Table {name!r}: {backwards:,} contracts end before they start, and cover no day."
        )
    if term_end and not table.recipe.cancelled and blank > RARE * rows:
        warnings.append(
            f"Table {name!r}: {term_end!r} is blank in {blank / rows:.0%} of the rows. If it is "
            "filled in when a contract ends, it gives the label away: name it as `cancelled`, not "
            "as `term_end`."
        )
    elif term_end and blank < rows and rows - customers < RARE * rows:
        warnings.append(
            f"Table {name!r} has hardly any renewals. If a renewal moves {term_end!r} and adds no "
            "row, that column gives the label away: name it as `cancelled`, not as `term_end`."
        )
    return warnings


def coverage_warnings(name: str, span: Span, cutoffs: list[int]) -> list[str]:
    warnings = []
    if span.first >= cutoffs[0]:
        warnings.append(
            f"Table {name!r} starts on {spell_date(span.first)}, so it shows nothing at the cutoff "
            f"{spell_date(cutoffs[0])}, and gives only counts. Choose later cutoffs."
        )
    if span.has_stopped(cutoffs[-1]):
        warnings.append(
            f"Table {name!r} ends on {spell_date(span.last)}, so everyone looks inactive in it "
            f"from then to the cutoff {spell_date(cutoffs[-1])}. Check that it is up to date."
        )
    return warnings
