"""Under-sampling of stayers, by imbalanced-learn's protocol."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from churnflow.arrays import Array, Ints, Mask
from churnflow.errors import InputError
from churnflow.metrics.checks import as_labels, as_share, column_positions, is_binary
from churnflow.sampling.balanced import Seed, as_table, cube


@dataclass(eq=False, repr=False)
class UnderSampler(BaseEstimator):
    """Keep every churner, and draw stayers at random until churners are `rate` of the rows.

    The churner is 1 among 0/1 or -1/1, True among booleans, and otherwise the rarer label. Sample
    training rows only, never test rows.

    >>> UnderSampler(rate=0.5).fit_resample([[1], [2], [3], [4]], [0, 0, 0, 1])[1]
    [0, 1]

    Parameters
    ----------
    rate : the churners' share of the sample. One at or below their present share keeps every row.
    random_state : the seed of the draw.

    Attributes
    ----------
    sample_indices_ : the positions of the rows that were kept.
    """

    rate: float = 0.3
    random_state: Seed = 0

    def choose(self, X: Any, y: ArrayLike) -> Ints:
        """The sorted positions of the rows to keep. It leaves the sampler unchanged."""
        rate = as_share(self.rate, "rate")
        kept = _churners(as_labels(y, "y"))
        wanted = int(np.clip(np.rint(kept.sum() * (1 - rate) / rate), 1, (~kept).sum()))
        kept[self._draw(X, ~kept, wanted)] = True
        return np.flatnonzero(kept)

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Set `sample_indices_`."""
        as_labels(y, "y", X.shape[0] if hasattr(X, "shape") else len(X))
        self.sample_indices_ = self.choose(X, y)
        return self

    def fit_resample(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        """The kept rows of X and y, in the containers that they came in."""
        rows = self.fit(X, y).sample_indices_
        return _safe_indexing(X, rows), _safe_indexing(y, rows)

    def _draw(self, X: Any, stayed: Mask, wanted: int) -> Ints:
        """The positions of `wanted` of the rows that stayed."""
        rng = np.random.default_rng(self.random_state)
        return rng.permutation(np.flatnonzero(stayed))[:wanted]


@dataclass(eq=False, repr=False)
class CubeSampler(UnderSampler):
    """Under-sample so that the stayers who are kept have the same means as all stayers.

    A category is balanced on the shares of its 15 commonest levels, and a column with missing
    values on their share too. The balance fades as the sample's size nears the number of variables,
    so name `columns` on a table of many hundreds.

    >>> CubeSampler(rate=0.5).fit_resample([[0], [0], [1], [1], [7], [7]], [0, 0, 0, 0, 1, 1])[0]
    [[0], [1], [7], [7]]

    Parameters
    ----------
    rate, random_state : as in `UnderSampler`.
    columns : the balancing variables, by name or position, the most important first. None is all.
    """

    rate: float = 0.5
    _: KW_ONLY
    columns: Sequence[str | int] | None = None

    def _draw(self, X: Any, stayed: Mask, wanted: int) -> Ints:
        table = as_table(X)
        as_labels(stayed, "y", len(table))  # It checks that X and y are equally long.
        if self.columns is not None:
            names = [str(name) for name in table.columns]
            table = table.iloc[:, column_positions(self.columns, names, len(names), "columns")]
        return cube(table, np.where(stayed, wanted / stayed.sum(), 0), self.random_state)


def _churners(labels: Array) -> Mask:
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) != 2:
        raise InputError(
            f"Under-sampling needs two classes, churners and stayers, but y has {len(classes)}."
        )
    greater = codes == 1
    return np.asarray(greater if is_binary(classes) or greater.mean() <= 0.5 else ~greater)
