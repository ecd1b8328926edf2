"""A beam search for short rules that pick out customers with high scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from churnflow.arrays import Floats, Ints, Mask
from churnflow.inspection.bins import Bins
from churnflow.inspection.conditions import Rule
from churnflow.inspection.training_rows import TrainingRows

MOST_CONDITIONS = 3
BEAM_WIDTH = 12

LEAST_SHARE, MOST_SHARE = 0.03, 2 / 3
"""A group holds between these shares of the customers."""

MOST_OVERLAP = 0.2
"""At most this share of a group is in earlier ones."""

SIZE_POWER = 1 / 3
"""A rule's merit is its excess over the mean, times its size to this power. The usual 1/2 finds the
most significant group, which is broad. Whoever is to act on one wants it sharper."""

CONDITION_COST, DETAIL_COST, LETTER_COST = 0.05, 0.025, 0.0003
"""The shares of its merit that a rule pays for each condition, for each detail that makes one
harder to read, such as a second limit, and for the length of its words."""

MOST_LISTED_LEVELS = 3
NEARLY_ALL = 0.98

Path = tuple[int, ...]
"""A rule, as the positions of its options."""


@dataclass(frozen=True, eq=False)
class Option:
    """A condition that a rule may have: a row is in one of the `chosen` bins."""

    bins: Bins
    chosen: Ints
    topic: int
    cost: float


class RuleSearch:
    """Finds one group after another in the training rows, each with high `scores`."""

    def __init__(self, train: TrainingRows, scores: Floats, weights: Floats) -> None:
        self._weights = weights / weights.sum()
        self._excess = scores - self._weights @ scores
        self._options = [
            Option(train.bins[name], chosen, number, cost + _cost_of(name, train))
            for number, topic in enumerate(train.topics)
            for name in topic.columns
            for chosen, cost in self._choices(train.bins[name])
        ]
        self._topics = np.array([each.topic for each in self._options])
        self._kept = np.array([1 - each.cost for each in self._options])
        # Two sparse products sum a figure of the rows by bin, and then the bins by option.
        *starts, width = np.cumsum([0, *map(len, train.bins.values())])
        start = dict(zip(train.bins, starts, strict=True))
        codes = np.column_stack([each.codes for each in train.bins.values()])
        self._bins_by_row = _incidence(codes + starts, width)
        self._bins_by_option = _incidence(
            [start[each.bins.column] + each.chosen for each in self._options], width
        )

    def best(self, taken: Mask) -> Rule | None:
        """The rule with most merit. The rows that are `taken` by earlier groups add none."""
        free = self._weights * ~taken
        figures = np.column_stack([self._weights, free, free * self._excess])
        beam: list[Path] = [()]
        best: Path = ()
        best_merit = 0.0
        while beam and len(beam[0]) < MOST_CONDITIONS:
            merits, of_groups = np.stack([self._merits(path, figures) for path in beam], axis=1)
            if of_groups.max() > best_merit:
                place, option = np.unravel_index(of_groups.argmax(), of_groups.shape)
                best, best_merit = (*beam[place], int(option)), of_groups.max()
            beam = self._next_beam(beam, merits)
        if not best:
            return None
        best = self._completed(self._refined(best, figures), figures, best_merit)
        options = [self._options[each] for each in best]
        # Who they are comes before how much: "plan is basic and tenure is at most 12".
        options.sort(key=lambda each: each.bins.cuts is not None)
        return [each.bins.condition(each.chosen) for each in options]

    def _refined(self, path: Path, figures: Floats) -> Path:
        """Each condition is chosen again, now that the others are known."""
        for _ in path:
            others = path[1:]
            path = (*others, int(self._merits(others, figures)[1].argmax()))
        return path

    def _completed(self, path: Path, figures: Floats, merit: float) -> Path:
        """The rule, with a level that nearly all its customers have and that matters by itself.

        Such a level adds no merit, so the search leaves it out, but it is part of who they are.
        """
        is_level = [each.bins.cuts is None and len(each.chosen) == 1 for each in self._options]
        sizes = self._sums(path, figures)[0]
        is_shared = is_level & self._is_new(path) & (sizes >= NEARLY_ALL * sizes.max())
        alone = np.where(is_shared, self._merits((), figures)[1], 0)
        if len(path) == MOST_CONDITIONS or alone.max() < merit / 2:
            return path
        return (int(alone.argmax()), *path)

    def _merits(self, path: Path, figures: Floats) -> Floats:
        """A rule's merit with each option added, and again with 0 where that is no group yet."""
        size, free, excess = self._sums(path, figures)
        merits = excess / free.clip(LEAST_SHARE) ** (1 - SIZE_POWER)
        merits *= self._kept * self._kept[list(path)].prod()
        merits = np.where(self._is_new(path) & (free >= LEAST_SHARE), merits, 0)
        is_group = (size <= MOST_SHARE) & (free >= (1 - MOST_OVERLAP) * size)
        return np.array([merits, np.where(is_group, merits, 0)])

    def _sums(self, path: Path, figures: Floats) -> Floats:
        """Each of the rows' figures, summed over a rule's rows with each option added."""
        inside = np.ones(len(figures), bool)
        for option in (self._options[each] for each in path):
            inside &= np.isin(option.bins.codes, option.chosen)
        return np.asarray(self._bins_by_option @ (self._bins_by_row[inside].T @ figures[inside])).T

    def _is_new(self, path: Path) -> Mask:
        """Which options are about something that the rule does not yet speak of."""
        return ~np.isin(self._topics, self._topics[list(path)])

    def _next_beam(self, beam: list[Path], merits: Floats) -> list[Path]:
        """The best longer rules. No two have the same topics, or one idea would fill the beam."""
        paths: dict[frozenset[int], Path] = {}
        for flat in np.argsort(-merits, axis=None, kind="stable")[: (merits > 0).sum()]:
            place, option = divmod(int(flat), merits.shape[1])
            path = (*beam[place], option)
            paths.setdefault(frozenset(self._topics[list(path)]), path)
            if len(paths) == BEAM_WIDTH:
                break
        return list(paths.values())

    def _choices(self, bins: Bins) -> Iterator[tuple[Ints, float]]:
        """The sets of a column's bins that can be said briefly, each with its details' cost."""
        shares = np.bincount(bins.codes, self._weights, len(bins))
        if bins.cuts is None:
            means = np.bincount(bins.codes, self._weights * self._excess, len(bins))
            sets = _sets_of_levels(bins, means[: bins.other] / shares[: bins.other])
        else:
            sets = _ranges(bins, has_blanks=bool(shares[bins.blank]))
        for chosen, details in sets:
            yield chosen, DETAIL_COST * details
        yield np.array([bins.blank]), 0


def _cost_of(name: str, train: TrainingRows) -> float:
    """What any condition on this column costs."""
    wording = train.wordings[name]
    cost = CONDITION_COST + LETTER_COST * len(wording.label)
    if not wording.is_plain:
        cost += 2 * DETAIL_COST
    # Groups and drivers should speak of a topic by the same column, where that does as well.
    if name not in train.speakers:
        cost += 2 * DETAIL_COST
    return cost


def _ranges(bins: Bins, has_blanks: bool) -> Iterator[tuple[Ints, float]]:
    """Each run of a number's bins, with the count of its details."""
    for first, end in combinations(range(bins.other + 1), 2):
        chosen = np.arange(first, end)
        if first > 0 and end < bins.other:
            is_one_value = len(chosen) == 1 and not pd.isna(bins.values[first])
            yield chosen, 0 if is_one_value else 2
            continue
        yield chosen, 0
        if has_blanks and len(chosen) < bins.other:
            yield np.r_[chosen, bins.blank], 1


def _sets_of_levels(bins: Bins, means: Floats) -> Iterator[tuple[Ints, float]]:
    """Each level, all but each level, and the few highest or lowest, with their details' count."""
    for level in range(bins.other):
        letters = len(str(bins.values[level])) * LETTER_COST / DETAIL_COST
        yield np.array([level]), letters
        if bins.other > 2:  # Of two levels, "is not no" would only be a riddle for "is yes".
            yield np.delete(np.arange(bins.blank), level), letters + 0.5
    order = np.argsort(means, kind="stable")
    for count in range(2, min(MOST_LISTED_LEVELS + 1, bins.other - 1)):
        yield np.sort(order[:count]), count
        yield np.sort(order[-count:]), count


def _incidence(places: Ints | list[Ints], width: int) -> sparse.csr_array:
    """A matrix with a row for each entry of `places`, and a 1 in each place that it names."""
    ends = np.cumsum([0, *map(len, places)])
    return sparse.csr_array((np.ones(ends[-1]), np.concatenate(places), ends), (len(places), width))
