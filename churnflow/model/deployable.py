"""The model that is logged, registered and served, and the files that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.reading import Export
from churnflow.data.schema import Schema
from churnflow.errors import InputError
from churnflow.evaluation.states import join_state, split_state
from churnflow.model.calling import CallPolicy
from churnflow.model.ensemble import Ensemble
from churnflow.model.profile import ColumnProfile

FORMAT_VERSION = 2

DESCRIPTION, ARRAYS = "model.json", "arrays.npz"


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    ensemble: Ensemble
    fingerprints: Array
    """Of the rows that may never test this model."""
    profiles: Sequence[ColumnProfile]
    policy: CallPolicy | None
    """None with more than two classes."""
    promise: Mapping[str, float]
    """Its figures on the untouched rows."""

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Predictions for a raw table, in its row order and beside its id column."""
        export = Export.from_frame(frame)
        table = self.tabulate(self.ensemble.scores(self.schema.features_of(export)))
        if self.schema.id and (id := export.find(self.schema.id)):
            table.insert(0, self.schema.id, export.cells[id].array, allow_duplicates=True)
        return table.set_axis(frame.index)

    def tabulate(self, scores: Floats) -> pd.DataFrame:
        if scores.ndim == 1:
            return pd.DataFrame({"probability": scores, "rank": ranks(scores)})
        table = pd.DataFrame(scores, columns=self.probability_columns)
        table.insert(0, "prediction", np.array(self.schema.classes)[scores.argmax(axis=1)])
        return table

    @property
    def churn(self) -> bool:
        return len(self.schema.classes) == 2

    @property
    def probability_columns(self) -> list[str]:
        return ["probability"] if self.churn else [f"probability_{c}" for c in self.schema.classes]

    def has_seen(self, dataset: Dataset) -> Mask:
        return np.isin(dataset.fingerprints, self.fingerprints)

    def save(self, folder: Path) -> None:
        text, arrays = split_state(
            {
                "format_version": FORMAT_VERSION,
                "schema": self.schema.to_state(),
                "promise": dict(self.promise),
                "policy": self.policy and asdict(self.policy),
                "profiles": [profile.to_state() for profile in self.profiles],
                "fingerprints": self.fingerprints,
                "ensemble": self.ensemble.to_state(),
            }
        )
        contents: dict[str, Any] = arrays
        folder.mkdir(parents=True, exist_ok=True)
        (folder / DESCRIPTION).write_text(text, encoding="ascii")
        np.savez(folder / ARRAYS, **contents)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / ARRAYS) as arrays:
            state = join_state((folder / DESCRIPTION).read_bytes(), arrays)
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This model is stored in format {state['format_version']}, and this churnflow"
                f" reads up to format {FORMAT_VERSION}. Upgrade churnflow."
            )
        return cls(
            Schema.from_state(state["schema"]),
            Ensemble.from_state(state["ensemble"]),
            state["fingerprints"],
            [ColumnProfile(**profile) for profile in state["profiles"]],
            state["policy"] and CallPolicy(**state["policy"]),
            state["promise"],
        )


def ranks(scores: Floats) -> Array:
    """1 for the highest score. Ties go by row order."""
    return np.argsort(np.argsort(-scores, kind="stable")) + 1
