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
from churnflow.inspection.training_rows import TrainingRows, ranked_topics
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
    out_of_fold: Floats,
    tested: ScoredRows,
    seed: int,
) -> Who:
    """The groups and drivers of the outcomes that a task supplies. `tested` is the holdout."""
    outcomes = outcomes_of(tested)
    if not outcomes:
        return Who([], [])
    train = split.train
    rows = _sampled_rows(train, seed)
    customers = rows if train.groups is None else train.groups[rows]
    learned = replace(
        tested, target=train.target.take(rows), scores=out_of_fold[rows], groups=customers
    )
    X, learned_outcomes = train.take(rows).X, outcomes_of(learned)
    few = X.sample(
        SAMPLE_ROWS, replace=True, weights=learned_outcomes[0].weights, random_state=seed
    )
    contributions = to_all(model.ensemble.explained, few, model.profiles)
    wordings = Wording.of(model.schema)
    topics = ranked_topics(model.profiles, contributions)
    training = TrainingRows(X, learned_outcomes, wordings, topics)
    groups = confirmed_groups(find_candidates(training), split.test.X, outcomes, wordings)
    return Who(groups, find_drivers(training))


def _sampled_rows(train: Dataset, seed: int) -> Ints:
    """The positions of some rows. A control who stands in for several customers is repeated."""
    weight = train.target.weight
    rows = np.arange(len(train)).repeat(1 if weight is None else weight)
    return np.random.default_rng(seed).permutation(rows)[:MOST_ROWS]
