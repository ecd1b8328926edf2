"""Columns of a table to score that the model does not read, and that say who must not be listed."""

import re
from collections.abc import Iterator

import pandas as pd

from churnflow.data.panels import PERIOD_NAME
from churnflow.errors import InputError
from churnflow.io.headers import find
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.read import first_rows, read_chunks
from churnflow.io.table import RawTable
from churnflow.options.score import ScoreOptions
from churnflow.schema.classes import CHURNS
from churnflow.schema.levels import level_key
from churnflow.schema.meanings import Meaning, meaning_of
from churnflow.schema.schema import Schema
from churnflow.snapshots.drafting.vocabulary import Words

OUTCOME_NAME = Words(
    r"^((is|has|customer|account|member|subscription) ?)*"
    r"(churn(ed|er)?|attrit\w+|cancel+(ed|ation)?|left|exited|terminated|lapsed|ended|closed|lost"
    r"|event( observed)?|censored|(in)?active|retained|stayed|status|state)"
    r"( ?(flag|label|value|status|ind|indicator|yn))?$"
)
"""Only the whole name counts, since `cancelled_orders` says nothing of who is a customer."""

EXIT_DAY_NAME = Words(
    r"^((customer|account|member|subscription|date( of)?) )*"
    r"(churn(ed)?|attrition|cancel+(ed|ation)?|left|leaving|exit|terminat(ed|ion))"
    r" ?(date|day|dt|at|on)$|^date (of )?(churn(ed)?|cancel+(ed|ation)|left|leaving|exit)$"
)

A_DATE = r"(?<!\d)(19|20)(?!00)\d\d|\d[./]\d\d?[./]\d\d$"
"""It has a year, and not one such as 1900 or 9999, which stand for none."""

LEAST_SHARE, LEAST_OVERLAP = 0.1, 2 / 3
"""A period has this share of all customers, and shares so many of them with another."""


def refuse_renamed_outcome(schema: Schema, options: ScoreOptions) -> None:
    """Stop if a table without the model's target tells the leavers in another column."""
    top = first_rows(options.data, options)
    if top.find(schema.target):
        return
    for name in _unread(top, schema):
        if _marks_leavers(name, options):
            raise InputError(
                f"{top.name} has no column {schema.target!r}, but {name!r} seems to say who has"
                f" left, and they must not be called. Add {schema.target!r}, with"
                f" {schema.labels[1]} for those who have left and {schema.labels[0]} for the"
                " others, or export only those who are still customers."
            )


def _marks_leavers(name: str, options: ScoreOptions) -> bool:
    if name not in OUTCOME_NAME and name not in EXIT_DAY_NAME:
        return False
    texts = {text for chunk in _texts(options, name) for text in chunk[name].unique()}
    if name in EXIT_DAY_NAME:
        return any(re.search(A_DATE, text) for text in texts)
    keys = set(map(level_key, texts))
    has_both = len({CHURNS[key] for key in keys if key in CHURNS}) > 1
    return has_both or Meaning.LOSS in map(meaning_of, keys)


def refuse_unread_periods(schema: Schema, options: ScoreOptions, id: str) -> None:
    """Stop if ids repeat because the table has the same customers in several periods.

    Each would be listed by their riskiest period, and so would those who have left since.
    """
    top = first_rows(options.data, options)
    for name in _unread(top, schema):
        is_dated = matches(RawColumn(top, name).texts, r"^(19|20)\d\d-?\d\d").any()
        if name == top.find(id) or not (is_dated or PERIOD_NAME.search(name)):
            continue
        rows = pd.concat(_texts(options, id, name)).drop_duplicates()
        sizes = rows[name].value_counts()
        if len(sizes) < 2 or sizes.iloc[1] < LEAST_SHARE * rows[id].nunique():
            continue
        in_both = rows[id][rows[name].isin(sizes.index[:2])].duplicated().sum()
        if in_both >= LEAST_OVERLAP * sizes.iloc[1]:
            raise InputError(
                f"{top.name} has the same customers for several periods in {name!r}, which the"
                " model does not know as its period. Score only the latest: its rows, or its"
                f" partition's folder ({name}=...)."
            )


def _unread(top: RawTable, schema: Schema) -> list[str]:
    known = [*schema.features, *schema.other_inputs]
    return [name for name in top.cells if not find(name, known)]


def _texts(options: ScoreOptions, *names: str) -> Iterator[pd.DataFrame]:
    for chunk in read_chunks(options.data, options, names):
        columns = {name: RawColumn(chunk, name) for name in names}
        texts = {name: each.texts.take(each.codes).to_pandas() for name, each in columns.items()}
        yield pd.DataFrame(texts)
