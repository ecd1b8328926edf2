"""What is predicted. All that differs between the tasks is in this package, or in their outputs."""

from collections.abc import Mapping, Sequence

from churnflow.data.dataset import Dataset
from churnflow.errors import InputError, did_you_mean
from churnflow.learners.base import Learner
from churnflow.learners.kinds import KINDS
from churnflow.model.deployable import Model
from churnflow.model.outputs import OUTPUTS, PREVENTING, RAISING, SURVIVAL
from churnflow.tasks.base import Task
from churnflow.tasks.churn import Churn
from churnflow.tasks.classification import Classification
from churnflow.tasks.lifetime import Lifetime
from churnflow.tasks.monitored import MonitoredTask
from churnflow.tasks.next_product import NextProduct
from churnflow.tasks.uplift import Uplift
from churnflow.tasks.value import Value
from churnflow.text import listed

__all__ = [
    "CHURN",
    "NEXT_PRODUCT",
    "TASKS",
    "VALUE",
    "Task",
    "add_task",
    "choose_task",
    "infer_task",
    "monitoring_of",
    "task_named",
    "task_of",
]

CHURN, NEXT_PRODUCT = Churn(), NextProduct()

UPLIFT = {output.sign: Uplift(output, CHURN) for output in (PREVENTING, RAISING)}
"""By the sign of the change that is wanted."""

VALUE, LIFETIME = Value(CHURN), Lifetime(SURVIVAL, CHURN)

TASKS: dict[str, Task] = {
    task.key: task for task in (CHURN, NEXT_PRODUCT, *UPLIFT.values(), VALUE, LIFETIME)
}


def add_task(task: Task, learners: Mapping[str, type[Learner]]) -> None:
    """Make a task from another package known to --task, and to the code that loads its models.

    `learners` has those that it brings, by the names under which to store them.
    """
    TASKS[task.key], OUTPUTS[task.key] = task, task.output
    KINDS.update(learners)


def task_of(model: Model) -> Task:
    return TASKS[model.output.key].for_schema(model.schema)


def monitoring_of(model: Model) -> MonitoredTask:
    task = task_of(model)
    if task.monitoring is None:
        raise InputError(f"The lists of a model of {task.name} cannot be monitored.")
    if "auc" not in model.test_metrics:
        raise InputError("Hardly anybody left in this model's test, so it cannot be monitored.")
    return task.monitoring


def task_named(name: str | None) -> Task | None:
    """The task that --task names. The goal of an offer is not part of the name."""
    names = [key for key in TASKS if key != RAISING.key]
    if name is not None and name not in names:
        raise InputError(
            f"--task takes {listed(names, 'or')}, not {name!r}.{did_you_mean(name, names)}"
        )
    return None if name is None else TASKS[name]


def infer_task(classes: Sequence[str]) -> Classification:
    """The only place where a task is told from the number of classes."""
    return CHURN if len(classes) == 2 else NEXT_PRODUCT


def choose_task(dataset: Dataset, wanted: Task | None = None) -> Task:
    """The task that the table shows, unless one is `wanted`. Two classes can be two products."""
    treatment = dataset.schema.treatment
    if dataset.schema.durations or wanted is LIFETIME:
        return _of_durations(dataset, wanted)
    if treatment is None or not treatment.randomised:
        classes = dataset.schema.classes
        return wanted or (infer_task(classes) if classes else VALUE)
    if wanted and wanted not in UPLIFT.values():
        raise InputError(f"--treatment is for uplift, and --task is {wanted.key}. Omit one.")
    return UPLIFT[treatment.sign]


def _of_durations(dataset: Dataset, wanted: Task | None) -> Task:
    schema = dataset.schema
    is_campaign = schema.treatment and schema.treatment.randomised
    if schema.durations and (is_campaign or wanted not in (None, LIFETIME)):
        remedy = (
            "Take it without --label duration"
            if schema.durations.label_horizon
            else "Omit --duration"
        )
        other = wanted.name if wanted and not is_campaign else "uplift"
        raise InputError(f"{dataset.name} has durations, which are not for {other}. {remedy}.")
    return LIFETIME.for_schema(schema)
