"""Code outside the tasks asks the task. It never tells the task from a shape, a type or a flag.

A switch gives a new task an old one's branch, and with it plausible, wrong numbers.
"""

import ast
import re

import pytest

from churnflow import tasks
from churnflow.model import outputs
from churnflow.model.policies.base import Policy
from tests.workspace import PROJECT

HOME = PROJECT / "churnflow"

CHECKED = (
    *("cli", "api.py", "commands", "tracking", "training", "studies", "monitoring"),
    *("inspection", "campaigns", "families", "evaluation", "report", "model"),
)
"""Below these, tables are read before any task is known, and estimators and metrics are public."""

ALLOWED = {
    "campaigns/from_table.py": ["len(classes) > 2"],  # `campaign` has no model, and so no task
    "model/deployable.py": ["isinstance(self.policy, CallPolicy)"],  # so that nobody else asks
    "model/formats.py": ["len(schema['classes']) == 2"],  # older formats did not name their task
    "tracking/evaluation.py": ["len(classes) != 2"],  # the plugin is for churn alone
}


def with_subclasses(base):
    return {base.__name__}.union(*map(with_subclasses, base.__subclasses__()))


BASES = (tasks.Task, Policy, outputs.Output)
CLASSES = set().union(*map(with_subclasses, BASES)) - {base.__name__ for base in BASES}
INSTANCES = {"CHURN", "NEXT_PRODUCT", "UPLIFT", "RISK", "CHOICES", "PREVENTING", "RAISING"}

FLAGS = ("ndim", "randomised", "of_effects", "is_class")
SIZE = re.compile(
    r"len\(.*(classes|schema\.cells|stratum_names|\.shape|unique\(.*)\W*\)|(?<!cells)\.shape\[-?1\]"
    r"|\b(y|target|labels)\W*\.(nunique|max)\("
)
TASK = re.compile(rf"\b({'|'.join(CLASSES | INSTANCES)})\b|(task|scoring|output)\.(key|name)\b")
ABSENCE = re.compile(r"(risk_class|\.arm|\.observed) is (not )?None")
PROBE = re.compile(r"(hasattr|getattr|type)\([\w.]*\b(task|scoring|policy|output)[,)]")
ARM_IN_CLASS = re.compile(
    r"\b(y|cells) (%|//) (2|len\()|\b2 \* [\w.]*(treated|arm)\b|divmod\([\w.]*\b(y|cells),"
    r"|\bcells (<|>=) 2|\by (<|>=) len\(.*classes"
)


def switches(source):
    return [ast.unparse(node) for node in ast.walk(ast.parse(source)) if is_a_switch(node)]


def is_a_switch(node):
    match node:
        case ast.Attribute(attr=name):
            return name in FLAGS
        case ast.BinOp():
            return ARM_IN_CLASS.search(ast.unparse(node))
        case ast.Compare(left=left, comparators=others):
            text = ast.unparse(node)
            fixed = any(isinstance(side, ast.Constant | ast.Tuple) for side in [left, *others])
            patterns = [TASK, ABSENCE, ARM_IN_CLASS, *([SIZE] if fixed else [])]
            return any(pattern.search(text) for pattern in patterns)
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kinds]):
            return TASK.search(ast.unparse(kinds))
        case ast.Call():
            return PROBE.match(ast.unparse(node)) or ARM_IN_CLASS.search(ast.unparse(node))
        case ast.Subscript(value=ast.Dict(), slice=key):
            return TASK.search(ast.unparse(key))
        case ast.Match(subject=subject, cases=cases):
            parts = [subject, *(case.pattern for case in cases)]
            return any(TASK.search(ast.unparse(part)) for part in parts)
    return False


@pytest.mark.parametrize(
    "code",
    [
        "a if scores.ndim == 1 else b",
        "len(schema.classes) > 2",
        "len(schema.cells) == 4",
        "2 == probabilities.shape[1]",
        "len(np.unique(y)) in (1, 2)",
        "frame[target].nunique() > 2",
        "y.max() == 1",
        "task is CHURN",
        "task in UPLIFT.values()",
        "model.output == RISK",
        "model.output.key == 'churn'",
        "isinstance(task, NextProduct)",
        "isinstance(task, Uplift)",
        "isinstance(task, tasks.Classification)",
        "isinstance(model.output, Effects)",
        "isinstance(policy, CallPolicy)",
        "isinstance(policy, EffectPolicy | TopThree)",
        "type(task).__name__",
        "hasattr(model.output, 'sign')",
        "{'churn': 1}[task.key]",
        "match task:\n    case Uplift(): pass",
        "match task.key:\n    case 'churn': pass",
        "if schema.randomised: pass",
        "judge(effects=model.schema.treatment.randomised)",
        "if family.of_effects: pass",
        "if task.risk_class is not None: pass",
        "if dataset.target.arm is None: pass",
        "if target.is_class: pass",
        "y + 2 * treated",
        "cells % 2, cells >= 2",
        "dataset.y % len(schema.classes)",
        "dataset.y < len(schema.classes)",
        "np.divmod(test.y, 2)",
        "np.bincount(cells // 2)",
    ],
)
def test_the_check_sees_a_switch(code):
    assert switches(code)


@pytest.mark.parametrize("code", ["task.summary(rows)", "task.recalibrates", "len(a) == len(b)"])
def test_asking_the_task_is_no_switch(code):
    assert not switches(code)


def test_no_file_switches_on_the_task():
    files = [file for name in CHECKED for file in (*HOME.glob(name), *HOME.glob(f"{name}/**/*.py"))]
    found = {
        file.relative_to(HOME).as_posix(): switches(file.read_text())
        for file in files
        if file.is_file()
    }
    assert {name: each for name, each in found.items() if each} == ALLOWED


@pytest.mark.parametrize("folder", ["data", "schema", "io", "lists"])
def test_no_loader_asks_which_command_called_it(folder):
    sources = [file.read_text() for file in (HOME / folder).rglob("*.py")]
    assert sources
    assert not re.findall(r"isinstance\(\w+, .*Options\b", "\n".join(sources))
