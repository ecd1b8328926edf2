"""Each command as a function. The command line calls these too.

The keywords are the command's options, with underscores. A table is a DataFrame or a file's path.
"""

from collections.abc import Callable
from contextlib import chdir, nullcontext
from importlib import import_module
from inspect import Parameter, Signature, cleandoc
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from churnflow.commands.progress_bar import progress_bar
from churnflow.commands.result import CommandResult
from churnflow.errors import interruptible
from churnflow.io.lake.pinning import pinning
from churnflow.options.commands import COMMANDS, COMMON
from churnflow.options.config import describe, folder, resolve

TableLike: TypeAlias = pd.DataFrame | str | PathLike[str] | None

Function = TypeVar("Function", bound=Callable[..., CommandResult])


def _call(name: str, /, **given: Any) -> CommandResult:
    """Check the options of the command `name`, and run it. `None` means that one is not given."""
    command = COMMANDS[name]
    config, directory = given.pop("config", None), given.pop("directory", None)
    with chdir(folder(directory)) if directory else nullcontext():
        options = resolve(command.options, given, Path(config) if config else None)
        with interruptible(), pinning(), progress_bar() as progress:
            # Imports are most of a short command's time, so each loads only its own module.
            module = import_module(f"churnflow.commands.{command.module}")
            result: CommandResult = getattr(module, f"{name}_command")(options, progress)
    return result


def _with_options(function: Function) -> Function:
    """Show the command's options in the function's signature and docstring.

    They are declared once, in `churnflow.options`, and this is how `help()` and a notebook's
    completion learn of them.
    """
    command = COMMANDS[function.__name__]
    parameters, descriptions = [], []
    for name, field in command.fields.items():
        is_positional = name in command.arguments
        kind = Parameter.POSITIONAL_OR_KEYWORD if is_positional else Parameter.KEYWORD_ONLY
        # A required option may come from `config`, so the signature cannot demand it.
        default = None if field.is_required() else field.default
        parameters.append(Parameter(name, kind, default=default))
        descriptions.append(f"{name}\n    {describe(field)}")
    for name, description in COMMON.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
        descriptions.append(f"{name}\n    {description}")
    vars(function)["__signature__"] = Signature(parameters)
    summary = cleandoc(function.__doc__ or "")
    function.__doc__ = "\n".join([summary, "\nParameters\n----------", *descriptions])
    return function


@_with_options
def run(data: TableLike = None, **options: Any) -> CommandResult:
    """Search for a model, test it on a holdout, write the report and log the model to MLflow.

    With `name`, the model is registered, and becomes champion if it passes the gate. The result
    has `verdict`, `winner`, the holdout's metrics in `test`, `leaderboard` and `model_uri`.

    >>> result = churnflow.run(customers, target="churn", id="customer_id", name="churn")
    """
    return _call("run", data=data, **options)


@_with_options
def demo(data: str | PathLike[str] | None = None, **options: Any) -> CommandResult:
    """Write generated customers to a file, and `run` on them.

    With `year`, run a generated company's year by the pipeline in that folder instead. With
    `company`, only write its tables to that SQLite file.

    >>> result = churnflow.demo(trials=0)
    """
    return _call("demo", data=data, **options)


@_with_options
def audit(data: TableLike = None, **options: Any) -> CommandResult:
    """Show how each column is read, and which ones give the target away. Nothing is logged.

    >>> columns = churnflow.audit(customers, target="churn").table
    """
    return _call("audit", data=data, **options)


@_with_options
def undersampling(data: TableLike = None, **options: Any) -> CommandResult:
    """Test whether under-sampling helps each learner, and at which rate.

    >>> result = churnflow.undersampling(customers, target="churn", rates=[0.3, 0.5])
    """
    return _call("undersampling", data=data, **options)


@_with_options
def cube(data: TableLike = None, **options: Any) -> CommandResult:
    """Test whether balanced sampling by the cube method beats random under-sampling.

    >>> result = churnflow.cube(customers, target="churn", learners=["LR"])
    """
    return _call("cube", data=data, **options)


@_with_options
def learners(data: TableLike = None, **options: Any) -> CommandResult:
    """Compare the learners on a churn table, by paired tests on the same folds.

    >>> result = churnflow.learners(customers, target="churn", learners=["LR", "GBM"])
    """
    return _call("learners", data=data, **options)


@_with_options
def multiclass(data: TableLike = None, **options: Any) -> CommandResult:
    """Compare next-product models, with Random MNL and Random NB among them.

    >>> result = churnflow.multiclass(customers, target="contract", trials=0)
    """
    return _call("multiclass", data=data, **options)


@_with_options
def tune(data: TableLike = None, **options: Any) -> CommandResult:
    """Run the hyperparameter search of `run` alone, and wider. No model is logged.

    >>> result = churnflow.tune(customers, target="churn", trials=5)
    """
    return _call("tune", data=data, **options)


@_with_options
def promote(name: str | None = None, **options: Any) -> CommandResult:
    """Test a registered version against the champion, and promote it if it passes.

    A refusal raises nothing: `promoted` is False, and `gate["reason"]` says why.

    >>> result = churnflow.promote("churn", version=1, data=customers)
    """
    return _call("promote", name=name, **options)


@_with_options
def rollback(name: str | None = None, **options: Any) -> CommandResult:
    """Make the previous champion the champion again.

    >>> version = churnflow.rollback("churn").champion
    """
    return _call("rollback", name=name, **options)


@_with_options
def retention(log: TableLike = None, **options: Any) -> CommandResult:
    """Report customers won and lost, revenue retention, cohorts and survival. It needs no model.

    It reads what `snapshot` reads. The result has the tables `periods`, `cohorts` and `survival`.

    >>> result = churnflow.retention(purchases, id="customer_id", date="day", amount="paid")
    """
    return _call("retention", log=log, **options)


@_with_options
def score(data: TableLike = None, **options: Any) -> CommandResult:
    """Rank customers by what a call is worth, or name their likeliest next products.

    The list is the result's `table`. It is written to a file only if `output` is given.

    >>> calls = churnflow.score(customers, model="models:/churn@champion", top=500).table
    """
    return _call("score", data=data, **options)


@_with_options
def monitor(scores: TableLike = None, outcomes: TableLike = None, **options: Any) -> CommandResult:
    """Compare a past list with what its customers did.

    The result's `advice` is "keep", "recalibrate" or "retrain". If the list has a control group,
    its `campaign` has the offer's effect and profit.

    >>> result = churnflow.monitor(calls, customers)
    """
    return _call("monitor", scores=scores, outcomes=outcomes, **options)


@_with_options
def campaign(data: TableLike = None, **options: Any) -> CommandResult:
    """Measure a randomised offer's `effect` and `profit`, each with its interval.

    >>> result = churnflow.campaign(offers, treatment="offer", target="churn")
    """
    return _call("campaign", data=data, **options)


@_with_options
def recalibrate(
    scores: TableLike = None, outcomes: TableLike = None, **options: Any
) -> CommandResult:
    """Register the champion again, with its probabilities shifted to a past list's churn rate.

    The ranking stays. The new version becomes champion if it is shown to be better calibrated.

    >>> result = churnflow.recalibrate(calls, customers)
    """
    return _call("recalibrate", scores=scores, outcomes=outcomes, **options)


@_with_options
def contacts(**options: Any) -> CommandResult:
    """Show the contact history's `lists`. With `forget`, take a trial list out of it first.

    >>> lists = churnflow.contacts().lists
    """
    return _call("contacts", **options)


@_with_options
def snapshot(log: TableLike = None, **options: Any) -> CommandResult:
    """Turn a transaction log, or the tables of a `recipe`, into a row for each customer and cutoff.

    That is the result's `table`. It is written only if `output` is given. Given a folder or a
    database's URL and no recipe, it drafts one, which is the result's `recipe`.

    >>> table = churnflow.snapshot(purchases, id="customer_id", date="day", amount="paid").table
    """
    return _call("snapshot", log=log, **options)


@_with_options
def pipeline(file: str | PathLike[str] | None = None, **options: Any) -> CommandResult:
    """Do what is due on a day: follow up past lists, retrain if need be, and write the list.

    It is safe to call again. If a step fails and the champion writes the list all the same,
    nothing is raised: `failed` names that step.

    >>> result = churnflow.pipeline("crm.yaml", as_of="2025-10-01")
    """
    return _call("pipeline", file=file, **options)


@_with_options
def backtest(file: str | PathLike[str] | None = None, **options: Any) -> CommandResult:
    """Replay a pipeline over past periods, each of which sees only what was known on its day.

    The result has a row for each in `periods`, and their `profit` beside the `baseline_profit`.

    >>> result = churnflow.backtest("crm.yaml", periods=3)
    """
    return _call("backtest", file=file, **options)


@_with_options
def ui(**options: Any) -> CommandResult:
    """Start the MLflow UI in the background. The result's `link` opens the newest leaderboard.

    The UI runs until Python exits or `result.process.terminate()` is called.

    >>> result = churnflow.ui(port=5001)
    """
    return _call("ui", **options)
