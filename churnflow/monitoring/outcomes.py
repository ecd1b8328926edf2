"""A past list, joined with what its customers did."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.evaluation.folds import second_class
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.options.files import FileOptions
from churnflow.options.registry import OutcomeOptions
from churnflow.policy.targeting import CALL
from churnflow.schema.columns import id_keys, ids_of, numbers_of, times_of
from churnflow.schema.labels import class_codes

FEWEST_ROWS = 5
"""Of each of two classes."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The arrays are of the listed customers who have an outcome and are not marked as offered."""

    y: Ints
    scores: Floats
    counts: dict[str, int]
    maybe_offered: Mask
    """Those whom the list said to call, where nobody has said who really got an offer."""
    gaps: Floats
    """The scores of customers with no outcome who are ranked among those who have one."""
    population: Floats
    """The scores of the whole list. Customers whom --top may have cut from it count as no risk."""
    groups: Ints | None = None
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    called: Mask | None = None
    """Those whom the list said to call."""

    @property
    def share(self) -> float:
        """Of all the customers in either file."""
        return len(self.y) / sum(self.counts.values())


def join_outcomes(
    model: Model,
    listed: RawTable,
    outcomes: RawTable,
    id: str,
    target: str,
    options: OutcomeOptions,
    by: tuple[str, ...] = (),
) -> Outcomes:
    outcomes, offered = _of_the_lists_period(model, listed, outcomes, options), options.offered
    labels = model.schema.labels_of(outcomes, target)
    got_offer = _offered(listed, outcomes, id, offered) if offered else []
    told_to_call = _called(listed, id) if listed.find(CALL) else None
    rows = _one_row_a_customer(outcomes, id, labels)
    outcomes, labels = outcomes.take(rows), labels[rows]
    listed = listed.take(_one_row_a_customer(listed, id, np.zeros(len(listed), int)))

    customers = _keys(listed, id)
    found = _keys(outcomes, id).get_indexer(customers)
    scores = model.task.read_scores(partial(_probabilities, listed), model.schema.classes)
    not_listed = len(outcomes) - int((found >= 0).sum())
    if model.schema.owned and len(labels):  # as in the test, buying it again is no outcome
        found[scores[np.arange(len(found)), labels[found]] == 0] = -1
    matched = found >= 0
    left_out = customers.isin(got_offer) & matched
    used = matched & ~left_out
    counts = {
        "matched": int(used.sum()),
        "without_outcome": int((~matched).sum()),
        "not_listed": not_listed,
        "offered": int(left_out.sum()),
    }
    y = labels[found[used]]
    if not enough_to_judge(y):
        cause = _cause(counts, y, labels, model.schema.classes, id)
        raise InputError(f"{outcomes.name} cannot show whether {listed.name} held. {cause}")

    called = None if told_to_call is None else customers.isin(told_to_call)[used]
    maybe_offered = np.zeros(len(y), bool) if called is None or offered else called
    amid = (matched.cumsum() > 0) & (matched[::-1].cumsum()[::-1] > 0)
    groups = None
    if model.schema.group and outcomes.find(model.schema.group):
        keys = _keys(outcomes, model.schema.group)[found[used]]
        groups = np.where(keys == "", -1 - np.arange(len(y)), pd.factorize(keys)[0])
    population = model.task.with_unlisted(scores, counts["not_listed"])
    gaps = scores[amid & ~matched]
    # The list has a column as it stood on the day of scoring.
    segments = {
        name: segments_of(listed.take(used), name, FileOptions())
        if listed.find(name)
        else segments_of(outcomes.take(found[used]), name, options)
        for name in by
    }
    return Outcomes(
        y, scores[used], counts, maybe_offered, gaps, population, groups, segments, called
    )


def _of_the_lists_period(
    model: Model, listed: RawTable, outcomes: RawTable, options: FileOptions
) -> RawTable:
    """Where both have the model's period column, as a list has by --carry."""
    period = model.schema.period
    if period is None or not (listed.find(period.name) and outcomes.find(period.name)):
        return outcomes
    own = pd.Series(times_of(listed, period.name, FileOptions(), period)[1]).max()
    rows = times_of(outcomes, period.name, options, period)[1] == own
    if not rows.any():
        raise InputError(
            f"{listed.name} is of the {period.name} {period.spell(own)}, and {outcomes.name} has no"
            " row of it. Wait until those outcomes are known."
        )
    return outcomes.take(rows)


def enough_to_judge(y: Ints) -> bool:
    return second_class(y) >= FEWEST_ROWS


def _cause(counts: dict[str, int], y: Ints, labels: Ints, classes: tuple[str, ...], id: str) -> str:
    if not len(labels):
        return "It has no row with both an id and an outcome."
    if labels.min() == labels.max():
        return (
            f"Every outcome in it is {classes[labels[0]]!r}. Add the customers who did otherwise:"
            " a customer who is absent is not taken to have any outcome."
        )
    if not counts["matched"] + counts["offered"]:
        return f"They share no id. Check that both write {id!r} alike, leading zeros included."
    offered = f", once the {counts['offered']:,} who got an offer are left out"
    return (
        f"Only {len(y):,} listed customers have an outcome{offered if counts['offered'] else ''},"
        f" and fewer than {FEWEST_ROWS} of them are in a second class. Score and follow more"
        " customers, such as the whole list without --top."
    )


def _keys(raw: RawTable, id: str) -> pd.Index:
    return pd.Index(id_keys(ids_of(raw, id)))


def _one_row_a_customer(raw: RawTable, id: str, labels: Ints) -> Ints:
    """Each customer's first row with a label. Rows of one customer must agree on it."""
    rows = pd.DataFrame({"key": _keys(raw, id), "label": labels})
    rows = rows[(rows["key"] != "") & (labels >= 0)].drop_duplicates()
    if (conflicts := rows["key"].duplicated()).any():
        raise InputError(
            f"{raw.name}, {raw.place(conflicts.idxmax())}: this {id!r} has another outcome in"
            " an earlier row. Keep one row a customer: that of the period after the list was made."
            " A list that has the period column, by `score --carry`, finds its own."
        )
    return np.asarray(rows.index)


def _probabilities(listed: RawTable, column: str) -> Floats:
    scores = numbers_of(listed, column, FileOptions())
    if (wrong := ~((scores >= 0) & (scores <= 1))).any():
        raise InputError(
            f"{listed.name}, {listed.place(int(wrong.argmax()))}: a probability is blank, or is"
            " not from 0 to 1. Give the list as `score` wrote it."
        )
    return scores


def _offered(listed: RawTable, outcomes: RawTable, id: str, column: str) -> pd.Index:
    """The outcomes' column goes before the list's."""
    in_list = listed.find(column) and not outcomes.find(column)
    return _marked(listed if in_list else outcomes, id, column)


def _called(listed: RawTable, id: str) -> pd.Index:
    """If agents have written over the column, anyone may have been called."""
    try:
        return _marked(listed, id, CALL)
    except InputError:
        return _keys(listed, id)


def _marked(raw: RawTable, id: str, column: str) -> pd.Index:
    """The customers with a yes in any of their rows. A blank is no."""
    return _keys(raw, id)[class_codes(RawColumn(raw, column), ("no", "yes")) == 1]
