"""The MLflow plugin behind `mlflow.models.evaluate(..., evaluators="churnflow")`.

MLflow imports this module whenever it evaluates anything, so the heavy imports wait until it runs.
"""

from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator


class ChurnflowEvaluator(ModelEvaluator):
    asked = False

    def can_evaluate(self, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:  # type: ignore[override]
        """Say yes only to a caller who named this plugin in `evaluators`.

        MLflow makes an instance for each evaluation, and asks it just before it runs. One that was
        not named has been asked already, while MLflow polled all the plugins.
        """
        named, self.asked = not self.asked, True
        return named and model_type in ("classifier", None)

    def evaluate(self, **request: Any) -> EvaluationResult:
        from churnflow.tracking.evaluation import evaluate_classifier

        return evaluate_classifier(**request)
