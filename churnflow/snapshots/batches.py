"""Making the features a batch of customers at a time, on this machine or on a cluster's workers.

The store stays here. A worker is sent a batch's own cells, and so needs no table, disk or password.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Array
from churnflow.feature_names import Feature
from churnflow.progress import Progress
from churnflow.snapshots.features.blocks import Block
from churnflow.snapshots.features.events import Features
from churnflow.snapshots.features.purchases import PurchaseBlock
from churnflow.snapshots.labels.base import Cohort, Labeller, Plan
from churnflow.snapshots.timeline import Rows
from churnflow.threads import Map


@dataclass(frozen=True, eq=False)
class Batch:
    cohort: Cohort
    cells: list[Any]
    """What each block's features are made of."""


@dataclass(frozen=True, eq=False)
class FinishedBatch:
    cohort: Cohort
    features: list[list[tuple[Feature, Array | pd.Series]]]
    """Each block's features, with their values in the cohort's rows."""


def finished_batches(
    labeller: Labeller,
    plan: Plan,
    blocks: Sequence[Block | PurchaseBlock],
    progress: Progress,
    spread: Map,
) -> Iterator[FinishedBatch]:
    """Yield the batches that have rows, in order of customer."""

    def batches() -> Iterator[Batch]:
        progress.begin("Making features", len(labeller.customers.ids))
        for customers in labeller.customers.batches(len(plan.cutoffs)):
            cohort = labeller.cohort(customers, plan)
            if len(cohort.rows):
                yield Batch(cohort, [block.cells_of(customers) for block in blocks])
            progress.advance(len(customers))

    return spread(partial(_finished, [block.features for block in blocks]), batches())


def _finished(blocks: Sequence[Callable[[Any, Rows], Features]], batch: Batch) -> FinishedBatch:
    features = [
        [(feature, _rounded(values)) for feature, values in features_of(cells, batch.cohort.rows)]
        for features_of, cells in zip(blocks, batch.cells, strict=True)
    ]
    return FinishedBatch(batch.cohort, features)


def _rounded(values: Array | pd.Series) -> Array | pd.Series:
    """A Series was copied from the user's table, and so stays as it is."""
    return values.round(4) if isinstance(values, np.ndarray) else values
