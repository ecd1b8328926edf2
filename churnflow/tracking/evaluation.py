"""Lift, gains, EMPC and an AUC interval for any two-class MLflow model."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.models.evaluation.base import EvaluationResult
from pydantic import Field

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.metrics.profit import empc
from churnflow.metrics.ranking import gain, lift
from churnflow.options import money
from churnflow.options.base import Options, Share
from churnflow.options.config import resolve
from churnflow.schema.classes import class_codes, learn_classes
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.tracking.foreign import raw_model
from churnflow.tracking.runs import Run

DECILES = np.arange(1, 11) / 10


class EvaluatorConfig(Options):
    """The keys of `evaluator_config`. The costs have the names that they have in `empc`."""

    positive: str | None = None
    base_rate: Share | None = None
    clv: float = money.VALUE
    d: float = Field(money.OFFER_COST, ge=0)
    f: float = Field(money.CONTACT_COST, ge=0)


def evaluate_classifier(
    *,
    dataset: Any,
    run_id: str,
    evaluator_config: dict[str, Any],
    model: Any = None,
    model_id: str | None = None,
    predictions: str | None = None,
    **_: Any,
) -> EvaluationResult:
    """Measure the model, or the predictions in `dataset`, and log the table of gains."""
    # pos_label is the name that MLflow's own evaluator reads.
    given = {"positive": evaluator_config.get("pos_label")} | evaluator_config
    given = {k: str(v) for k, v in given.items() if k != "pos_label" and v is not None}
    config = resolve(EvaluatorConfig, given)
    labels = _labels(dataset.labels_data)
    classes = learn_classes(labels, config.positive, any_positive=False, yes_is_positive=True)
    if len(classes) != 2:
        raise InputError(f"The churnflow evaluator needs two classes, and found {len(classes)}.")
    y = class_codes(labels, classes)
    scores = _churn_scores(model, dataset, classes, predictions)
    y, scores, real_rate = y[y >= 0], scores[y >= 0], config.base_rate

    rows = ScoredRows(Target(y), scores, float(y.mean()), base_rate=real_rate)
    tested = HoldoutEvaluation(CHURN, rows)
    profit = empc(y, scores, clv=config.clv, d=config.d, f=config.f, base_rate=real_rate)
    gains = pd.DataFrame({"depth": DECILES})
    for metric in (gain, lift):
        gains[metric.__name__] = [metric(y, scores, each, base_rate=real_rate) for each in DECILES]
    low, high = tested.influences["auc"].interval()
    metrics = tested.metrics | {"auc_low": low, "auc_high": high}
    metrics |= {f"gain_{100 * row.depth:.0f}": row.gain for row in gains[:5].itertuples()}
    metrics |= {"empc": profit.profit, "empc_fraction": profit.fraction}

    client = MlflowClient()
    client.log_text(run_id, gains.to_csv(index=False), "churnflow/gains.csv")
    if model_id is None:  # MLflow logs the metrics itself only when it can link them to a model
        Run(client, run_id, "", "").log(metrics)
    return EvaluationResult(metrics, {})


def _labels(labels: Any) -> RawColumn:
    table = RawTable.from_frame(pd.DataFrame({"targets": list(labels)}), "the data")
    return RawColumn(table, "targets")


def _churn_scores(model: Any, dataset: Any, classes: tuple[str, ...], column: str | None) -> Floats:
    classifier = raw_model(model)
    if model is None:
        output = dataset.predictions_data
    elif hasattr(classifier, "predict_proba"):
        churner = class_codes(_labels(classifier.classes_), classes).argmax()
        output = classifier.predict_proba(dataset.features_data)[:, churner]
    else:
        output = model.predict(dataset.features_data)

    if isinstance(output, pd.DataFrame) and (column or "probability") in output:
        output = output[column or "probability"]
    table = np.asarray(output).reshape(len(dataset.labels_data), -1)
    labels = pd.Series(dataset.labels_data).dropna().drop_duplicates().sort_values()
    # A model gives the score alone, or one column a label in sorted order.
    position = {1: 0, 2: int(class_codes(_labels(labels), classes).argmax())}.get(table.shape[1])
    if position is None or table.dtype.kind not in "fiub":
        raise InputError(
            "The churnflow evaluator needs one churn score a row. Have the model return"
            " probabilities, or name their column in `predictions`."
        )
    return table[:, position].astype(float)
