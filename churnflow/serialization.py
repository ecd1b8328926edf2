"""A nested state as JSON and named arrays, so that neither the cache nor a model needs pickle."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from churnflow.arrays import Array, State

ARRAY = "$array"


def split_state(state: State) -> tuple[str, dict[str, Array]]:
    """JSON in which each array has given way to `{"$array": name}`, and the arrays by name."""
    arrays: dict[str, Array] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"A state holds JSON values and numeric arrays, not {value!r}.")
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {ARRAY: name}

    return json.dumps(state, default=set_aside), arrays


def join_state(text: str | bytes, arrays: Mapping[str, Array]) -> State:
    state: State = json.loads(
        text, object_hook=lambda node: arrays[node[ARRAY]] if node.keys() == {ARRAY} else node
    )
    return state
