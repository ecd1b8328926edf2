"""How many of a linear model's votes depend on each feature.

Shuffling one feature changes only its own terms, so each trial corrects the scores that are
already there, at a cost that does not grow with the number of other features.
"""

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import kernel
from churnflow.learners.linear.design import TILE, Design
from churnflow.learners.linear.tiles import padded, score_tile


def votes_lost(
    design: Design, shuffled: Design, coefficients: Floats, labels: Ints, n_features: int
) -> Ints:
    """For each feature, the fall in correct votes when it alone is read from `shuffled`.

    Both designs come from `take`, so their slots are in use in order.
    """
    lost = np.zeros(n_features, np.int64)
    n_classes = coefficients.shape[1] + 1
    _add_votes_lost(design, shuffled, padded(coefficients), labels, n_classes, lost)
    return lost


@kernel
def _add_votes_lost(
    design: Design, shuffled: Design, coefficients: Floats, labels: Ints, n_classes: int, lost: Ints
) -> None:
    scores = np.empty((n_classes, TILE), coefficients.dtype)
    changes = np.zeros_like(scores)
    owners = design.number_features
    for tile in range(len(design.numbers)):
        truth = labels[tile * TILE : (tile + 1) * TILE]
        score_tile(design, tile, coefficients, scores)
        correct = _correct_votes(scores, changes, truth)
        for term in range(1, len(owners)):
            old, new = design.numbers[tile, term], shuffled.numbers[tile, term]
            _swap_number(old, new, coefficients[term], changes)
            # A feature's value, rank and flag are shuffled together, so count after the last.
            if term + 1 == len(owners) or owners[term + 1] != owners[term]:
                lost[owners[term]] += correct - _correct_votes(scores, changes, truth)
        for slot, feature in enumerate(design.code_features):
            levels = coefficients[design.first_terms[slot] :]
            _swap_level(design.codes[tile, slot], shuffled.codes[tile, slot], levels, changes)
            lost[feature] += correct - _correct_votes(scores, changes, truth)


@kernel
def _swap_number(old: Floats, new: Floats, slopes: Floats, changes: Floats) -> None:
    """Add the change in scores when one number's `old` values become `new`."""
    for label in range(1, len(changes)):
        slope = slopes[label - 1]
        for row in range(TILE):
            changes[label, row] += slope * (new[row] - old[row])


@kernel
def _swap_level(old: Ints, new: Ints, levels: Floats, changes: Floats) -> None:
    """Write the change in scores when one category's `old` levels become `new`."""
    for label in range(len(changes) - 1):
        for row in range(TILE):
            changes[label + 1, row] = levels[new[row], label] - levels[old[row], label]


@kernel
def _correct_votes(scores: Floats, changes: Floats, truth: Ints) -> int:
    """Count the rows whose changed scores put their own class first, and clear the changes."""
    # The first class leads to begin with, as its score is always zero.
    maxima, votes = np.zeros(TILE, scores.dtype), np.zeros(TILE, np.int32)
    for label in range(1, len(scores)):
        for row in range(TILE):
            score = scores[label, row] + changes[label, row]
            changes[label, row] = 0
            # Labels rise, so `max` takes a new leader without a branch.
            votes[row] = max(votes[row], np.int32(label * (score > maxima[row])))
            maxima[row] = max(maxima[row], score)
    correct = 0
    for row in range(len(truth)):
        correct += votes[row] == truth[row]
    return correct
