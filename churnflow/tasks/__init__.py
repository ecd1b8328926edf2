"""What is predicted. All that differs between the tasks is in this package."""

from collections.abc import Sequence

from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.tasks.base import Classification, Task
from churnflow.tasks.churn import Churn
from churnflow.tasks.next_product import NextProduct
from churnflow.tasks.uplift import Uplift

__all__ = ["CHURN", "NEXT_PRODUCT", "TASKS", "Task", "choose_task", "infer_task"]

CHURN, NEXT_PRODUCT = Churn(), NextProduct()

UPLIFT = {-1: Uplift("uplift", -1, CHURN), 1: Uplift("uplift_raise", 1, CHURN)}
"""By the sign of the change that is wanted."""

TASKS: dict[str, Task] = {task.key: task for task in (CHURN, NEXT_PRODUCT, *UPLIFT.values())}


def infer_task(classes: Sequence[str]) -> Classification:
    """The only place where a task is told from the data."""
    return CHURN if len(classes) == 2 else NEXT_PRODUCT


def choose_task(dataset: Dataset, base_rate: float | None, wanted: Task | None = None) -> Task:
    """A table's task, unless the command is about one. Two classes can be two products."""
    schema = dataset.schema
    if schema.treatment and schema.treatment.randomised:
        if base_rate:
            raise InputError("--base-rate cannot correct an effect. Export the whole campaign.")
        return UPLIFT[schema.treatment.sign]
    task = infer_task(schema.classes)
    if task is not CHURN and base_rate:
        raise InputError("--base-rate is a churn rate, so it needs a target of two classes.")
    if task is not CHURN and wanted is CHURN:
        raise InputError(
            f"{dataset.name}: the target {schema.target!r} has {len(schema.classes)} classes, and"
            " this study needs two. For more, use `multiclass` or `run`."
        )
    return wanted or task
