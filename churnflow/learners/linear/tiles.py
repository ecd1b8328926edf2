"""The three steps on one tile of a design: scores, softmax, and the product back onto the terms.

`scores` is (classes, TILE), so a vector holds neighbouring rows and any number of classes fills
it. A level's coefficients are looked up row by row, and there a vector holds classes instead:
`coefficients` is (terms, classes but the first), padded to whole vectors. The arithmetic is as
precise as the coefficients are.

The first class has no coefficients, so column `k` of them belongs to row `k + 1` of the scores.
Numbers are done for four classes at a time, and then for the remaining classes one by one.
"""

import numpy as np

from churnflow.arrays import Floats
from churnflow.kernels import lean_loop, step
from churnflow.learners.linear.design import TILE, Design
from churnflow.learners.simd.elementary import exp
from churnflow.learners.simd.vectors import L2, load, maximum, prefetch, store, total, zeros

ROWS = 16
"""The lanes of a vector of rows."""

CLASSES = 8
"""The lanes of a vector of classes."""


def padded(coefficients: Floats) -> Floats:
    """`coefficients` with columns of zeros up to a whole number of vectors."""
    n_terms, width = coefficients.shape
    wide = np.zeros((n_terms, -(-width // CLASSES) * CLASSES), coefficients.dtype)
    wide[:, :width] = coefficients
    return wide


@step
def score_tile(design: Design, tile: int, coefficients: Floats, scores: Floats) -> None:
    """Fill `scores` with each class's sum of terms."""
    for row in range(TILE):
        scores[0, row] = 0
    n_free = len(scores) - 1
    for k in range(0, n_free - 3, 4):
        _score_four_classes(design, tile, coefficients, k, scores)
    for k in range(n_free - n_free % 4, n_free):
        _score_one_class(design, tile, coefficients, k, scores)
    if len(design.code_slots):
        for k in range(0, n_free, CLASSES):
            _score_levels(design, tile, coefficients, k, scores)


@lean_loop
def exponentiate(scores: Floats, maxima: Floats, totals: Floats) -> None:
    """Replace scores by exp(score - the row's top score), and note each row's top and total."""
    for row in range(0, TILE, ROWS):
        # Taking off the top score prevents overflow. It starts as the first class's, which is 0.
        highest = summed = zeros(scores, ROWS)
        for label in range(1, len(scores)):
            highest = maximum(highest, load(scores, (label, row), ROWS))
        for label in range(len(scores)):
            power = exp(load(scores, (label, row), ROWS) - highest)
            store(scores, (label, row), power)
            summed += power
        store(maxima, (row,), highest)
        store(totals, (row,), summed)


@step
def project_tile(design: Design, tile: int, residuals: Floats, gradient: Floats) -> None:
    """Add each term's product with each class's residuals to `gradient`."""
    n_free = len(residuals) - 1
    for k in range(0, n_free - 3, 4):
        _project_four_classes(design, tile, residuals, k, gradient)
    for k in range(n_free - n_free % 4, n_free):
        _project_one_class(design, tile, residuals, k, gradient)
    if len(design.code_slots):
        for k in range(0, n_free, CLASSES):
            _project_levels(design, tile, residuals, k, gradient)


@lean_loop
def _score_four_classes(
    design: Design, tile: int, coefficients: Floats, k: int, scores: Floats
) -> None:
    """Write the numbers' part of the scores of four classes, from column `k` on.

    Four running sums keep the multipliers busy, and share each load of the numbers.
    """
    numbers, slots = design.numbers, design.number_slots
    for row in range(0, TILE, ROWS):
        first = second = third = fourth = zeros(scores, ROWS)
        for term in range(len(slots)):
            values = load(numbers, (tile, slots[term], row), ROWS)
            first += values * coefficients[term, np.uint64(k)]
            second += values * coefficients[term, np.uint64(k + 1)]
            third += values * coefficients[term, np.uint64(k + 2)]
            fourth += values * coefficients[term, np.uint64(k + 3)]
        store(scores, (k + 1, row), first)
        store(scores, (k + 2, row), second)
        store(scores, (k + 3, row), third)
        store(scores, (k + 4, row), fourth)


@lean_loop
def _score_one_class(
    design: Design, tile: int, coefficients: Floats, k: int, scores: Floats
) -> None:
    """Write the numbers' part of one class's scores. It reads them in the order of memory."""
    numbers, slots = design.numbers, design.number_slots
    for row in range(TILE):
        scores[k + 1, row] = 0
    for term in range(len(slots)):
        slot, coefficient = slots[term], coefficients[term, k]
        prefetch(numbers, (tile + 1, slot, 0), TILE, L2)
        for row in range(0, TILE, ROWS):
            product = load(numbers, (tile, slot, row), ROWS) * coefficient
            store(scores, (k + 1, row), product + load(scores, (k + 1, row), ROWS))


@step
def _score_levels(design: Design, tile: int, coefficients: Floats, k: int, scores: Floats) -> None:
    """Add the levels' part of the scores of up to CLASSES classes, from column `k` on.

    One lookup serves a vector of classes, and four rows at a time hide its delay.
    """
    codes, slots, first_terms = design.codes, design.code_slots, design.first_terms
    for slot in slots:
        prefetch(codes, (tile + 1, slot, 0), TILE, L2)
    sums = np.empty((TILE, CLASSES), scores.dtype)
    for row in range(0, TILE, 4):
        first = second = third = fourth = zeros(scores, CLASSES)
        for position in range(len(slots)):
            slot, term = np.uint64(slots[position]), first_terms[position]
            first += load(coefficients, (term + codes[tile, slot, np.uint64(row)], k), CLASSES)
            second += load(coefficients, (term + codes[tile, slot, np.uint64(row + 1)], k), CLASSES)
            third += load(coefficients, (term + codes[tile, slot, np.uint64(row + 2)], k), CLASSES)
            fourth += load(coefficients, (term + codes[tile, slot, np.uint64(row + 3)], k), CLASSES)
        store(sums, (row, 0), first)
        store(sums, (row + 1, 0), second)
        store(sums, (row + 2, 0), third)
        store(sums, (row + 3, 0), fourth)
    for lane in range(min(CLASSES, len(scores) - 1 - k)):
        for row in range(TILE):
            scores[k + 1 + lane, row] += sums[row, lane]


@lean_loop
def _project_four_classes(
    design: Design, tile: int, residuals: Floats, k: int, gradient: Floats
) -> None:
    """Add the numbers' products with the residuals of four classes, from column `k` on."""
    numbers, slots = design.numbers, design.number_slots
    n_sweeps = np.uint32((len(residuals) - 1) // 4)
    for term in range(len(slots)):
        # Each group of classes fetches its share of the next tile, so memory is never idle.
        if np.uint32(term) % n_sweeps == k // 4:
            prefetch(numbers, (tile + 1, slots[term], 0), TILE, L2)
        first = second = third = fourth = zeros(residuals, ROWS)
        for row in range(0, TILE, ROWS):
            values = load(numbers, (tile, slots[term], row), ROWS)
            first += values * load(residuals, (k + 1, row), ROWS)
            second += values * load(residuals, (k + 2, row), ROWS)
            third += values * load(residuals, (k + 3, row), ROWS)
            fourth += values * load(residuals, (k + 4, row), ROWS)
        gradient[term, k] += total(first)
        gradient[term, k + 1] += total(second)
        gradient[term, k + 2] += total(third)
        gradient[term, k + 3] += total(fourth)


@lean_loop
def _project_one_class(
    design: Design, tile: int, residuals: Floats, k: int, gradient: Floats
) -> None:
    """Add the numbers' products with the residuals of one class."""
    numbers, slots = design.numbers, design.number_slots
    for term in range(len(slots)):
        summed = zeros(residuals, ROWS)
        for row in range(0, TILE, ROWS):
            values = load(numbers, (tile, slots[term], row), ROWS)
            summed += values * load(residuals, (k + 1, row), ROWS)
        gradient[term, k] += total(summed)


@step
def _project_levels(design: Design, tile: int, residuals: Floats, k: int, gradient: Floats) -> None:
    """Add each row's residuals to its levels, for up to CLASSES classes from column `k` on."""
    codes, slots, first_terms = design.codes, design.code_slots, design.first_terms
    # Transposed, a row's residuals are one vector.
    by_row = np.zeros((TILE, CLASSES), residuals.dtype)
    for lane in range(min(CLASSES, len(residuals) - 1 - k)):
        for row in range(TILE):
            by_row[row, lane] = residuals[k + 1 + lane, row]
    for row in range(TILE):
        residual = load(by_row, (row, 0), CLASSES)
        for position in range(len(slots)):
            level = first_terms[position] + codes[tile, np.uint64(slots[position]), row], k
            store(gradient, level, load(gradient, level, CLASSES) + residual)
