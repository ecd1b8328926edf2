"""A typed, audited and labelled table: what every study starts from."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Hashes, Ints, Mask
from churnflow.data.audit import Audit
from churnflow.data.hashing import column_bits
from churnflow.schema.personal import with_rare_pooled
from churnflow.schema.schema import Schema
from churnflow.target import Target

ROW_ARRAYS = (
    *("groups", "customer_hashes", "id_hashes", "times", "label_ends"),
    *("value_hashes", "prefix_hashes", "lines"),
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array has one entry a row of `X`."""

    X: pd.DataFrame
    target: Target
    schema: Schema
    name: str
    source: str | None
    """The file's resolved path. None for a DataFrame."""
    audit: Audit
    """Of the whole file, also after `take`."""
    groups: Ints | None
    """Rows with one code must stay on one side of a split."""
    customer_hashes: Hashes | None
    """Of the group, else of the id: the same every month, so the holdout keeps its customers."""
    id_hashes: Hashes | None
    times: Floats | None
    """Days since 1970, or the period's own number."""
    label_ends: Floats | None
    """The time before which each label's outcome happened."""
    extra_columns: dict[str, Floats]
    """Columns of numbers that were asked for, whether or not they are features."""
    value_hashes: Hashes
    """Of each row's features as they were written."""
    prefix_hashes: Hashes | None
    """Without an id: of the row and all above it, which tells equal rows of one file apart."""
    lines: Ints
    """Where each row is in its file."""
    segments: dict[str, pd.Categorical]
    """By the columns of --by."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def y(self) -> Array:
        """The target's values."""
        return self.target.values

    @cached_property
    def digest(self) -> str:
        """Identifies the typed rows, labels, groups and times, however the file was saved.

        The levels' spellings count, since a model that is cached under it knows them by those.
        """
        digest = hashlib.sha256(json.dumps([self.schema.kinds, self.schema.classes]).encode())
        digest.update(json.dumps(self.schema.owned).encode() if self.schema.owned else b"")
        for _, column in self.X.items():
            digest.update(column_bits(column).astype("<u8", copy=False).data)
            if isinstance(column.dtype, pd.CategoricalDtype):
                digest.update(json.dumps(column.cat.categories.tolist()).encode())
        if not self.target.is_class:
            digest.update(self.y.astype("<f8").tobytes())
        if self.target.entry is not None:
            digest.update(self.target.entry.astype("<f8").tobytes())
        for values in (self.target.strata(), self.groups, self.times, self.label_ends):
            digest.update(b"none" if values is None else values.astype("<f8").tobytes())
        return digest.hexdigest()[:32]

    @property
    def row_hashes(self) -> Hashes:
        """Recognises a row in another file: by its id, else by its values."""
        return self.value_hashes if self.id_hashes is None else self.id_hashes

    @property
    def customers(self) -> int:
        """How many different customers the rows are about."""
        weight = self.target.weight
        offered = 0 if weight is None else int(weight.sum()) - len(self)
        return offered + (len(self) if self.id_hashes is None else len(pd.unique(self.id_hashes)))

    @property
    def untreated(self) -> Mask:
        return ~self.target.treated

    def whole(self) -> Self:
        """The population as it was before a campaign, with each control repeated."""
        if self.target.weight is None:
            return self
        rows = np.repeat(np.arange(len(self)), self.target.weight)
        # The copies of a row are one customer, or every interval would be too narrow.
        groups = rows if self.groups is None else self.groups[rows]
        return replace(self.take(rows).unweighted(), groups=groups)

    @property
    def closed_periods(self) -> Floats:
        """The periods whose outcomes are all in. Only a snapshot with durations has others."""
        assert self.times is not None
        durations = self.schema.durations
        if durations is None or durations.label_horizon is None:
            return np.unique(self.times)
        return np.unique(self.times[self.y >= durations.span])

    def as_known_on(self, day: float) -> Self:
        """A snapshot's durations as they stood before a day, without the rows that had none yet.

        Any other label is whole or not known at all, and stays as it is.
        """
        durations = self.schema.durations
        if durations is None or durations.label_horizon is None or self.times is None:
            return self
        days = day - durations.grace - self.times
        begun = days > 0
        if self.label_ends is None or not begun.any():
            return self
        rows, ends = self.take(begun), np.minimum(self.label_ends[begun], day)
        limits = durations.in_mean_months(self.times[begun], days[begun])
        return replace(rows, target=rows.target.censored_at(limits), label_ends=ends)

    def without_features(self) -> Self:
        """With an empty `X`, so that its memory can be freed, and the same digest."""
        rest = replace(self, X=pd.DataFrame(index=self.X.index))
        vars(rest)["digest"] = self.digest
        return rest

    def unweighted(self) -> Self:
        return replace(self, target=replace(self.target, weight=None))

    def take(self, rows: Array) -> Self:
        """Some of the rows, by position or by mask."""
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        return replace(
            self,
            X=self.X.iloc[rows].reset_index(drop=True),
            target=self.target.take(rows),
            extra_columns={name: values[rows] for name, values in self.extra_columns.items()},
            segments={name: values[rows] for name, values in self.segments.items()},
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )

    def followed_by(self, more: Self) -> Self:
        """With the rows of a file that was read like this one. What only one has is lost."""
        arrays: dict[str, Any] = {}
        for name in ROW_ARRAYS:
            parts = getattr(self, name), getattr(more, name)
            arrays[name] = None if any(part is None for part in parts) else np.concatenate(parts)
        hashes = arrays["customer_hashes"]
        arrays["groups"] = None if hashes is None else pd.factorize(hashes)[0]
        X = pd.concat([self.X, with_rare_pooled(more.X, self.schema.columns)], ignore_index=True)
        X = X.astype(dict.fromkeys(self.X.select_dtypes("category"), "category"))
        extra = {n: np.r_[own, more.extra_columns[n]] for n, own in self.extra_columns.items()}
        target = self.target.followed_by(more.target)
        return replace(self, X=X, target=target, extra_columns=extra, segments={}, **arrays)
