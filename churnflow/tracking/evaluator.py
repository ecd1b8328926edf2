"""The MLflow plugin behind `mlflow.models.evaluate(..., evaluators="churnflow")`.

MLflow imports this module whenever it evaluates anything, so the heavy imports wait until it runs.
"""

import inspect
from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator

DISCOVERY = "resolve_evaluators_and_configs"
"""The MLflow function that polls every plugin when the caller has named no evaluator."""


class ChurnflowEvaluator(ModelEvaluator):
    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **kwargs: Any) -> bool:
        """Only if asked for by name. MLflow passes no sign of that, other than who is asking."""
        frame = inspect.currentframe()
        asker = frame.f_back.f_code.co_name if frame and frame.f_back else None
        return model_type in ("classifier", None) and asker != DISCOVERY

    def evaluate(self, **request: Any) -> EvaluationResult:
        from churnflow.tracking.evaluation import evaluate_classifier

        return evaluate_classifier(**request)
