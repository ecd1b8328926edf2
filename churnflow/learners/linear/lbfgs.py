"""Preconditioned L-BFGS for smooth convex losses.

SciPy's takes no preconditioner, and a good one is what makes a logit converge in a few passes.
The method is that of Nocedal and Wright, Numerical Optimization, section 7.2.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
Preconditioner = Callable[[Floats], Floats]
History = deque[tuple[Floats, Floats, float]]
"""The latest steps, each with the change in the gradient and the product of the two."""

MEMORY = 30
MAX_BACKTRACKS = 30
ROUNDING = 1e-13
"""A share of the loss that may be mere rounding error."""

MAX_STEPS = 5000
USUAL_STEPS = 500
NEGLIGIBLE = 1e-9
"""After the usual steps, so small a predicted decrease ends the search too: where columns are
collinear or separate the classes, rounding can keep it above the tolerance for ever."""


class Minimum(NamedTuple):
    point: Floats
    loss: float
    converged: bool


def minimise(
    objective: Objective, start: Floats, precondition: Preconditioner, tolerance: float
) -> Minimum:
    """Stop at a step whose predicted decrease is under `tolerance`, and take it untested.

    `objective` gives the loss and its gradient; `precondition` multiplies by a guess at the inverse
    Hessian. Every other step lowers the loss, so the result is finite even where no minimum exists.
    """
    point = start
    loss, gradient = objective(point)
    history: History = deque(maxlen=MEMORY)
    for steps in range(MAX_STEPS):
        step = -_inverse_hessian_times(gradient, history, precondition)
        decrease = -float(np.vdot(gradient, step)) / 2
        negligible = decrease < max(NEGLIGIBLE, ROUNDING * loss)
        if decrease < tolerance or (negligible and steps >= USUAL_STEPS):
            return Minimum(point + step, loss - decrease, converged=True)
        found = _line_search(objective, point, loss, gradient, step)
        if found is None:
            break
        step, loss, new_gradient = found
        change = new_gradient - gradient
        curvature = float(np.vdot(step, change))
        if curvature > 0:  # Only rounding makes it less, and the next step could then go uphill.
            history.append((step, change, curvature))
        point, gradient = point + step, new_gradient
    return Minimum(point, loss, converged=negligible)


def _inverse_hessian_times(
    vector: Floats, history: History, precondition: Preconditioner
) -> Floats:
    """The two-loop recursion, around the preconditioner scaled to the latest curvature."""
    if not history:
        return precondition(vector)
    vector, shares = vector.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(np.vdot(step, vector) / curvature)
        vector -= shares[-1] * change
    _, change, curvature = history[-1]
    vector = precondition(vector) * (curvature / float(np.vdot(change, precondition(change))))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        vector += (share - np.vdot(change, vector) / curvature) * step
    return vector


def _line_search(
    objective: Objective, point: Floats, loss: float, gradient: Floats, step: Floats
) -> tuple[Floats, float, Floats] | None:
    """Shorten `step` until it lowers the loss; give it with the loss and gradient at its end."""
    for _ in range(MAX_BACKTRACKS):
        slope = float(np.vdot(gradient, step))
        new_loss, new_gradient = objective(point + step)
        # Armijo's condition: the loss falls by a small share of what the slope promises.
        if new_loss <= loss + 1e-4 * slope + ROUNDING * loss:
            return step, new_loss, new_gradient
        # Try the bottom of the parabola through the two losses and the slope.
        parabola_minimum = -slope / (2 * (new_loss - loss - slope))
        step = step * min(0.5, max(0.1, parabola_minimum))
    return None
