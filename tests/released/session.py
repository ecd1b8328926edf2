"""Every command once, on fixed tables, and the names that a program could rely on afterwards.

`python -m tests.released.session` writes those names. Run on a release's code, in an empty folder,
it makes that release's two files here.
"""

import json
from functools import cache
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import typer
import yaml

import churnflow
from churnflow.cli.app import build_app
from churnflow.options.commands import COMMANDS
from tests.tables import churners, shoppers
from tests.workspace import PROJECT, QUICK, Workspace

CHURN, PRODUCT = "churn.csv --target churn --id id", "shop.csv --target bought --id id"

SESSION = {
    "audit": f"audit {CHURN}",
    "undersampling": f"undersampling {CHURN} --trees 5 --rates 0.5 --learners LR",
    "cube": f"cube {CHURN} --trees 5 --learners RF --validation one-shot --fold-runs",
    "learners": f"learners {CHURN} --trees 5 --validation one-shot",
    "multiclass": f"multiclass {PRODUCT} --trees 5 --members 10 --trials 1 --attributes price",
    "tune": f"tune {CHURN} --trees 5 --trials 2",
    "run": f"run {CHURN} {QUICK} --name churn --drop tenure",
    "run again": f"run {CHURN} {QUICK} --name churn --value spend --budget 2000 --force",
    "rollback": "rollback churn",
    "promote": "promote churn --version 2 --data today.csv",
    "score": "score today.csv --model models:/churn@champion --reasons 2 --output score.csv",
    "monitor": "monitor score.csv today.csv --model models:/churn@champion",
    "run product": f"run {PRODUCT} {QUICK} --name shop",
    "score product": "score shop.csv --model models:/shop@champion --reasons 1 --output offers.csv",
    "monitor product": "monitor offers.csv shop.csv --model models:/shop@champion",
    "snapshot": "snapshot log.csv --id who --date day --amount paid --horizon 20 --output t.csv",
}


def purchases(lines=600):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 120, lines), "D")
    who, paid = random.integers(0, 150, lines), random.gamma(2, 9, lines).round(2)
    return pd.DataFrame({"who": who, "day": days, "paid": paid})


def run_session(workspace):
    """Each step's JSON."""
    workspace.write("churn.csv", churners(900, strength=1.5))
    workspace.write("today.csv", churners(900, seed=1, strength=1.5, first_id=5000))
    workspace.write("shop.csv", shoppers(600))
    workspace.write("log.csv", purchases())
    return {step: workspace.json(command) for step, command in SESSION.items()}


def keys(value, path=""):
    if isinstance(value, dict):
        return {name for key in value for name in (path + key, *keys(value[key], f"{path}{key}."))}
    return keys(value[0], path) if isinstance(value, list) and value else set()


def logged(workspace, run_id):
    """The names in a run and its descendants."""
    client, names = workspace.client, set()
    run = client.get_run(run_id).data
    for kind in ("metrics", "params", "tags"):
        names |= {f"{kind}: {key}" for key in getattr(run, kind)}
    for folder in (None, "tables", "figures"):
        names |= {f"file: {each.path}" for each in client.list_artifacts(run_id, folder)}
    for child in workspace.runs(f"tags.mlflow.parentRunId = '{run_id}'"):
        level = child.data.tags["level"]
        names |= {f"{level} {name}" for name in logged(workspace, child.info.run_id)}
    return names - {"tags: mlflow.user"}


def surface(workspace, answers, project=PROJECT):
    names = {f"{step} JSON": keys(answer) for step, answer in answers.items()}
    for step, answer in answers.items():
        if "run_id" in answer:
            names[f"{step} in MLflow"] = logged(workspace, answer["run_id"])
        if "output" in answer:
            names[f"{step} columns"] = set(pd.read_csv(answer["output"]))
    for name, command in typer.main.get_command(build_app()).commands.items():
        names[f"{name} flags"] = {f for p in command.params for f in (*p.opts, *p.secondary_opts)}
    for name, entry in yaml.safe_load((project / "MLproject").read_text())["entry_points"].items():
        options = COMMANDS["run" if name == "main" else name].options.model_fields
        names[f"{name} entry point"] = {*entry["parameters"], *options}  # -P takes any option
    versions = [workspace.client.get_model_version("churn", number) for number in "12"]
    names["version tags"] = {key for version in versions for key in version.tags}
    return {group: sorted(found) for group, found in names.items()}


@cache
def python_names():
    """The arguments of each public function, constructor and method."""
    public = {"compare": churnflow.compare}
    for package in "learners", "sampling", "metrics", "stats":
        module = import_module(f"churnflow.{package}")
        public |= {f"{package}.{name}": getattr(module, name) for name in module.__all__}
    public |= {
        f"{name}.{method}": getattr(thing, method)
        for name, thing in public.items()
        for method in ("fit", "fit_resample", "predict", "predict_proba", "transform")
        if hasattr(thing, method)
    }
    return {name: arguments(thing) for name, thing in public.items()}


def arguments(function):
    found = signature(function).parameters.values()
    return {
        "positional": [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD],
        "keywords": [each.name for each in found if each.kind == each.KEYWORD_ONLY],
        "required": [each.name for each in found if each.default is each.empty],
    }


def write(kind, names):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in names.items())
    Path(f"{kind}_{churnflow.__version__}.json").write_text(f"{{ {lines} }}\n")


if __name__ == "__main__":
    here = Workspace(Path.cwd())
    write("python", python_names())
    write("surface", surface(here, run_session(here), Path(churnflow.__file__).parent.parent))
