"""A classifier that somebody else made, as a rival of ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.io.raw_column import RawColumn, text_of
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.classes import class_position
from churnflow.schema.columns import times_of
from churnflow.schema.holdings import without_owned
from churnflow.schema.infer import measurement_of
from churnflow.tasks import Task

UNKNOWN_ROWS = "The training rows of {} are unknown. If it has seen these rows, it is optimistic."


@dataclass(frozen=True, eq=False)
class ForeignModel:
    name: str
    predict: Callable[[pd.DataFrame], Any]
    """Gives one score a row, or a column of probabilities for each class."""
    inputs: Mapping[str, str | None]
    """Each column that it takes, with its dtype where the model states one. Empty if unknown."""
    labels: Sequence[object] | None = None

    def scores(self, task: Task, raw: RawTable, rows: Dataset, options: FileOptions) -> Floats:
        """Its scores of the rows of `raw`, which `rows` holds typed and labelled."""
        schema = rows.schema
        table, is_assumed = self._by_class(
            self._output(raw, schema.target, options), schema.classes
        )
        scores = task.output.to_scores(without_owned(table, schema.holdings(rows.X)))
        if not is_assumed:
            return scores
        tested = HoldoutEvaluation(task, ScoredRows(rows.target, scores, 0.5, rows.groups))
        auc = tested.influences["auc"]
        if auc.interval(0.999)[1] < 0.5:  # it would lose every test for that alone
            raise InputError(
                f"{self.name} has an AUC of {auc.estimate:.2f}, so its classes seem to be in"
                f" another order than {list(schema.classes)}. Train it on those labels."
            )
        return scores

    def _output(self, raw: RawTable, target: str, options: FileOptions) -> Array:
        inputs = self.inputs or dict.fromkeys(name for name in raw.cells if name != target)
        # LightGBM stores a name with underscores for its spaces.
        spaced = {name.replace(" ", "_"): name for name in raw.cells}
        inputs = {n if raw.find(n) else spaced.get(n, n): kind for n, kind in inputs.items()}
        try:
            frame = pd.DataFrame({n: _typed(raw, n, kind, options) for n, kind in inputs.items()})
            output = self.predict(frame)
            if isinstance(output, pd.DataFrame) and "probability" in output:
                output = output["probability"]
            return np.asarray(output).reshape(len(raw), -1)
        except Exception as error:  # noqa: BLE001 - it is another's code
            cause = str(error).strip().rpartition("Error: ")[2][:300]
            raise InputError(f"{self.name} cannot score {raw.name}: {cause}") from None

    def _by_class(self, table: Array, classes: tuple[str, ...]) -> tuple[Floats, bool]:
        """A column for each class, and whether their order had to be assumed."""
        if table.dtype.kind != "f" or not np.isfinite(table).all():
            raise InputError(
                f"{self.name} gives labels or blanks, and an AUC needs probabilities. Log it so"
                " that it returns those."
            )
        table = np.column_stack([1 - table, table]) if table[0].size == 1 else table
        labels = range(table[0].size) if self.labels is None else self.labels
        places = [class_position(text_of(label), classes) for label in labels]
        if set(places) == set(range(len(classes))):
            in_our_order = table[:, np.argsort(np.array(places))]
            return np.asarray(in_our_order, dtype=float), self.labels is None
        if list(labels) == list(range(len(classes))):  # coded, as churnflow codes them
            return np.asarray(table, dtype=float), True
        raise InputError(f"{self.name} predicts {list(map(str, labels))}, not {list(classes)}.")


def _typed(raw: RawTable, name: str, dtype: str | None, options: FileOptions) -> pd.Series:
    """A column as pandas would read it, as the model's maker most likely did, in any notation."""
    cells = RawColumn(raw, name)
    if dtype and dtype.startswith("datetime"):
        return pd.Series(pd.to_datetime(times_of(raw, name, options)[1], unit="D"))
    text = pd.Series(cells.written.to_pylist()).to_csv()
    values = pd.read_csv(StringIO(text), dtype=str if dtype == "str" else None).iloc[:, 1]
    found = measurement_of(cells) if dtype not in ("str", "category") else None
    if found and found[0].notation.kind == "number":
        numbers = pd.Series(found[0].values(found[0].choose(options, {})))
        values = values if values.dtype.kind == "i" and numbers.eq(values).all() else numbers
    values = values.take(cells.codes).reset_index(drop=True)
    return values.astype(dtype) if dtype and dtype != "str" and not values.hasnans else values
