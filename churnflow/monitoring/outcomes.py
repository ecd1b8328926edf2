"""The customers of a past list on whom its model can be judged."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.lists.columns import CALL
from churnflow.monitoring.joined_list import JoinedList
from churnflow.options.files import FileOptions
from churnflow.schema.columns import numbers_of
from churnflow.target import minority_rows
from churnflow.tasks.monitored import MonitoredTask

FEWEST_ROWS = 5
"""Of each of two classes."""


TRAINING_ROWS = (
    "The model was trained on most of these outcomes, so they cannot show how it holds up. Follow a"
    " later list."
)


class TooFewOutcomesError(InputError):
    """The outcomes cannot show whether a list held."""


@dataclass(frozen=True, eq=False)
class UntreatedOutcomes:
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
    has_controls: bool = False
    mostly_trained_on: bool = False
    """Whether the model had learned from most of the list's outcomes, which are left out."""

    @property
    def share(self) -> float:
        """Of all the customers in either file."""
        return len(self.y) / sum(self.counts.values())

    @property
    def represented(self) -> float:
        """Like `share`, but a control group stands for those who got the offer."""
        offered = self.counts["offered"] if self.has_controls else 0
        return (len(self.y) + offered) / sum(self.counts.values())


def id_counts(followed: JoinedList) -> dict[str, int]:
    matched, left_out = followed.matched, followed.got_offer
    return {
        "matched": int((matched & ~left_out).sum()),
        "without_outcome": int((~matched).sum()),
        "not_listed": followed.not_listed,
        "offered": int((matched & left_out).sum()),
    }


def without_repeat_purchases(task: MonitoredTask, followed: JoinedList) -> JoinedList:
    """What is owned has a probability of 0. As in the test, buying it again is no outcome."""
    scores = task.output.read_scores(
        partial(_probabilities, followed.listed), followed.schema.classes
    )
    again = followed.matched.copy()
    again[again] = scores[again, followed.y(again)] == 0
    return followed.without_outcomes_of(again)


def untreated_outcomes(
    task: MonitoredTask, followed: JoinedList, by: tuple[str, ...] = ()
) -> UntreatedOutcomes:
    listed, matched, counts = followed.listed, followed.matched, id_counts(followed)
    used = matched & ~followed.got_offer & ~followed.trained_on
    y = followed.y(used)
    scores = task.output.read_scores(partial(_probabilities, listed), followed.schema.classes)
    if not enough_to_judge(y):
        raise TooFewOutcomesError(
            f"{followed.outcomes.table.name} cannot show whether {listed.name} held."
            f" {_cause(counts, followed)}"
        )
    called = followed.called[used]
    maybe_offered = called & (followed.offered is None)
    amid = (matched.cumsum() > 0) & (matched[::-1].cumsum()[::-1] > 0)
    return UntreatedOutcomes(
        y,
        scores[used],
        counts,
        maybe_offered,
        scores[amid & ~matched],
        task.with_unlisted(scores, counts["not_listed"]),
        followed.groups(used),
        followed.segments(used, by),
        called if listed.find(CALL) else None,
        bool(followed.held_out.any()),
        followed.is_mostly_trained_on,
    )


def enough_to_judge(y: Ints) -> bool:
    return minority_rows(y) >= FEWEST_ROWS


def _cause(counts: dict[str, int], followed: JoinedList) -> str:
    labels = followed.outcomes.labels
    labels = labels[(labels >= 0) & (followed.outcomes.table.keys != "")]
    if not len(labels):
        return "It has no row with both an id and an outcome."
    if labels.min() == labels.max():
        return (
            f"Every outcome in it is {followed.schema.classes[labels[0]]!r}. Add the customers who"
            " did otherwise: a customer who is absent is not taken to have any outcome."
        )
    if not counts["matched"] + counts["offered"]:
        return (
            f"They share no id. Check that both write {followed.outcomes.table.id!r} alike,"
            " leading zeros included."
        )
    offered = f", once the {counts['offered']:,} who got an offer are left out"
    return (
        f"Only {counts['matched']:,} listed customers have an"
        f" outcome{offered if counts['offered'] else ''}, and fewer than {FEWEST_ROWS} of them are"
        " in a second class. Score and follow more customers, such as the whole list without --top."
    )


def _probabilities(listed: RawTable, column: str) -> Floats:
    scores = numbers_of(listed, column, FileOptions())
    if (wrong := ~((scores >= 0) & (scores <= 1))).any():
        raise InputError(
            f"{listed.name}, {listed.place(int(wrong.argmax()))}: a probability is blank, or is"
            " not from 0 to 1. Give the list as `score` wrote it."
        )
    return scores
