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
    def load_context(self, context: Any) -> None:
        self.model = Model.load(Path(context.artifacts["model"]))
        self.model.warm_up()

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.model.predict(model_input, (params or {}).get("as_of"))


set_model(Served())
