"""The script that MLflow runs to load a stored model. A copy of it is stored with each model.

Stored copies import `Model` from this path and call `load` and `predict`, so those three stay.
"""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from churnflow.model.deployable import Model


class Served(PythonModel):
    """A model as `mlflow models serve`, `load_model` and `spark_udf` see it."""

    def load_context(self, context: Any) -> None:
        self.model = Model.load(Path(context.artifacts["model"]))
        self.model.warm_up()

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        table = self.model.predict(model_input, (params or {}).get("as_of"))
        if table.columns[0] == self.model.schema.id and table.dtypes.iloc[0].kind in "iuf":
            # Asked for one number, `spark_udf` takes the first column of a numeric type.
            table.isetitem(0, table.iloc[:, 0].astype(object))
        return table


set_model(Served())
