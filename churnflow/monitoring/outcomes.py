"""The customers of a past list on whom its model can be judged."""

from dataclasses import dataclass

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.monitoring.joined_list import JoinedList
from churnflow.target import minority_rows

FEWEST_ROWS = 5
"""The rows that each of two classes needs."""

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
    has_controls: bool = False
    mostly_trained_on: bool = False
    """Whether the model had learned from most of the list's outcomes, which are left out."""

    @property
    def share(self) -> float:
        """Their share of all the customers in either file."""
        return len(self.y) / sum(self.counts.values())

    @property
    def represented(self) -> float:
        """The same, but counting those who got the offer if a control group represents them."""
        offered = self.counts["offered"] if self.has_controls else 0
        return (len(self.y) + offered) / sum(self.counts.values())


def untreated_outcomes(joined: JoinedList) -> UntreatedOutcomes:
    """Return what a model's check needs of a list. Raise an error if the outcomes are too few."""
    matched, scores, outcomes = joined.matched, joined.scores, joined.outcomes
    rows = joined.found[joined.untreated]
    if not enough_to_judge(outcomes.labels[rows]):
        raise TooFewOutcomesError(
            f"{outcomes.table.name} cannot show whether {joined.listed.name} held. {_cause(joined)}"
        )
    # Outcomes of only the list's top, or of only its uncalled, leave no gaps between them.
    amid = (matched.cumsum() > 0) & (matched[::-1].cumsum()[::-1] > 0)
    return UntreatedOutcomes(
        outcomes.labels[rows],
        scores[joined.untreated],
        joined.counts,
        maybe_offered=joined.called[joined.untreated] & (joined.offered is None),
        gaps=scores[amid & ~matched],
        population=joined.task.with_unlisted(scores, joined.counts["not_listed"]),
        groups=outcomes.groups(rows),
        has_controls=bool(joined.held_out.any()),
        mostly_trained_on=joined.is_mostly_trained_on,
    )


def enough_to_judge(y: Ints) -> bool:
    return minority_rows(y) >= FEWEST_ROWS


def _cause(joined: JoinedList) -> str:
    """Say why there are too few outcomes, and what to do."""
    table, labels, counts = joined.outcomes.table, joined.outcomes.labels, joined.counts
    labels = labels[(labels >= 0) & (table.keys != "")]
    if not len(labels):
        return "It has no row with both an id and an outcome."
    if labels.min() == labels.max():
        return (
            f"Every outcome in it is {joined.model.schema.labels[labels[0]]!r}. Add the customers"
            " who did otherwise: a customer who is absent is not taken to have any outcome."
        )
    if not joined.matched.any():
        return (
            f"They share no id. Check that both write {table.id!r} alike, leading zeros included."
        )
    offered = f", once the {counts['offered']:,} who got an offer are left out"
    return (
        f"Only {counts['matched']:,} listed customers have an"
        f" outcome{offered if counts['offered'] else ''}, and fewer than {FEWEST_ROWS} of them are"
        " in a second class. Score and follow more customers, such as the whole list without --top."
    )
