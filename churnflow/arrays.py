"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]

State: TypeAlias = dict[str, Any]
"""What a stored model keeps of one part: nested JSON values and numeric arrays, nothing else."""


def read_only(values: Floats) -> Floats:
    """Return contiguous floats that cannot be written, without a copy if they are pandas' own.

    A kernel is compiled anew for each layout of its arguments, so it is given only this one.
    """
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view
