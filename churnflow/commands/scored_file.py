"""The file to score, as one model reads it.

It is held a chunk at a time, and so read up to three times: for the reference day of its dates, for
the scores, and for the reasons.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from churnflow.arrays import Floats
from churnflow.data.dataset import read_extra_columns
from churnflow.errors import InputError
from churnflow.evaluation.workers import workers_for
from churnflow.inspection.reasons import effects, reasons
from churnflow.io import headers
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_chunks
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.model.listing import KEY, MODEL, PERIOD, ROW, SCORED_ON
from churnflow.monitoring.drift import DriftDetector
from churnflow.options.registry import ScoreOptions
from churnflow.progress import Progress
from churnflow.schema.columns import keys_of, times_of
from churnflow.schema.file_days import FileDays
from churnflow.schema.rounding import id_column
from churnflow.threads import in_threads

EXPLAINED_AT_ONCE = 4000

Chunk = tuple[int, RawTable]
"""The place of its first row in the file, and its cells."""


@dataclass(eq=False)
class ScoredFile:
    model: Model
    options: ScoreOptions
    progress: Progress
    notes: list[str] = field(default_factory=list)
    blanks: Counter[str] = field(default_factory=Counter)
    """Of the policy's value columns."""
    period_error: InputError | None = None
    """Unreadable periods matter only if ids turn out to repeat."""

    def __post_init__(self) -> None:
        features = self.model.schema.features
        allowed = headers.require(self.options.allow_drift, features, "--allow-drift: the model")
        self.drift = DriftDetector([p for p in self.model.profiles if p.name not in allowed])

    @cached_property
    def days(self) -> FileDays | None:
        schema, options = self.model.schema, self.options
        if schema.relative_dates is None:
            return None
        chunks = self._chunks("Reading the dates of")
        return FileDays(schema, (schema.dates_of(raw, options) for _, raw in chunks), options.as_of)

    def scored(self) -> Iterator[pd.DataFrame]:
        """Each chunk's rows of the list, indexed by their places in the file."""
        with workers_for(self.model.ensemble.scores, self.options) as (predict, jobs):
            work = partial(self._scored, predict, self.days)
            for X, table, values in in_threads(work, self._chunks("Scoring"), jobs):
                self.drift.see(X)
                self.blanks.update({name: int(np.isnan(v).sum()) for name, v in values.items()})
                yield table

    def reasons(self, listed: pd.Index) -> pd.DataFrame:
        model, count, parts = self.model, self.options.reasons, []
        column = model.task.explained.column
        explain = partial(
            effects, model.ensemble.explained, profiles=model.profiles, risk_class=column
        )
        with workers_for(explain, self.options) as (effects_of, jobs):

            def worded(X: pd.DataFrame) -> pd.DataFrame:
                return reasons(effects_of(X), X, model.schema, model.profiles, count)

            self.progress.begin("Finding reasons", len(listed))
            for part in in_threads(worded, self._batches(listed), jobs):
                parts.append(part)
                self.progress.advance(len(part))
        return pd.concat(parts)

    def _batches(self, listed: pd.Index) -> Iterator[pd.DataFrame]:
        """The features of the listed rows. Those of several chunks are explained together."""
        held: list[pd.DataFrame] = []
        for first, raw in self._chunks():
            X = self._features(self.days, first, raw)
            held.append(X[X.index.isin(listed)])
            while sum(map(len, held)) > EXPLAINED_AT_ONCE:
                X = pd.concat(held)
                held = [X.iloc[EXPLAINED_AT_ONCE:]]
                yield X.iloc[:EXPLAINED_AT_ONCE]
        yield pd.concat(held)

    def _chunks(self, stage: str | None = None) -> Iterator[Chunk]:
        schema, policy, options = self.model.schema, self.model.policy, self.options
        wanted = [*schema.features, *policy.value_columns, *filter(None, [options.id])]
        progress, first, done = self.progress if stage else Progress(), 0, 0.0
        progress.begin(f"{stage} {options.data.name}", 1)
        for raw in read_chunks(
            options.data, options, [*wanted, *options.carry], schema.day_columns
        ):
            self.notes += [note for note in raw.notes if note not in self.notes]
            yield first, raw
            progress.advance(raw.share_read - done)
            first, done = first + len(raw), raw.share_read

    def _features(self, days: FileDays | None, first: int, raw: RawTable) -> pd.DataFrame:
        schema = self.model.schema
        X = schema.features_of(raw, self.options)
        X.index += first
        return schema.count_dates(X, days.of(raw, self.options)) if days else X

    def _scored(
        self, predict: Callable[[pd.DataFrame], Floats], days: FileDays | None, chunk: Chunk
    ) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Floats]]:
        model, raw, X = self.model, chunk[1], self._features(days, *chunk)
        values = read_extra_columns(raw, X, model.policy.value_columns, self.options)
        predictions = model.task.tabulate(predict(X), model.schema.classes)
        table = self._with_own_columns(model.policy.annotate(predictions, values), raw)
        period = model.schema.period
        if self.options.id and period and raw.find(period.name):
            try:
                table[PERIOD] = times_of(raw, period.name, self.options, period)[1]
            except InputError as error:
                self.period_error = self.period_error or error
        return X, table.set_axis(X.index), values

    def _with_own_columns(self, table: pd.DataFrame, raw: RawTable) -> pd.DataFrame:
        options, time = self.options, self.model.schema.time
        own = {*table, MODEL, SCORED_ON, *(f"reason_{n + 1}" for n in range(options.reasons))}
        if options.id in own:
            raise InputError(
                f"The list has a column {options.id!r} of its own. Rename the id column."
            )
        # A campaign is joined to its outcomes by the period too.
        period = [time] if options.control and time and raw.find(time) else []
        for name in reversed(dict.fromkeys(raw.require([*options.carry, *period]))):
            if headers.find(name, [*own, ROW]):
                raise InputError(
                    f"The list has a column {name!r} of its own. Rename it to --carry it."
                )
            if not (options.id and raw.find(options.id) == name):
                table.insert(0, name, _carried(raw, name))
        if options.id:
            ids = id_column(raw, options.id)
            table.insert(0, options.id, pd.array(ids.written.take(ids.codes), dtype="str"))
            table[KEY] = pd.array(keys_of(ids.written).take(ids.codes), dtype="str")
        return table


def _carried(raw: RawTable, name: str) -> ExtensionArray:
    """Bytes are spelled as an id's are."""
    if raw.cells[name].dtype.type is not bytes:
        return raw.cells[name].array
    cells = RawColumn(raw, name)
    return pd.array(cells.written.take(cells.codes), dtype="str")
