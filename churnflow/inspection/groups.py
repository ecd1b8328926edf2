"""Groups of customers in words: found on the training rows, and measured on the holdout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from churnflow.arrays import Mask
from churnflow.inspection.conditions import Rule, in_words, members
from churnflow.inspection.outcomes import HIGH, LOW, Figures, Outcome, share_in_words
from churnflow.inspection.rules import RuleSearch
from churnflow.inspection.training_rows import TrainingRows
from churnflow.inspection.wording import Wording
from churnflow.report.content import Table

ALPHA = 0.05
"""The most often that any group is named where none differs from the other customers."""

LEAST_TAIL = 0.0025
"""However narrowly a group passes, a limit lies no further out than this share of the errors."""

NOTABLE_DEVIATIONS, NOTABLE_SHARE = 0.5, 1 / 3
"""A group is worth naming if its predictions are this far from the mean: so many of their standard
deviations, or this share of the mean. Else the mere opposite of a risky group would be "loyal"."""

CAPTION = (
    "Found on the training rows and measured on the holdout, with 95% intervals. A customer may be"
    " in more than one group."
)


@dataclass(frozen=True, eq=False)
class Group:
    """Customers who clearly differ from the others on the holdout."""

    rule: Rule
    description: str
    side: int
    outcome: Outcome
    rows: int
    figures: Figures

    @property
    def heading(self) -> str:
        return self.outcome.heading(self.side, self.figures)

    @property
    def sentence(self) -> str:
        return f"{self.heading}: {self.description}. {self.outcome.sentence(self.figures)}"

    @property
    def record(self) -> dict[str, Any]:
        """Its row in the JSON of `run`."""
        columns = [condition.column for condition in self.rule]
        named = {"heading": self.heading, "rule": self.description, "columns": columns}
        return named | dict(self.outcome.labels) | {"rows": self.rows} | self.figures


@dataclass(frozen=True, eq=False)
class Candidates:
    """The rules that the training rows suggest for one side of one outcome, the best first."""

    outcome: int
    """Its position among the task's outcomes."""
    side: int
    rules: list[Rule]


def find_candidates(train: TrainingRows) -> list[Candidates]:
    return [
        Candidates(place, side, list(_notable_rules(train, outcome, side)))
        for place, outcome in enumerate(train.outcomes)
        for side in outcome.most_groups
    ]


def confirmed_groups(
    candidates: Sequence[Candidates],
    X: pd.DataFrame,
    outcomes: Sequence[Outcome],
    wordings: Mapping[str, Wording],
) -> list[Group]:
    """The groups that the holdout bears out, given its features and outcomes."""
    groups = []
    for each in candidates:
        outcome, taken = outcomes[each.outcome], np.zeros(len(X), bool)
        # Tests in a fixed order that stop at the first failure can each use their side's alpha.
        for rule in each.rules:
            inside = members(rule, X)
            # An earlier group's customers could make any rule stand out.
            clearance = _clearance(outcome, inside & ~taken, each.side, ALPHA / len(candidates))
            if clearance <= 0:
                break
            figures = _figures_once_named(outcome, inside, each.side, clearance)
            description, rows = in_words(rule, wordings), int(inside.sum())
            groups.append(Group(rule, description, each.side, outcome, rows, figures))
            taken |= inside
    return groups


def leading(groups: Sequence[Group]) -> list[Group]:
    """One group for each side: its first, and of several outcomes' the most concentrated.

    All that are harmed follow, or a reader would take the unnamed to be safe to call.
    """
    firsts: dict[tuple[Outcome, int], Group] = {}
    for group in groups:
        firsts.setdefault((group.outcome, group.side), group)
    by_side = ([each for each in firsts.values() if each.side == side] for side in (HIGH, LOW))
    named = [max(each, key=_concentration) for each in by_side if each]
    harmed = [group for group in groups if group.outcome.is_harmed(group.figures)]
    return list(dict.fromkeys([*named, *harmed]))


def _concentration(group: Group) -> float:
    return group.figures.get("share_of_total", 0) - group.figures["share"]


def groups_table(groups: Sequence[Group]) -> Table:
    rows = [
        {
            "Group": group.heading,
            "Who": group.description,
            "Share of customers": share_in_words(group.figures["share"]),
            **group.outcome.cells(group.figures),
            "Holdout rows": group.rows,
        }
        for group in groups
    ]
    return Table("groups", "Groups of customers", pd.DataFrame(rows), CAPTION)


def _notable_rules(train: TrainingRows, outcome: Outcome, side: int) -> Iterator[Rule]:
    """One side's rules, the best first. Each is mostly of customers whom no earlier one has."""
    mean = np.average(outcome.predicted, weights=outcome.weights)
    deviation = np.sqrt(np.average((outcome.predicted - mean) ** 2, weights=outcome.weights))
    least = min(NOTABLE_DEVIATIONS * deviation, NOTABLE_SHARE * abs(mean))
    search = RuleSearch(train, outcome.scores(side), outcome.weights)
    taken: Mask = np.zeros(len(train.X), bool)
    for _ in range(outcome.most_groups[side]):
        rule = search.best(taken)
        if rule is None:
            return
        inside = members(rule, train.X)
        if side * (outcome.expected(inside & ~taken) - mean) < least:
            return
        yield rule
        taken = taken | inside


def _clearance(outcome: Outcome, inside: Mask, side: int, alpha: float) -> float:
    """By how many standard errors these rows pass a one-sided test against the others."""
    if not (outcome.can_measure(inside) and outcome.can_measure(~inside)):
        return 0.0
    gap = outcome.gap(inside)
    inner = min(side * limit for limit in gap.interval(outcome.customers, 1 - 2 * alpha))
    if inner <= 0:
        return 0.0
    error = (side * gap.value - inner) / -ndtri(alpha)
    return float(inner / error)


def _figures_once_named(outcome: Outcome, inside: Mask, side: int, clearance: float) -> Figures:
    """A group's figures, with an interval that allows for its having had to pass a test.

    A group that passes narrowly has probably been lucky. So the limit that faces the average is
    that of a normal distribution cut off at the pass mark (Andrews, Kitagawa and McCloskey, 2024).
    """
    errors = np.linspace(-ndtri(0.025), -ndtri(LEAST_TAIL), 100)
    tails = ndtr(-errors) / ndtr(clearance - errors)
    # The other limit of a lucky group hardly ever misses, so this one may take the whole 5%.
    needed = errors[tails > 0.05].max(initial=errors[0])
    limit = f"{outcome.key}_{'low' if side == HIGH else 'high'}"
    wider = outcome.figures(inside, level=1 - 2 * ndtr(-needed))
    figures = outcome.figures(inside)
    # The test has shown on which side of the average the group lies, so the widening ends there.
    end = figures.get("overall", wider[limit])
    return figures | {limit: float(np.median([figures[limit], wider[limit], end]))}
