"""Who leaves and why, as the report of `run` tells it: the groups and the drivers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.contributions import SAMPLE_ROWS, to_all
from churnflow.inspection.drivers import Driver, drivers_section, find_drivers
from churnflow.inspection.groups import (
    Group,
    confirmed_groups,
    find_candidates,
    groups_table,
    leading,
)
from churnflow.inspection.outcomes import Outcome
from churnflow.inspection.training_rows import AllRows, TrainingRows, ranked_topics
from churnflow.inspection.wording import Wording
from churnflow.model.deployable import Model
from churnflow.report.content import Section

MOST_ROWS = 20_000
"""More training rows would find the same rules and bands, and take longer."""

Outcomes = Callable[[ScoredRows], Sequence[Outcome]]


@dataclass(frozen=True, eq=False)
class Who:
    groups: list[Group]
    drivers: list[Driver]

    @property
    def sentences(self) -> list[str]:
        """What the first screen says: the first group of each kind, and all that are harmed."""
        return [group.sentence for group in leading(self.groups)]

    @property
    def sections(self) -> list[Section]:
        sections = []
        if self.groups:
            sections.append(Section("Who they are", tables=[groups_table(self.groups)]))
        if self.drivers:
            sections.append(drivers_section(self.drivers))
        return sections


def describe_customers(
    model: Model,
    outcomes_of: Outcomes,
    split: HoldoutSplit,
    fitted: Dataset,
    out_of_fold: Floats,
    tested: ScoredRows,
    seed: int,
) -> Who:
    """The groups and drivers of the outcomes that a task supplies.

    `out_of_fold` is of the `fitted` training rows, which may be a sample. `tested` is the holdout.
    """
    outcomes = outcomes_of(tested)
    if not outcomes:
        return Who([], [])

    def outcomes_at(train: Dataset, rows: Ints, scores: Floats) -> Sequence[Outcome]:
        # The copies of a control are one customer. Rows without groups are quicker to count.
        copies = None if train.target.weight is None else rows
        customers = copies if train.groups is None else train.groups[rows]
        target = train.target.take(rows)
        return outcomes_of(replace(tested, target=target, scores=scores, groups=customers))

    rows = np.random.default_rng(seed).permutation(_positions(fitted))[:MOST_ROWS]
    X, learned_outcomes = fitted.take(rows).X, outcomes_at(fitted, rows, out_of_fold[rows])
    few = X.sample(
        SAMPLE_ROWS, replace=True, weights=learned_outcomes[0].weights, random_state=seed
    )
    contributions = to_all(model.ensemble.explained, few, model.profiles)
    wordings = Wording.of(model.schema)
    topics = ranked_topics(model.profiles, contributions)
    training = TrainingRows(X, learned_outcomes, wordings, topics)
    groups = confirmed_groups(find_candidates(training), split.test.X, outcomes, wordings)

    every = _positions(split.train)
    # These rows are only counted, so one row's scores fill the place of theirs, in no memory.
    filler = np.broadcast_to(out_of_fold[0], (len(every), *out_of_fold.shape[1:]))
    counted = AllRows(split.train.X, every, outcomes_at(split.train, every, filler))
    return Who(groups, find_drivers(training, counted))


def _positions(train: Dataset) -> Ints:
    """The position of each row. A control who stands in for several customers is repeated."""
    weight = train.target.weight
    return np.arange(len(train)).repeat(1 if weight is None else weight)
