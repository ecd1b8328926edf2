"""Columns of a table to score that the model does not read, and that say who must not be listed."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from churnflow.data.panels import PERIOD_NAME
from churnflow.errors import InputError
from churnflow.io.headers import find
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.read import first_rows, read_chunks
from churnflow.io.selection import Selection
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.options.score import ScoreOptions
from churnflow.schema.classes import CHURNS, label_meaning
from churnflow.schema.label import LABEL_DEFINITION
from churnflow.schema.levels import level_key
from churnflow.schema.meanings import Meaning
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

HAS_LEFT = Words(
    r"\b(churn(ed|er)?|attrit\w+|cancel+ed|left|exited|terminated|lapsed|ended|closed|lost|expired"
    r"|gone|quit|disconnected|deactivated|(in|not )active)\b",
    but="pending|risk|card",
)
"""Not every bad status is a leaver's: the dormant, unpaid or downgraded are still customers."""

A_DATE = r"(?<!\d)(19|20)(?!00|99)\d\d|\d[./]\d\d?[./]\d\d$"
"""It has a year, and not one such as 1900, 2099 or 9999, which stand for none."""

LEAST_SHARE, LEAST_OVERLAP = 0.1, 2 / 3
"""A period has this share of all customers, and shares so many of them with another."""

IS_LISTED = " is listed"


def refuse_unread_columns(
    model: Model, options: ScoreOptions, listed: pd.Index, repeated_id: str | None
) -> None:
    """Stop if such a column marks leavers, or periods that make the column `repeated_id` repeat.

    `listed` are the list's places in the table. Leavers who are left off, as by --exclude, pass.
    """
    schema = model.schema
    top = first_rows(options.data, options, schema.features)
    known = [*schema.features, *schema.other_inputs, schema.target, *filter(None, [options.id])]
    unread = [name for name in top.cells if not find(name, known)]
    outcomes = [name for name in unread if name in OUTCOME_NAME or name in EXIT_DAY_NAME]
    if not _may_list_leavers(model, top):
        outcomes = []
    periods = [name for name in unread if repeated_id and _may_be_period(top, name)]
    if not (outcomes or periods):
        return
    names = [*outcomes, *periods, *filter(None, [repeated_id])]
    rows = pd.concat(each.drop_duplicates() for each in _texts(schema, options, names, listed))
    for name in periods:
        # Each would be listed by their riskiest period, and so would those who have left since.
        if _has_periods(rows[repeated_id], rows[name]):
            raise InputError(
                f"{top.name} has the same customers for several periods in {name!r}, which the"
                " model does not know as its period. Score only the latest: its rows, or its"
                f" partition's folder ({name}=...)."
            )
    for name in outcomes:
        if _marks_leavers(name, rows[name][rows[IS_LISTED]].unique()):
            lacking = "labels in" if top.find(schema.target) else "column"
            raise InputError(
                f"{top.name} has no {lacking} {schema.target!r}, but {name!r} seems to say who has"
                f" left, and they must not be called. Add {schema.target!r}, with"
                f" {schema.labels[1]} for those who have left and {schema.labels[0]} for the"
                " others, or export only those who are still customers."
            )


def _may_list_leavers(model: Model, top: RawTable) -> bool:
    """Whether the model's target would bar the leavers, and the table does not give it."""
    schema = model.schema
    if not (model.call_policy and schema.classes and model.sign < 0):
        return False
    if top.find(LABEL_DEFINITION):  # a snapshot's recipe has said who is a customer
        return False
    return not top.find(schema.target) or bool(RawColumn(top, schema.target).blank.all())


def _marks_leavers(name: str, texts: Iterable[str]) -> bool:
    if name in EXIT_DAY_NAME:
        return any(re.search(A_DATE, text) for text in texts)
    labels = [text for text in texts if level_key(text) in CHURNS or text in HAS_LEFT]
    # Where the name does not say which answer is the leavers', as in `censored`, one of two is.
    has_both = {True, False} <= {CHURNS.get(level_key(label)) for label in labels}
    return has_both or any(label_meaning(name, label) is Meaning.LOSS for label in labels)


def _may_be_period(top: RawTable, name: str) -> bool:
    is_dated = matches(RawColumn(top, name).texts, r"^(19|20)\d\d-?\d\d").any()
    return bool(is_dated or PERIOD_NAME.search(name))


def _has_periods(ids: pd.Series, values: pd.Series) -> bool:
    rows = pd.DataFrame({"id": ids, "value": values}).drop_duplicates()
    sizes = rows["value"].value_counts()
    if len(sizes) < 2 or sizes.iloc[1] < LEAST_SHARE * ids.nunique():
        return False
    in_both = rows["id"][rows["value"].isin(sizes.index[:2])].duplicated().sum()
    return bool(in_both >= LEAST_OVERLAP * sizes.iloc[1])


def _texts(
    schema: Schema, options: ScoreOptions, names: list[str], listed: pd.Index
) -> Iterator[pd.DataFrame]:
    """Read these columns. The features are named too, as they tell the sheet and the header."""
    wanted, only, first = [*schema.features, *names], Selection(only=frozenset(names)), 0
    for chunk in read_chunks(options.data, options, wanted, selection=only):
        columns = {name: RawColumn(chunk, name) for name in names}
        texts = {name: each.texts.take(each.codes).to_pandas() for name, each in columns.items()}
        places = pd.RangeIndex(first, first + len(chunk))
        yield pd.DataFrame(texts | {IS_LISTED: places.isin(listed)}).set_axis(places)
        first += len(chunk)
