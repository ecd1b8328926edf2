"""A model as an MLflow pyfunc: its folder, its requirements and its signature."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from churnflow.lists.columns import RANK
from churnflow.model.deployable import Model
from churnflow.model.formats import FORMAT_VERSION
from churnflow.tracking.folders import ARTIFACT

REQUIREMENTS = (
    *("mlflow", "babel", "joblib", "numba", "numpy", "pandas"),
    *("pyarrow", "pydantic", "scikit-learn", "scipy"),
)
"""What the bundled code imports in order to predict."""


def save_pyfunc(model: Model, folder: Path, described: MlflowModel | None = None) -> None:
    """Write the model with a copy of churnflow, so that it loads where that is not installed."""
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would be a customer's row
        model.save(Path(temporary) / ARTIFACT)
        mlflow.pyfunc.save_model(
            folder,
            # MLflow records where the script was, and a copy keeps the install's path out of that.
            python_model=str(shutil.copy(Path(__file__).with_name("served.py"), temporary)),
            artifacts={ARTIFACT: str(Path(temporary) / ARTIFACT)},
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            signature=_signature(model),
            metadata={"churnflow_format": FORMAT_VERSION, "churnflow_task": model.output.key},
            mlflow_model=described,
        )


def _signature(model: Model) -> ModelSignature:
    """Declare inputs of any type, since MLflow's own types refuse blanks in whole numbers.

    `spark_udf` gives the declared outputs, so two that are returned are not declared: the id has no
    one type, and a rank within one of Spark's batches would pass for a rank in the table.
    """
    inputs = [ColSpec(AnyType(), name) for name in model.schema.features]
    scores = model.output.no_scores(model.schema.classes)
    nobody = model.output.tabulate(scores, model.schema.classes).drop(columns=RANK, errors="ignore")
    types = {"f": DataType.double, "i": DataType.long}
    outputs = [ColSpec(types.get(t.kind, DataType.string), n) for n, t in nobody.dtypes.items()]
    # Either of two columns may hold a tenure, and predicting says what it lacks.
    inputs += [ColSpec(AnyType(), name, required=False) for name in model.schema.other_inputs]
    if model.schema.id:
        inputs.append(ColSpec(AnyType(), model.schema.id, required=False))
    if model.schema.relative_dates and model.schema.time:
        inputs.append(ColSpec(AnyType(), model.schema.time, required=False))
    today = ParamSpec("as_of", DataType.string, "")
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)), ParamSchema([today]))
