"""An estimator's levels, which do not depend on the type or the case that a table gives them."""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.schema.levels import RARE, Levels, level_key

UNSEEN = -1


def levels_of(column: pd.Series) -> list[str]:
    """The column's levels, in an order that ignores case: seeded learners draw by position.

    >>> levels_of(pd.Series(["Gold", "basic", 1, 1.0, True, None]))
    ['1', 'basic', 'Gold']
    """
    cells = column.array
    if isinstance(cells, pd.Categorical):
        # A missing cell's code is -1. This is several times as fast as `unique`.
        rows = np.bincount(cells.codes.astype(int) + 1, minlength=1)[1:]
        present = list(compress(cells.categories.tolist(), rows))
    else:
        present = column.dropna().unique().tolist()
    return sorted(set(map(_text, present)), key=lambda text: (level_key(text), text))


def level_codes(column: pd.Series, levels: Sequence[str], *, literal: bool) -> Floats:
    """Each cell's position in `levels`, else that of RARE, else UNSEEN. A missing one is NaN.

    A cell that is not among them as it is written is looked up as a later file's would be. With
    `literal`, only its `str` counts.
    """
    cells = column.array if isinstance(column.array, pd.Categorical) else pd.Categorical(column)
    positions = {level: position for position, level in enumerate(levels)}
    texts = list(map(str if literal else _text, cells.categories.tolist()))
    if not literal and (others := set(texts) - positions.keys()):
        known = _known(tuple(levels))
        positions |= {text: at for text in others if (at := known.position(text)) is not None}
    unknown = positions.get(RARE, UNSEEN)
    codes = [positions.get(text, unknown) for text in texts]
    # pandas gives a missing cell the code -1, which picks the NaN appended here.
    return np.asarray(np.array([*codes, np.nan])[cells.codes])


def _text(level: Any) -> str:
    """A level's text. Equal numbers share one, since a blank turns integers into floats."""
    if isinstance(level, str):
        return str(level)
    if isinstance(level, float | np.floating | Decimal):
        return str(int(level) if float(level).is_integer() else float(level))
    return str(int(level) if isinstance(level, bool | np.bool_) else level)


@lru_cache
def _known(levels: tuple[str, ...]) -> Levels:
    """The lookup of these levels, cached since reasons read the same columns hundreds of times."""
    return Levels(levels)
