"""The model that is logged, registered and served."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import State
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.model.audience import Audience
from churnflow.model.ensemble import Ensemble
from churnflow.model.fingerprints import Fingerprints
from churnflow.model.forgetting import forget_customers
from churnflow.model.formats import FORMAT_VERSION, read_state, reporting_damage, write_state
from churnflow.model.outputs import Output, output_named
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.model.profile import ColumnProfile, typical_rows
from churnflow.model.scoring import request_days, score_chunk
from churnflow.notices import Notice
from churnflow.schema.schema import Schema

EXACT_FLOATS = 2**53


@dataclass(frozen=True, eq=False)
class Model:
    ensemble: Ensemble
    fingerprints: Fingerprints
    profiles: Sequence[ColumnProfile]
    policy: Policy
    test_metrics: Mapping[str, float]
    caveats: Sequence[Notice] = ()
    """What its test found against it. Whoever uses the model is told them again."""
    audience: Audience | None = None
    """If it learned only from the customers whom a list chose."""
    format_version: int = FORMAT_VERSION
    """The format that it was read from."""

    @property
    def output(self) -> Output:
        return self.ensemble.output

    @property
    def schema(self) -> Schema:
        return self.ensemble.schema

    @property
    def call_policy(self) -> CallPolicy | None:
        """The policy, if the model's list decides whom to call."""
        return self.policy if isinstance(self.policy, CallPolicy) else None

    def predict(self, frame: pd.DataFrame, as_of: date | str | None = None) -> pd.DataFrame:
        """Predictions for a raw table, in its row order and beside its id column.

        Dates are counted from a row's period, else from `as_of`, which is today by default.
        """
        raw, schema = RawTable.from_frame(frame), self.schema
        table = score_chunk(
            self.ensemble, raw, lambda raw: request_days(schema, raw, as_of)
        ).predictions
        if schema.id and (id := raw.find(schema.id)):
            table.insert(0, schema.id, _returned_ids(raw.cells[id]), allow_duplicates=True)
        return table.set_axis(frame.index)

    def warm_up(self) -> None:
        """Compile what predicting needs, so that no request waits for that."""
        self.ensemble.scores(typical_rows(self.profiles, 1))

    @property
    def sign(self) -> int:
        """-1 if an offer should prevent the positive label, and 1 if it should raise it."""
        return self.schema.treatment.sign if self.schema.treatment else -1

    @property
    def base_rate(self) -> float | None:
        """The real churn rate, if it was given one. Only then is its test's rate exact."""
        low, high = (self.test_metrics.get(f"churn_rate_{end}") for end in ("low", "high"))
        return low if low == high and "churners" in self.test_metrics else None

    def has_caveat(self, code: str) -> bool:
        return any(caveat.code == code for caveat in self.caveats)

    def ranks_like(self, other: Self) -> bool:
        """Whether two models that can be recalibrated differ by no more than that."""
        # Their blends were fitted, so equal ones do not come about twice.
        own, its = self.ensemble.blend, other.ensemble.blend
        return np.array_equal(own.weights, its.weights) and np.array_equal(own.offsets, its.offsets)

    def save(self, folder: Path) -> None:
        """The folder may be served and copied, so the fingerprints' hashes stay out of it."""
        state = {
            "task": self.output.key,
            "schema": self.schema.to_state(),
            "promise": dict(self.test_metrics),
            "policy": self.policy.to_state(),
            "profiles": [profile.to_state() for profile in self.profiles],
            "caveats": [[caveat.code, caveat.text] for caveat in self.caveats],
            "audience": self.audience.to_state() if self.audience else None,
            "fingerprints": self.fingerprints.to_state(),
            "ensemble": self.ensemble.to_state(),
        }
        if self.format_version < 4:
            forget_customers(state, self.format_version)
        write_state(folder, state)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reporting_damage():
            return cls._from_state(read_state(folder))

    @classmethod
    def _from_state(cls, state: State) -> Self:
        schema = Schema.from_state(state["schema"])
        output = output_named(state["task"])
        return cls(
            Ensemble.from_state(output, schema, state["ensemble"]),
            Fingerprints.from_state(state["fingerprints"]),
            [ColumnProfile.from_state(profile) for profile in state["profiles"]],
            output.restore_policy(state["policy"], schema.classes),
            state["promise"],
            [Notice(code, text, lasting=True) for code, text in state["caveats"]],
            Audience.from_state(state["audience"]) if state["audience"] else None,
            format_version=state["format_version"],
        )


def _returned_ids(ids: pd.Series) -> pd.Series:
    """One null among a request's whole numbers makes floats of them all, before they get here."""
    if ids.dtype.kind == "f":
        if (ids.abs() >= EXACT_FLOATS).any():
            raise InputError(
                f"The ids in {ids.name!r} arrived as floating-point numbers, which cannot hold so"
                " many digits. A null among whole numbers has that effect. Send the ids as text."
            )
        if ids.hasnans and (ids.dropna() % 1 == 0).all():
            ids = ids.astype("Int64")
    return ids.astype(object).where(ids.notna(), None) if ids.hasnans else ids
