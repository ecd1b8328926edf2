"""Row weights that undo the over-sampling of churners."""

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Floats
from churnflow.metrics.checks import as_churners, as_outcomes, as_share


def class_weights(y: ArrayLike, base_rate: float | None) -> Floats:
    """One weight a row, with mean 1, under which the churn rate is `base_rate`.

    >>> class_weights([1, 0], base_rate=0.1).tolist()
    [0.2, 1.8]
    """
    if base_rate is None:
        return np.ones(len(as_outcomes(y)))
    real_rate = as_share(base_rate, "base_rate")
    churned = as_churners(y)
    rate = float(churned.mean())
    return np.where(churned, real_rate / rate, (1 - real_rate) / (1 - rate))
