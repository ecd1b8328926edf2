"""Other models beside ours on the holdout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.data.later_tables import dataset_like
from churnflow.data.seen_rows import seen_rows
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.notices import Notice
from churnflow.options.run import RunOptions
from churnflow.report.content import Section, Table
from churnflow.stats.paired import difference_interval, paired_test
from churnflow.target import minority_rows
from churnflow.tasks import Task
from churnflow.text import p_is
from churnflow.training.foreign import UNKNOWN_ROWS, ForeignModel
from churnflow.training.gate import why_incomparable

HEADINGS = {"model": "Model", "rows": "Rows", "auc": "Its AUC", "difference": "Our lead"}
HEADINGS |= {"difference_low": "95% from", "difference_high": "95% to", "p_value": "p"}


@dataclass(frozen=True, eq=False)
class Rival:
    name: str
    scores: Floats
    fresh: Mask
    """The holdout's rows that it is not known to have seen."""
    warnings: Sequence[Notice] = ()
    fair: bool = True
    """False if it has probably been trained on the holdout, so that its lead shows nothing."""

    @classmethod
    def of(
        cls,
        name: str,
        model: Model | ForeignModel,
        task: Task,
        split: HoldoutSplit,
        raw: RawTable,
        options: RunOptions,
    ) -> Self:
        """`raw` is the table that the holdout was taken from."""
        test = split.test
        if not task.is_classifier:
            raise InputError(f"--against compares AUCs, so it cannot go with the task {task.name}.")
        raw = raw.at(test.lines)
        if isinstance(model, ForeignModel):
            scores = model.scores(task, raw, test, options)
            text = UNKNOWN_ROWS.format(name)
            if split.random:
                text += " The holdout is a random fifth, so give --test or --time."
            warnings = [Notice("unknown_training_rows", text)]
            return cls(name, scores, np.ones(len(test), bool), warnings, fair=not split.random)
        if problem := why_incomparable(model, task.output, test.schema, raw):
            raise InputError(f"--against: {name} {problem}")
        own = dataset_like(
            raw,
            replace(model.schema, treatment=None),
            options,
            (),
            None if options.test else options.as_of,
        )
        seen = seen_rows(model.fingerprints, own)
        if seen.any() and not model.fingerprints.known:
            raise InputError(
                f"--against: this store has no record of the rows that {name} was trained on. Work"
                " in the store that has its run, or test on a period after its labels ended."
            )
        if minority_rows(test.y[~seen]) < 2:
            raise InputError(f"--against: {name} was trained on the holdout. Give a later --test.")
        return cls(name, model.ensemble.scores(own.X), ~seen)

    def figures(self, tested: HoldoutEvaluation) -> dict[str, Any]:
        """`difference` is our AUC less its."""
        ours, its = (
            HoldoutEvaluation(tested.scoring, rows.take(self.fresh)).influences["auc"]
            for rows in (tested.rows, replace(tested.rows, scores=self.scores))
        )
        test, (low, high) = paired_test(ours, its), difference_interval(ours, its)
        values = self.name, int(self.fresh.sum()), its.estimate, test.difference, low, high
        return dict(zip(HEADINGS, (*values, test.pvalue), strict=True))


def rivals_section(table: pd.DataFrame, rivals: Sequence[Rival]) -> Section:
    sentences = []
    for each, rival in zip(table.itertuples(), rivals, strict=True):
        relation = "cannot be told from"
        if not rival.fair and (each.difference < 0 or each.p_value >= ALPHA):
            sentences.append(
                f"It cannot be compared with {each.model}, whose AUC of {each.auc:.3f} may come"
                " from having been trained on these rows."
            )
            continue
        if each.p_value < ALPHA:
            relation = f"is significantly {'better' if each.difference > 0 else 'worse'} than"
        sentences.append(
            f"It {relation} {each.model}, whose AUC is {each.auc:.3f}"
            f" ({each.difference:+.3f}, {p_is(each.p_value)})."
        )
    caption = "Rows that a model is known to have been trained on are left out of its comparison."
    shown = Table("against", "On the same holdout rows", table.rename(columns=HEADINGS), caption)
    return Section("Beside other models", " ".join(sentences), [shown])
