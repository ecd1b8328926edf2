"""Loading a model that churnflow did not make. That runs its code."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow import MlflowClient

from churnflow.errors import InputError
from churnflow.model.deployable import Model
from churnflow.redaction import without_secrets
from churnflow.tracking.folders import ForeignModelError
from churnflow.tracking.models import download_model, load_model
from churnflow.tracking.store import quietened
from churnflow.training.foreign import ForeignModel

DTYPES = {"string": "str", "datetime": "datetime64[ns]", "binary": "str"}


def load_any_model(client: MlflowClient, uri: str) -> Model | ForeignModel:
    """Return the model at `uri`, whoever made it."""
    with suppress(ForeignModelError):
        return load_model(client, uri).model
    name = without_secrets(uri, uri)
    with tempfile.TemporaryDirectory() as temporary, quietened():
        folder = download_model(client, uri, Path(temporary))
        try:
            loaded = mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
        except Exception as error:  # noqa: BLE001 - it is another's code
            raise InputError(f"{name} cannot be loaded here: {error}") from None
    return _foreign_model(name, loaded)


def raw_model(pyfunc: Any) -> Any:
    """Return the estimator in a pyfunc, if any. It has the scores where the pyfunc gives labels."""
    with suppress(AttributeError, NotImplementedError):
        return pyfunc.get_raw_model()
    return None


def _foreign_model(name: str, loaded: Any) -> ForeignModel:
    """Find a pyfunc's inputs, its classes and the function that gives its scores."""
    inner, inputs = raw_model(loaded), _signature(loaded)
    booster: Any = getattr(inner, "booster_", inner)
    names = list(getattr(inner, "feature_names_in_", []))
    if names:
        inputs = inputs if len(inputs) == len(names) else dict.fromkeys(names)
    elif hasattr(booster, "feature_name"):
        inputs = inputs or dict.fromkeys(booster.feature_name())
    predict = getattr(inner, "predict_proba", None) or getattr(inner, "decision_function", None)
    if getattr(booster, "pandas_categorical", None):
        predict = partial(_with_categories, predict or booster.predict, booster)
    labels = list(getattr(inner, "classes_", [])) or None
    return ForeignModel(name, predict or loaded.predict, inputs, labels)


def _signature(loaded: Any) -> dict[str, str | None]:
    """Return each input column's dtype, which is None where any will do."""
    schema = loaded.metadata.get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {
        each.name: DTYPES.get(each.type.name, str(each.type.to_numpy()))
        if isinstance(each.type, mlflow.types.DataType)
        else None
        for each in schema.inputs
    }


def _with_categories(predict: Any, booster: Any, frame: pd.DataFrame) -> Any:
    """Predict with LightGBM, which wants its training's categories to be categories again."""
    described = booster.dump_model(num_iteration=1)["feature_infos"]
    infos = [described.get(name, {}) for name in booster.feature_name()]
    coded = [
        column
        for column, info in zip(frame, infos, strict=True)
        if info.get("values") or frame[column].dtype.kind not in "biuf"
    ]
    # It takes an ordered category for a number: the position among its levels.
    ordered = [
        column
        for column, info in zip(frame, infos, strict=True)
        for levels in booster.pandas_categorical
        if info.get("max_value") == len(levels) - 1 and frame[column].dropna().isin(levels).all()
    ]
    if len(coded) < len(booster.pandas_categorical):
        coded += ordered
    return predict(frame.astype(dict.fromkeys(coded, "category")))
